"""The names of feature tables: digests of all that decides a feature's value."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from pydantic import BaseModel

from leafcore.images.decoding import VERSION as DECODER_VERSION
from leafcore.parts import Part

type NamedPart = tuple[str, Part]

# Stored fingerprints of format 1 cover these even at their defaults. A newer setting never goes here.
_ALWAYS_COVERED = {
    "ColourMoments": {"kurtosis"},
    "Embedding": {"model", "depths", "pools", "align", "clean_edges", "views"},
    "FixedThreshold": {"threshold"},
    "GLCM": {"levels", "angles"},
    "GreySquare": {"side"},
    "PolarFourier": {"radial", "angular"},
    "ShapeRatios": {"ratios"},
    "Veins": {"contrast"},
    "View": {"size", "patches", "turn", "mirror"},
}


def fingerprints(
    size: int, segmenter: NamedPart, preparation: NamedPart, descriptors: Mapping[str, NamedPart]
) -> dict[str, int]:
    """The fingerprint under today's code, and then under each earlier version of the decoder or a part.

    Each comes with the version of its segmenter.
    """
    methods, parts = zip(segmenter, preparation, *descriptors.values(), strict=True)
    settings = [_covered(part) | part.resolved_settings() for part in parts]

    def digest(decoder_version: int, versions: Sequence[int]) -> str:
        segmented, prepared, *described = (
            [method, {"version": version, **values}]
            for method, version, values in zip(methods, versions, settings, strict=True)
        )
        identity = [
            decoder_version,
            size,
            segmented,
            prepared,
            dict(zip(descriptors, described, strict=True)),
        ]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    latest = [DECODER_VERSION, *(part.version for part in parts)]
    histories = product(*(range(version, 0, -1) for version in latest))
    return {digest(decoder_version, versions): versions[0] for decoder_version, *versions in histories}


def _covered(settings: BaseModel) -> dict[str, Any]:
    """A setting at its default is left out, so that adding one renames no table."""
    always = _ALWAYS_COVERED.get(type(settings).__name__, set())
    changed = settings.model_dump(exclude_defaults=True).keys()
    covered = settings.model_dump(mode="json", include=always | changed)
    for name, value in settings:
        if (
            name in covered
            and isinstance(value, tuple)
            and all(isinstance(item, BaseModel) for item in value)
        ):
            covered[name] = [_covered(item) for item in value]
    return covered
