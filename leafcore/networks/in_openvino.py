"""DINOv2's layers as an OpenVINO graph, which runs on a CPU in the quickest precision that it has."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from safetensors import safe_open

from leafcore.arrays import Array
from leafcore.errors import RecipeError
from leafcore.networks.checkpoint import Checkpoint
from leafcore.networks.patches import EMBEDDING_WEIGHTS, PatchEmbedding, takes_patches
from leafcore.networks.rounding import can_round, with_rounded_layers
from leafcore.networks.runtime import Graph, core, openvino

_PRECISION = "LEAFFLOW_PRECISION"
_PRECISIONS = ("float32", "bfloat16")


def can_build(checkpoint: Checkpoint) -> bool:
    """Whether it is a DINOv2 of the usual make, as the small, base and large ones are."""
    config = checkpoint.config
    return (
        takes_patches(config)
        and config.get("hidden_act") == "gelu"
        and can_round(config)
        and all(file.get_slice(key).get_dtype() != "BF16" for file, key in _stored(checkpoint))
    )


def precision() -> str:
    """bfloat16 on a CPU that computes in it, unless LEAFFLOW_PRECISION asks for float32."""
    if (asked := os.environ.get(_PRECISION, "").strip().lower()) not in ("", *_PRECISIONS):
        raise RecipeError(f"{_PRECISION}={asked}: set it to float32, or leave it out for the quickest")
    able = "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bfloat16" if able and asked != "float32" else "float32"


class OpenVinoNetwork:
    def __init__(self, checkpoint: Checkpoint, bfloat16: bool) -> None:
        self._checkpoint, self._bfloat16 = checkpoint, bfloat16
        self._tensors: dict[str, Array] = {
            key.removeprefix("dinov2."): file.get_tensor(key).astype(np.float32, copy=False)
            for file, key in _stored(checkpoint)
        }
        if bfloat16:
            self._tensors = with_rounded_layers(self._tensors)
        self.patch_embedding = PatchEmbedding(*map(self._tensor, EMBEDDING_WEIGHTS))
        self._graphs: dict[tuple[int, ...], Graph] = {}

    def token_states(self, tokens: Array, layers: Sequence[int]) -> list[Array]:
        """From (batch, tokens, width) first tokens, the output of each of `layers`."""
        built = Graph(lambda: _graph(self._tensor, self._checkpoint.config, layers))
        graph = self._graphs.setdefault(tuple(layers), built)
        return graph.run(tokens, precision() if self._bfloat16 else "float32")

    def _tensor(self, name: str) -> Array:
        if name not in self._tensors:
            raise self._checkpoint.lacks(name)
        return self._tensors[name]


def _stored(checkpoint: Checkpoint) -> Iterator[tuple[Any, str]]:
    """The name of each tensor, with the open file that holds it."""
    for path in checkpoint.weights:
        with safe_open(path, "numpy") as file:
            yield from ((file, key) for key in file.keys())  # noqa: SIM118


def _graph(tensor: Callable[[str], Array], config: Mapping[str, Any], layers: Sequence[int]) -> Any:
    """From (batch, tokens, width) first tokens to the outputs of `layers`, counted from 1."""
    op, width, heads = openvino().opset13, config["hidden_size"], config["num_attention_heads"]

    def normalised(state: Any, name: str) -> Any:
        standard = op.mvn(state, np.array([-1]), True, config.get("layer_norm_eps", 1e-6), "inside_sqrt")
        scale, shift = tensor(f"{name}.weight"), tensor(f"{name}.bias")
        folded = (scale == 1).all() and not shift.any()
        return standard if folded else op.add(op.multiply(standard, scale), shift)

    def linear(state: Any, name: str, scale: Array | None = None) -> Any:
        weight, bias = tensor(f"{name}.weight"), tensor(f"{name}.bias")
        if scale is not None and (scale != 1).any():
            weight, bias = weight * scale[:, None], bias * scale
        return op.add(op.matmul(state, op.constant(weight, shared_memory=True), False, True), bias)

    def by_head(state: Any) -> Any:
        return op.transpose(op.reshape(state, [0, 0, heads, width // heads], True), [0, 2, 1, 3])

    state = first = op.parameter([-1, -1, width], np.float32)
    outputs = []
    for index in range(max(layers)):
        layer = f"encoder.layer.{index}"
        seen = normalised(state, f"{layer}.norm1")
        parts = (linear(seen, f"{layer}.attention.attention.{part}") for part in ("query", "key", "value"))
        attended = op.scaled_dot_product_attention(*map(by_head, parts))
        joined = op.reshape(op.transpose(attended, [0, 2, 1, 3]), [0, 0, width], True)
        scale = tensor(f"{layer}.layer_scale1.lambda1")
        state = op.add(state, linear(joined, f"{layer}.attention.output.dense", scale))
        hidden = op.gelu(linear(normalised(state, f"{layer}.norm2"), f"{layer}.mlp.fc1"), "erf")
        state = op.add(state, linear(hidden, f"{layer}.mlp.fc2", tensor(f"{layer}.layer_scale2.lambda1")))
        if index + 1 in layers:
            outputs.append(state)
    return openvino().Model(outputs, [first])
