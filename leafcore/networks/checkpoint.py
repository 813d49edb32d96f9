"""A pretrained model's files, from a folder or the Hugging Face hub. Nothing here imports PyTorch."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from leafcore.errors import RecipeError

_CONFIG = "config.json"
_PREPROCESSING = "preprocessor_config.json"
_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


@dataclass(frozen=True)
class Checkpoint:
    """`digest` covers the contents of the weights and settings, and not where they lie."""

    name: str
    folder: Path
    digest: str

    @property
    def config(self) -> dict[str, Any]:
        return _read_json(self.folder / _CONFIG)

    @property
    def normalisation(self) -> tuple[list[float], list[float]]:
        """Mean and deviation of the model's input channels, on a scale of 0 to 1."""
        path = self.folder / _PREPROCESSING
        settings = _IMAGENET | (_read_json(path) if path.is_file() else {})
        return settings["image_mean"], settings["image_std"]


def find_checkpoint(model: str) -> Checkpoint:
    """Locate a folder or a hub name, and download it if it is not in the cache."""
    if not all(find_spec(package) for package in ("torch", "transformers")):
        raise RecipeError(
            "the embedding needs the extra `deep`: "
            'in a checkout of leafflow, run `pip install ".[deep]"` or `uv sync --extra deep`'
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    folder = Path(model).expanduser()
    files = _model_files(model, partial(_in_folder, folder) if folder.is_dir() else partial(_from_hub, model))
    stamps = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    return Checkpoint(model, files[0].parent, _digest(stamps))


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Keep a library's notices out of the log; what goes wrong is raised."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _model_files(model: str, fetch: Callable[[str], Path | None]) -> list[Path]:
    config = fetch(_CONFIG)
    if config is None:
        raise RecipeError(f"model {model!r} has no {_CONFIG}; name a model saved by transformers")
    weights = [fetch(_WEIGHTS)]
    if weights == [None] and (index := fetch(_SHARD_INDEX)):
        weights = [fetch(shard) for shard in sorted(set(_read_json(index).get("weight_map", {}).values()))]
    if not weights or None in weights:
        raise RecipeError(
            f"model {model!r} has no complete {_WEIGHTS}; convert its weights, since pickles are never loaded"
        )
    return [path for path in (config, *weights, fetch(_PREPROCESSING)) if path]


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _from_hub(model: str, name: str) -> Path | None:
    import huggingface_hub as hub
    from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        # The cache also remembers that a file does not exist.
        if (cached := hub.try_to_load_from_cache(model, name)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        with silenced("huggingface_hub"), disable_progress_bars():
            return Path(hub.hf_hub_download(model, name))
    except RemoteEntryNotFoundError:
        return None
    except (HFValidationError, OSError) as error:
        raise RecipeError(
            f"model {model!r} is no folder and cannot be fetched from the Hugging Face hub "
            f"({type(error).__name__}); check the name and the connection"
        ) from error


@cache
def _digest(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    """Sizes and times are in the cache's key, so a file is read again only when it changes."""
    digest = hashlib.sha256()
    for path, _, _ in stamps:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise RecipeError(f"{path}: not a JSON object; fetch or save the model again") from error
