"""A transformers vision model, loaded once per process, that turns canvases into tokens."""

import inspect
import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.errors import RecipeError
from leafcore.networks.checkpoint import Checkpoint, silenced
from leafcore.networks.views import LEAST_COVER, PATCH, Canvas

_PROBE_SIDE = 224
_PATCH_STEP = 8
# Larger batches fall out of a CPU's cache and gain nothing.
_PATCHES_PER_CPU_BATCH = 800
_PATCHES_PER_GPU_BATCH = 16_000
_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class Tokens:
    """One layer's output for one canvas, each token scaled to mean 0 and variance 1.

    `summary` is the class token, or the mean of all positions for a network without one. `local` is
    (positions, width), and `cover` is the plant's share of each position.
    """

    summary: Array
    local: Array
    cover: Array


@dataclass(frozen=True, eq=False)
class _Patches:
    """Some patches of a canvas with a `grid` of rows and columns. `rgb` is (count, PATCH, PATCH, 3)."""

    rgb: Array
    cover: Array
    rows: Array
    columns: Array
    grid: tuple[int, int]


def layer_widths(checkpoint: Checkpoint) -> list[int]:
    """Values per token in each layer. For DINOv2 this needs no PyTorch, which takes seconds to import."""
    config = checkpoint.config
    if config.get("model_type") == "dinov2" and {"hidden_size", "num_hidden_layers"} <= config.keys():
        return [int(config["hidden_size"])] * int(config["num_hidden_layers"])
    return load_backbone(checkpoint).widths


def load_backbone(checkpoint: Checkpoint) -> Backbone:
    """Once for each process. Raises RecipeError if transformers cannot load it."""
    with _loading:
        return _load(checkpoint)


