"""A pretrained network, loaded once per process, that turns canvases into tokens."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from itertools import batched

import numpy as np

from leafcore.arrays import Array
from leafcore.errors import RecipeError
from leafcore.networks.checkpoint import Checkpoint
from leafcore.networks.gpus import count_gpus
from leafcore.networks.in_openvino import OpenVinoNetwork, can_build
from leafcore.networks.in_pytorch import PyTorchNetwork
from leafcore.networks.patches import Patches, fullest_patches, takes_patches
from leafcore.networks.views import PATCH, Canvas

_PROBE_SIDE = 224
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


def layer_widths(checkpoint: Checkpoint) -> list[int]:
    """Values per token in each layer. For DINOv2 this does not load the network."""
    config = checkpoint.config
    if config.get("model_type") == "dinov2" and {"hidden_size", "num_hidden_layers"} <= config.keys():
        return [int(config["hidden_size"])] * int(config["num_hidden_layers"])
    return load_backbone(checkpoint).widths


def load_backbone(checkpoint: Checkpoint, bfloat16: bool = False) -> Backbone:
    """Once for each process. Raises RecipeError if it cannot be loaded."""
    with _loading:
        return _load(checkpoint, bfloat16 and takes_patches(checkpoint.config))


@lru_cache(maxsize=4)
def _load(checkpoint: Checkpoint, bfloat16: bool) -> Backbone:
    with _blaming(checkpoint, "cannot be loaded"):
        if can_build(checkpoint) and not count_gpus():
            return Backbone(checkpoint, OpenVinoNetwork(checkpoint, bfloat16))
        if not all(find_spec(package) for package in ("torch", "transformers")):
            raise RecipeError(
                f"model {checkpoint.name!r} is not a plain DINOv2, so it needs the extra `deep`: "
                'in a checkout of leafflow, run `pip install ".[deep]"` or `uv sync --extra deep`'
            )
        return Backbone(checkpoint, PyTorchNetwork(checkpoint, bfloat16))


@contextmanager
def _blaming(checkpoint: Checkpoint, failure: str) -> Iterator[None]:
    """Every canvas is well formed, so a fault is the model's or the machine's, never an image's."""
    try:
        yield
    except RecipeError:
        raise
    except Exception as error:  # The runtimes have no common type for their errors.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise RecipeError(f"model {checkpoint.name!r} {failure}: {cause}") from error


class Backbone:
    """`skips_background` says whether the network is given only the patches that hold plant."""

    def __init__(self, checkpoint: Checkpoint, network: OpenVinoNetwork | PyTorchNetwork) -> None:
        self._checkpoint, self.network = checkpoint, network
        self.skips_background = takes_patches(checkpoint.config)
        self._batch_patches = _PATCHES_PER_GPU_BATCH if count_gpus() else _PATCHES_PER_CPU_BATCH
        self._mean, self._deviation = 255 * np.array(checkpoint.normalisation, np.float32)

    @cached_property
    def widths(self) -> list[int]:
        """Values per token in each layer."""
        with _blaming(self._checkpoint, "cannot embed images here"):
            blank = np.zeros((_PROBE_SIDE, _PROBE_SIDE, 3), np.uint8)
            return [state.shape[-1] for state in self._whole_states([blank])]

    def run(self, canvases: Iterable[Canvas], layers: Sequence[int]) -> list[list[Tokens]]:
        """`layers`, counted from 1 and in order, for each canvas. No canvas affects another's values."""
        if self.skips_background:
            patches = [fullest_patches(canvas) for canvas in canvases]
            return self._in_batches(patches, lambda batch: self._run_patches(batch, layers))
        return self._in_batches(list(canvases), lambda batch: self._run_whole(batch, layers))

    def _in_batches[Input: (Canvas, Patches)](
        self, inputs: list[Input], forward: Callable[[list[Input]], list[list[Tokens]]]
    ) -> list[list[Tokens]]:
        alike = defaultdict(list)
        for index, item in enumerate(inputs):
            alike[item.rgb.size // (3 * PATCH**2)].append(index)
        results: dict[int, list[Tokens]] = {}
        with _blaming(self._checkpoint, "cannot embed images here"):
            for patches, indices in alike.items():
                for batch in batched(indices, max(1, self._batch_patches // patches), strict=False):
                    results.update(zip(batch, forward([inputs[index] for index in batch]), strict=True))
        return [results[index] for index in range(len(inputs))]

    def _run_patches(self, batch: Sequence[Patches], layers: Sequence[int]) -> list[list[Tokens]]:
        embedding = self.network.patch_embedding
        first = np.stack([embedding.tokens(patches, self._pixels(patches.rgb)) for patches in batch])
        states = self.network.token_states(first, layers)
        return [[_split(state[row], patches.cover) for state in states] for row, patches in enumerate(batch)]

    def _run_whole(self, canvases: Sequence[Canvas], layers: Sequence[int]) -> list[list[Tokens]]:
        states = self._whole_states([canvas.rgb for canvas in canvases])
        results: list[list[Tokens]] = [[] for _ in canvases]
        for layer in layers:
            for result, canvas, tokens in zip(results, canvases, states[layer - 1], strict=True):
                side = math.isqrt(len(tokens))
                result.append(_split(tokens, canvas.cover_by_cell(side, side).ravel()))
        return results

    def _whole_states(self, images: Sequence[Array]) -> list[Array]:
        assert isinstance(self.network, PyTorchNetwork)
        return self.network.image_states(self._pixels(np.stack(images)))

    def _pixels(self, rgb: Array) -> Array:
        pixels: Array = (rgb - self._mean) / self._deviation
        return pixels


def _split(state: Array, cover: Array) -> Tokens:
    """Any tokens beyond one per position lead the sequence, the class token first."""
    tokens = state - state.mean(axis=1, keepdims=True)
    tokens /= np.sqrt(np.vecdot(tokens, tokens) / tokens.shape[1] + 1e-5)[:, None]
    local = tokens[-len(cover) :]
    return Tokens(tokens[0] if len(tokens) > len(cover) else local.mean(axis=0), local, cover)
