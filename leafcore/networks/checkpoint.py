"""A pretrained model's files, from a folder or the Hugging Face hub."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from leafcore.errors import RecipeError

_CONFIG = "config.json"
_PREPROCESSING = "preprocessor_config.json"
_PROCESSOR = "processor_config.json"
_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_DAY_SECONDS = 86_400
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
# Published models need the very files that they were trained with, whatever becomes of the main branch.
_PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}


@dataclass(frozen=True)
class Checkpoint:
    """`digest` covers the contents of the weights and settings, and not where they lie.

    `preprocessing` is the file that says how to normalise pixels, if any does.
    """

    name: str
    folder: Path
    weights: tuple[Path, ...]
    preprocessing: Path | None
    digest: str

    @property
    def config(self) -> dict[str, Any]:
        return _read_json(self.folder / _CONFIG)

    @property
    def normalisation(self) -> tuple[list[float], list[float]]:
        """Mean and deviation of the model's three input channels, on a scale of 0 to 1."""
        settings = _IMAGENET | _image_settings(self.preprocessing)
        mean, deviation = (np.broadcast_to(settings[key], 3).tolist() for key in _IMAGENET)
        return mean, deviation

    def lacks(self, tensor: str) -> RecipeError:
        return RecipeError(f"model {self.name!r} has no weights for {tensor}; fetch or save it again")


def find_checkpoint(model: str, read_processor: bool = True) -> Checkpoint:
    """Locate a folder, or a hub name with an optional `@revision`, and download what the cache lacks."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    folder = Path(model).expanduser()
    fetch = partial(_in_folder, folder) if folder.is_dir() else partial(_from_hub, model)
    if (config := fetch(_CONFIG)) is None:
        raise RecipeError(f"model {model!r} has no {_CONFIG}; name a model saved by transformers")
    weights, preprocessing = _weights(model, fetch), fetch(_PREPROCESSING)
    if read_processor and "image_mean" not in _image_settings(preprocessing):
        processor = fetch(_PROCESSOR)
        preprocessing = processor if "image_mean" in _image_settings(processor) else preprocessing
    files = filter(None, (config, *weights, preprocessing))
    stamps = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    return Checkpoint(model, config.parent, weights, preprocessing, _digest(stamps))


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


def _weights(model: str, fetch: Callable[[str], Path | None]) -> tuple[Path, ...]:
    weights = [fetch(_WEIGHTS)]
    if weights == [None] and (index := fetch(_SHARD_INDEX)):
        weights = [fetch(shard) for shard in sorted(set(_read_json(index).get("weight_map", {}).values()))]
    if not weights or None in weights:
        raise RecipeError(
            f"model {model!r} has no complete {_WEIGHTS}; convert its weights, since pickles are never loaded"
        )
    return tuple(filter(None, weights))


def _image_settings(path: Path | None) -> dict[str, Any]:
    """A processor of text and images keeps them in a table of their own."""
    settings = _read_json(path) if path else {}
    return dict(settings.get("image_processor", settings))


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _from_hub(model: str, name: str) -> Path | None:
    import huggingface_hub as hub
    from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # A timeout that is set to mean "never" overflows the one that the hub's HTTP client gives the system.
    hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _DAY_SECONDS)
    repository, _, revision = model.partition("@")
    wanted = revision or _PINNED.get(repository)
    try:
        # The cache also remembers that a file does not exist.
        if (cached := hub.try_to_load_from_cache(repository, name, revision=wanted)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        bars = nullcontext() if name.endswith(".safetensors") else disable_progress_bars()
        with silenced("huggingface_hub"), bars:
            return Path(hub.hf_hub_download(repository, name, revision=wanted))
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
