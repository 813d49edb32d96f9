"""DINOv2's weights as bfloat16 holds them.

Rounding the weights shifts every token alike, whereas the rounding of arithmetic averages out over a plant.
So if all machines round the weights, it matters little which of them also compute in bfloat16.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from leafcore.arrays import Array

_MATRIX = re.compile(r"(encoder\.layer\.\d+)\.(?:attention|mlp)\.(?:attention\.)?(.*)\.weight")
# By the names of the stored weights, and of transformers' modules.
_KEYS = "key", "k_proj"
_NORM_BEFORE = dict.fromkeys((*_KEYS, "query", "q_proj", "value", "v_proj"), "norm1") | {"fc1": "norm2"}
_SCALE_AFTER = {"output.dense": "layer_scale1", "o_proj": "layer_scale1", "fc2": "layer_scale2"}


def can_round(config: Mapping[str, Any]) -> bool:
    """Whether its layers are of the usual make, as those of the small, base and large models are."""
    return bool(config.get("qkv_bias", True)) and not config.get("use_swiglu_ffn")


def with_rounded_layers(tensors: Mapping[str, Array]) -> dict[str, Array]:
    """Scales and shifts are first folded into the matrices beside them, so that nothing is rounded twice."""
    rounded = dict(tensors)
    for match in filter(None, map(_MATRIX.fullmatch, tensors)):
        layer, part, bias_name = match[1], match[2], match[0].removesuffix("weight") + "bias"
        weights, bias = tensors[match[0]], tensors[bias_name]
        if part in _NORM_BEFORE:
            scale, shift = (f"{layer}.{_NORM_BEFORE[part]}.{name}" for name in ("weight", "bias"))
            # Summed in float64, so that every machine rounds the same number.
            weights, bias = weights * tensors[scale], bias + weights @ tensors[shift].astype(float)
            rounded[shift] = np.zeros_like(tensors[shift])
        else:
            scale = f"{layer}.{_SCALE_AFTER[part]}.lambda1"
            weights, bias = weights * tensors[scale][:, None], bias * tensors[scale]
        rounded[scale] = np.ones_like(tensors[scale])
        # The softmax cancels the keys' bias, which would only use up the few bits that there are.
        rounded[bias_name] = to_bfloat16(bias.astype(np.float32) * (part not in _KEYS))
        rounded[match[0]] = to_bfloat16(weights)
    return rounded


def to_bfloat16(values: Array) -> Array:
    """The nearest float32 values with eight significant bits.

    >>> to_bfloat16(np.array([1.001, 257.5], np.float32)).tolist()
    [1.0, 258.0]
    """
    rounded: Array = ((values.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
    return rounded
