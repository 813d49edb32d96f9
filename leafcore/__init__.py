"""Leaf segmentation, features and classifiers: the science behind leafflow, with no Prefect or Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leafcore.extraction import find_leaves, segment
    from leafcore.model.files import load_model
    from leafcore.sheets.reading import read_barcodes, read_scale
    from leafcore.training.estimator import make_classifier
    from leafcore.transformer import LeafFeatures

__all__ = [
    "LeafFeatures",
    "find_leaves",
    "load_model",
    "make_classifier",
    "read_barcodes",
    "read_scale",
    "segment",
]

# Imported on first use, so that `leafflow --help` does not wait for scikit-learn.
_MODULES = {
    "LeafFeatures": "leafcore.transformer",
    "find_leaves": "leafcore.extraction",
    "load_model": "leafcore.model.files",
    "make_classifier": "leafcore.training.estimator",
    "read_barcodes": "leafcore.sheets.reading",
    "read_scale": "leafcore.sheets.reading",
    "segment": "leafcore.extraction",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'leafcore' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
