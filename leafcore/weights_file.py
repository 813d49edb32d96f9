"""A model's weights as a skops file.

skops writes the file and can read it back. Importing skops loads all of scikit-learn, which takes several
times as long as identifying a leaf, so `read_weights` walks the file's schema itself. It builds nothing but
the classes in TRUSTED, lists, numbers and arrays.
"""

import io
import json
import zipfile
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from leafcore.classifiers import indexed, predictors
from leafcore.classifiers.predictors import Weights
from leafcore.errors import ModelError

TRUSTED: dict[str, type] = {
    f"{kind.__module__}.{kind.__name__}": kind
    for module in (predictors, indexed)
    for kind in vars(module).values()
    if isinstance(kind, type) and is_dataclass(kind)
}
# The modules that models of format 1 name for the same classes.
_MOVED = dict.fromkeys(("leafcore.model", "leafcore.predictors"), predictors.__name__)


def write_weights(weights: Weights) -> bytes:
    """The bytes of a skops file."""
    import skops.io

    content: bytes = skops.io.dumps(weights)
    return content


def read_weights(content: bytes) -> Weights:
    """The inverse of `write_weights`. Raises ModelError for damage, or for a type that is not trusted."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            weights = _build(json.loads(archive.read("schema.json")), archive)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"pipeline.skops is damaged ({error}); restore it or train again") from error
    if not isinstance(weights, Weights):
        raise ModelError("its skops file holds no leafflow weights")
    return weights


def _build(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    module = _MOVED.get(node["__module__"], node["__module__"])
    name = f"{module}.{node['__class__']}"
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "ListNode":
            return [_build(item, archive) for item in node["content"]]
        case "NdArrayNode" if node["type"] == "numpy":
            return np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)[()]
        case "ObjectNode" if name in TRUSTED:
            fields = node["content"]["content"]
            return TRUSTED[name](**{key: _build(value, archive) for key, value in fields.items()})
    raise ModelError(f"its skops file holds the untrusted type {name}")