@lru_cache(maxsize=4)
def _load(checkpoint: Checkpoint) -> Backbone:
    try:
        return Backbone(checkpoint)
    except RecipeError:
        raise
    except Exception as error:  # transformers has no common type for a model that it cannot load or run.
        raise RecipeError(f"model {checkpoint.name!r} cannot be loaded: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


class Backbone:
    """`skips_background` says whether the network is given only the patches that hold plant."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        import torch

        gpu = torch.accelerator.current_accelerator(check_available=True)
        self._device = gpu or torch.device("cpu")
        self._batch_patches = _PATCHES_PER_GPU_BATCH if gpu else _PATCHES_PER_CPU_BATCH
        self._name, config = checkpoint.name, checkpoint.config
        # DINOv2 adds each patch's position to its token, so its layers need not see every patch.
        self.skips_background = config.get("model_type") == "dinov2" and config.get("patch_size") == PATCH
        self._model = _read_model(checkpoint).to(self._device).eval()
        self._mean, self._deviation = (
            255 * torch.tensor(values, device=self._device) for values in checkpoint.normalisation
        )
        accepted = inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in accepted else {}

    @cached_property
    def widths(self) -> list[int]:
        """Values per token in each layer."""
        blank = np.zeros((_PROBE_SIDE, _PROBE_SIDE, 3), np.uint8)
        with self._running():
            return [state.shape[-1] for state in self._whole_states([blank])]

    def run(self, canvases: Iterable[Canvas], layers: Sequence[int]) -> list[list[Tokens]]:
        """`layers`, counted from 1, for each canvas. No canvas affects another's values."""
        inputs = [_fullest_patches(canvas) if self.skips_background else canvas for canvas in canvases]
        forward = self._run_patches if self.skips_background else self._run_whole
        alike = defaultdict(list)
        for index, item in enumerate(inputs):
            alike[item.rgb.size // (3 * PATCH**2)].append(index)
        results: dict[int, list[Tokens]] = {}
        with self._running():
            for patches, indices in alike.items():
                count = max(1, self._batch_patches // patches)
                for start in range(0, len(indices), count):
                    batch = indices[start : start + count]
                    given: list[Any] = [inputs[index] for index in batch]
                    results.update(zip(batch, forward(given, layers), strict=True))
        return [results[index] for index in range(len(inputs))]

    @contextmanager
    def _running(self) -> Iterator[None]:
        import torch

        try:
            with torch.inference_mode():
                yield
        except Exception as error:
            # Every canvas is well formed, so the fault is the model's or the machine's, never an image's.
            raise RecipeError(f"model {self._name!r} cannot embed images here: {_cause(error)}") from error

    def _run_whole(self, canvases: Sequence[Canvas], layers: Sequence[int]) -> list[list[Tokens]]:
        states = self._whole_states([canvas.rgb for canvas in canvases])
        results: list[list[Tokens]] = [[] for _ in canvases]
        for layer in layers:
            for result, canvas, tokens in zip(results, canvases, _normalised(states[layer - 1]), strict=True):
                side = math.isqrt(len(tokens))
                result.append(_split(tokens, canvas.cover_by_cell(side, side).ravel()))
        return results

    def _whole_states(self, images: Sequence[Array]) -> list[Any]:
        """(batch, tokens, width) for each layer."""
        pixels = self._input(np.stack(images))
        states = self._model(pixel_values=pixels, output_hidden_states=True, **self._options).hidden_states
        # A convolutional network gives (batch, channels, rows, columns).
        return [state.flatten(2).mT if state.ndim == 4 else state for state in states[1:]]

    def _run_patches(self, batch: Sequence[_Patches], layers: Sequence[int]) -> list[list[Tokens]]:
        import torch

        state, states = torch.stack([self._first_tokens(patches) for patches in batch]), []
        for number, layer in enumerate(self._model.encoder.layer[: max(layers)], 1):
            state = layer(state)
            if number in layers:
                states.append(_normalised(state))
        return [[_split(state[row], patches.cover) for state in states] for row, patches in enumerate(batch)]

    def _first_tokens(self, patches: _Patches) -> Any:
        """What DINOv2's `embeddings` gives for the class token and these patches, at their cost alone."""
        import torch

        embeddings = self._model.embeddings
        projection = embeddings.patch_embeddings.projection
        pixels = self._input(patches.rgb).flatten(1)
        content = torch.nn.functional.linear(pixels, projection.weight.flatten(1), projection.bias)
        first, learnt = embeddings.position_embeddings[0, :1], embeddings.position_embeddings[0, 1:]
        down, across = (_bicubic(math.isqrt(len(learnt)), length) for length in patches.grid)
        shares = down[patches.rows, :, None] * across[patches.columns, None, :]
        positions = shares.flatten(1).to(self._device) @ learnt
        return torch.cat([embeddings.cls_token[0] + first, content + positions])

    def _input(self, images: Array) -> Any:
        import torch

        return ((torch.from_numpy(images).to(self._device) - self._mean) / self._deviation).permute(
            0, 3, 1, 2
        )


@cache
def _bicubic(old: int, new: int) -> Any:
    """The (new, old) matrix that resamples one axis as PyTorch does."""
    import torch

    return torch.nn.functional.interpolate(torch.eye(old)[None, None], (new, old), mode="bicubic")[0, 0]


def _read_model(checkpoint: Checkpoint) -> Any:
    import torch
    import transformers

    showed_progress = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        with silenced("transformers"):
            model, report = transformers.AutoModel.from_pretrained(
                checkpoint.folder,
                local_files_only=True,
                trust_remote_code=False,
                use_safetensors=True,
                # Named here, since a model's own settings could ask for a kernel from the hub.
                attn_implementation="sdpa"
                if "dinov2" in checkpoint.config.get("model_type", "")
                else "eager",
                # Half precision would make values differ from one machine to the next.
                dtype=torch.float32,
                output_loading_info=True,
            )
    finally:
        if showed_progress:
            transformers.logging.enable_progress_bar()
    # transformers fills what is missing with random values. No token passes through the pooler.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise RecipeError(
            f"model {checkpoint.name!r} has no weights for {missing[0]}; fetch or save it again"
        )
    return getattr(model, "vision_model", model)


def _fullest_patches(canvas: Canvas) -> _Patches:
    """The patches that hold plant, and a few beside them, so that many canvases have equally many."""
    down, across = (side // PATCH for side in canvas.cover.shape)
    cover = canvas.cover_by_cell(down, across)
    count = _PATCH_STEP * max(1, math.ceil(np.count_nonzero(cover > LEAST_COVER) / _PATCH_STEP))
    rank = (cover + cv2.blur(cover, (3, 3)) / 256).round(6)
    rows, columns = np.divmod(np.sort(np.argsort(-rank, axis=None, kind="stable")[:count]), across)
    pixels = canvas.rgb.reshape(down, PATCH, across, PATCH, 3)[rows, :, columns]
    return _Patches(pixels, cover[rows, columns], rows, columns, (down, across))


def _normalised(state: Any) -> Array:
    import torch

    tokens: Array = torch.nn.functional.layer_norm(state, state.shape[-1:]).cpu().numpy()
    return tokens


def _split(tokens: Array, cover: Array) -> Tokens:
    """Any tokens beyond one per position lead the sequence, the class token first."""
    local = tokens[-len(cover) :]
    return Tokens(tokens[0] if len(tokens) > len(cover) else local.mean(axis=0), local, cover)
