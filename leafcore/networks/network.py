"""A transformers vision model, loaded once per process, that turns canvases into tokens."""

import inspect
import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.errors import RecipeError
from leafcore.networks.views import PATCH, Canvas
from leafcore.networks.weights import Weights, silenced

# These add each patch's position to its token, so patches can be left out after the first step.
_DINOV2 = ("dinov2", "dinov2_with_registers")
_PROBE_SIDE = 224
# Larger batches fall out of a CPU's cache and gain nothing.
_PIXELS_PER_BATCH = {"cpu": 1 << 18, "gpu": 1 << 22}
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


def layer_widths(weights: Weights) -> list[int]:
    """Values per token in each layer. For DINOv2 this needs no PyTorch, which takes seconds to import."""
    config = weights.config
    if config.get("model_type") in _DINOV2 and {"hidden_size", "num_hidden_layers"} <= config.keys():
        return [int(config["hidden_size"])] * int(config["num_hidden_layers"])
    return load_network(weights).widths


def load_network(weights: Weights) -> "Network":
    with _loading:
        return _load(weights)


@lru_cache(maxsize=4)
def _load(weights: Weights) -> "Network":
    try:
        return Network(weights)
    except RecipeError:
        raise
    except Exception as error:  # transformers has no common type for a model that it cannot load or run.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise RecipeError(f"model {weights.name!r} cannot embed images: {cause}") from error


class Network:
    """`skips_background` says whether the network can be given only the patches that hold plant."""

    def __init__(self, weights: Weights) -> None:
        import torch

        gpu = torch.accelerator.current_accelerator(check_available=True)
        self._device = gpu or torch.device("cpu")
        self._batch_pixels = _PIXELS_PER_BATCH["gpu" if gpu else "cpu"]
        config = weights.config
        dinov2 = config.get("model_type") in _DINOV2
        self.skips_background = dinov2 and config.get("patch_size") == PATCH
        self._model = _read_model(weights, "sdpa" if dinov2 else "eager").to(self._device).eval()
        self._mean, self._deviation = (
            255 * torch.tensor(values, device=self._device).view(-1, 1, 1) for values in weights.normalisation
        )
        accepted = inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in accepted else {}
        blank = Canvas(np.zeros((_PROBE_SIDE,) * 2 + (3,), np.uint8), np.ones((_PROBE_SIDE,) * 2, np.float32))
        self.widths = [len(layer.summary) for layer in self._run_whole([blank], slice(1, None))[0]]

    def run(self, canvases: Sequence[Canvas], layers: int, patches: int | None) -> Iterator[list[Tokens]]:
        """The last `layers` for each canvas. `patches` keeps that many, those with most plant, if it can."""
        last = slice(-layers, None)
        sparse = patches if self.skips_background else None

        def pixels(canvas: Canvas) -> int:
            return min(canvas.cover.size, sparse * PATCH**2) if sparse else canvas.cover.size

        for size, alike in groupby(canvases, pixels):
            group, count = list(alike), max(1, self._batch_pixels // size)
            for start in range(0, len(group), count):
                batch = group[start : start + count]
                yield from self._run_patches(batch, last, sparse) if sparse else self._run_whole(batch, last)

    def _run_whole(self, canvases: Sequence[Canvas], layers: slice) -> list[list[Tokens]]:
        import torch

        with torch.inference_mode():
            output = self._model(pixel_values=self._input(canvases), output_hidden_states=True, **self._options)
            # A convolutional network gives (batch, channels, rows, columns).
            states = [
                _normalised(state.flatten(2).mT if state.ndim == 4 else state)
                for state in output.hidden_states[layers]
            ]
        sides = [math.isqrt(state.shape[1]) for state in states]
        return [
            [_split(state[row], canvas.cover_by_cell(side, side)) for state, side in zip(states, sides, strict=True)]
            for row, canvas in enumerate(canvases)
        ]

    def _run_patches(self, canvases: Sequence[Canvas], layers: slice, patches: int) -> list[list[Tokens]]:
        import torch

        sequences, covers, states = [], [], []
        with torch.inference_mode():
            for canvas in canvases:
                tokens = self._model.embeddings(self._input([canvas]))[0]
                cover, kept = _fullest_patches(canvas, patches)
                leading = len(tokens) - len(cover)
                sequences.append(tokens[[*range(leading), *(leading + kept).tolist()]])
                covers.append(cover[kept])
            state = torch.stack(sequences)
            for layer in self._model.encoder.layer:
                states.append(state := layer(state))
            states = [_normalised(state) for state in states[layers]]
        return [[_split(state[row], cover) for state in states] for row, cover in enumerate(covers)]

    def _input(self, canvases: Sequence[Canvas]) -> Any:
        import torch

        pixels = torch.from_numpy(np.stack([canvas.rgb for canvas in canvases])).to(self._device)
        return (pixels.permute(0, 3, 1, 2) - self._mean) / self._deviation


def _read_model(weights: Weights, attention: str) -> Any:
    import torch
    import transformers

    showed_progress = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        with silenced("transformers"):
            model, report = transformers.AutoModel.from_pretrained(
                weights.folder,
                local_files_only=True,
                trust_remote_code=False,
                use_safetensors=True,
                # Named here, since a model's own settings could ask for a kernel from the hub.
                attn_implementation=attention,
                dtype=torch.float32,
                output_loading_info=True,
            )
    finally:
        if showed_progress:
            transformers.logging.enable_progress_bar()
    # transformers fills what is missing with random values. No token passes through the pooler.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise RecipeError(f"model {weights.name!r} has no weights for {missing[0]}; fetch or save it again")
    return getattr(model, "vision_model", model)


def _fullest_patches(canvas: Canvas, count: int) -> tuple[Array, Array]:
    """Every patch's cover, and the positions of the `count` with most plant in or else beside them."""
    rows, columns = (side // PATCH for side in canvas.cover.shape)
    cover = canvas.cover_by_cell(rows, columns)
    nearby = cv2.blur(cover.reshape(rows, columns), (5, 5)).ravel()
    return cover, np.sort(np.argsort(-(cover + 0.01 * nearby).round(5), kind="stable")[:count])


def _normalised(state: Any) -> Array:
    import torch

    tokens: Array = torch.nn.functional.layer_norm(state, state.shape[-1:]).cpu().numpy()
    return tokens


def _split(tokens: Array, cover: Array) -> Tokens:
    """Any tokens beyond one per position lead the sequence, the class token first."""
    local = tokens[-len(cover) :]
    return Tokens(tokens[0] if len(tokens) > len(cover) else local.mean(axis=0), local, cover)
