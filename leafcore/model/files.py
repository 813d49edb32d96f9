"""A model version as files, and the checks that it passes before it answers."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.errors import ImageError, ModelError
from leafcore.extraction import extract
from leafcore.model.trained import Model
from leafcore.model.zips import zip_reader
from leafcore.recipes import Recipe, parse_recipe
from leafcore.weights_file import read_weights, write_weights

FORMAT = 3
CARD = "model.json"
# Written last: a version exists once this file does.
CHECKSUMS = "SHA256SUMS"
WEIGHTS = "pipeline.skops"
_ANSWERS = "probes.npz"
_PROBES = 2
_PROBE_SIZE = 256
# Two pixels more or less on the edge of a probe move some descriptors by 2%, and a rim of them by 18%.
_NEW_MASK_DRIFT = 0.3

Reader = Callable[[str], bytes]


def model_files(model: Model) -> dict[str, bytes]:
    """The weights, and drawn images with the answers that the model gives them now."""
    from leafcore.images.drawing import SPECIES, draw_leaf

    drawn = [draw_leaf(species, 0, _PROBE_SIZE)[..., ::-1] for species in SPECIES[:_PROBES]]
    probes = {
        f"probe-{index}.png": cv2.imencode(".png", image)[1].tobytes() for index, image in enumerate(drawn)
    }
    features = _probe_features(probes, model.recipe)
    np.savez(answers := io.BytesIO(), features=features, probabilities=_answers(model, features))
    return {WEIGHTS: write_weights(model.weights), _ANSWERS: answers.getvalue(), **probes}


def card_file(card: Mapping[str, Any]) -> bytes:
    """The card as JSON, headed by the number of today's format."""
    return json.dumps({"format": FORMAT, **card}, indent=1, ensure_ascii=False).encode()


def checksums_file(files: Mapping[str, bytes]) -> bytes:
    """In the format that `sha256sum --check` reads."""
    return "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files)).encode()


def load_model(uri: str | os.PathLike[str], **storage_options: Any) -> Model:
    """Load a published version from its folder, such as `workspace/models/leaf/3`, or from an exported zip.

    Either may be an fsspec URL, and `storage_options` go to its file system. Raises ModelError if a file
    was changed, or if this installation does not reproduce its stored answers.

    >>> load_model("nowhere")
    Traceback (most recent call last):
    leafcore.errors.ModelError: nowhere is not a model version; `leafflow models list` shows where they are
    """
    root = os.fspath(uri)
    if "://" not in root:
        if (local := Path(root).expanduser()).is_file():
            return read_model(zip_reader(local.read_bytes(), root, beside=CHECKSUMS), root)
        return read_model(lambda name: (local / name).read_bytes(), root)
    from fsspec.core import url_to_fs

    filesystem, path = url_to_fs(root, **storage_options)
    if path.lower().endswith(".zip") and filesystem.isfile(path):
        return read_model(zip_reader(filesystem.cat_file(path), root, beside=CHECKSUMS), root)
    return read_model(lambda name: filesystem.cat_file(f"{path.rstrip('/')}/{name}"), root)


def read_model(read: Reader, uri: str) -> Model:
    """The checked model whose files `read` gives by name. `uri` names it in errors."""
    files = verified_files(read, uri)
    try:
        card = json.loads(files[CARD])
        if card["format"] > FORMAT:
            raise ModelError("it comes from a newer release; upgrade leafflow")
        model = Model(recipe_of(card), card["species"], read_weights(files[WEIGHTS]), card)
        _check_answers(model, files)
    except KeyError as error:
        raise ModelError(
            f"{uri} is refused: {error} is missing from it; restore it or train again"
        ) from error
    except ModelError as error:
        raise ModelError(f"{uri} is refused: {error}") from error
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
        raise ModelError(f"{uri} is refused: {CARD} is damaged; restore it or train again") from error
    return model


def recipe_of(card: Mapping[str, Any]) -> Recipe:
    """The recipe that a model was trained with."""
    tables = card["recipe"]["descriptors"]
    if card["format"] < 3:
        as_then = {"embedding": {"read_processor": False}}
        tables = {key: table | as_then.get(table["method"], {}) for key, table in tables.items()}
    return parse_recipe(card["recipe"] | {"descriptors": tables})


def verified_files(read: Reader, uri: str, only: str | None = None) -> dict[str, bytes]:
    """All that the checksums list, or `only` one file. Raises ModelError if any is missing or differs."""
    try:
        lines = read(CHECKSUMS).decode(errors="backslashreplace").splitlines()
    except FileNotFoundError, NotADirectoryError:
        raise ModelError(
            f"{uri} is not a model version; `leafflow models list` shows where they are"
        ) from None
    files = {}
    for digest, _, name in (line.partition("  ") for line in lines):
        if only not in (None, name):
            continue
        try:
            files[name] = read(name) if name.isprintable() and "/" not in name and name.strip(".") else b""
        except FileNotFoundError:
            files[name] = b""
        if hashlib.sha256(files[name]).hexdigest() != digest:
            raise ModelError(
                f"{uri} is refused: {name or CHECKSUMS} is missing or does not match its checksum; "
                "restore it, or use `leafflow models rollback`"
            )
    return files


def _probe_features(files: Mapping[str, bytes], recipe: Recipe) -> Array:
    """A row of NaN stands for a probe that the recipe cannot measure, which is an answer too."""
    results = extract([files[name] for name in sorted(files) if name.startswith("probe-")], recipe)
    missing = np.full(len(recipe.columns), np.nan, np.float32)
    return np.array([missing if isinstance(result, ImageError) else result.features for result in results])


def _answers(model: Model, features: Array) -> Array:
    return model.weights.pipeline.probabilities(np.nan_to_num(features))


def _check_answers(model: Model, files: Mapping[str, bytes]) -> None:
    advice = "use the release that trained it, or train again"
    if model.card["fingerprint"] not in model.recipe.fingerprints:
        raise ModelError(f"its recipe's parts or pretrained weights have changed since training; {advice}")
    with np.load(io.BytesIO(files[_ANSWERS]), allow_pickle=False) as stored:
        features, probabilities = stored["features"], stored["probabilities"]
    now, then = np.nan_to_num(_probe_features(files, model.recipe)), np.nan_to_num(features)
    same_masks = model.recipe.segmenter_versions[model.card["fingerprint"]] == model.recipe.segmenter.version
    for key, span in model.recipe.spans.items():
        drift = model.recipe.descriptors[key].drift if same_masks else _NEW_MASK_DRIFT
        if np.linalg.norm((now - then)[:, span]) > drift * np.linalg.norm(then[:, span]) + 1e-6:
            raise ModelError(f"the descriptor {key} no longer gives its stored values; {advice}")
    if not np.allclose(_answers(model, features), probabilities, atol=0.05):
        raise ModelError(f"it no longer gives its stored answers; {advice}")
