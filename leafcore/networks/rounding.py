"""DINOv2's weights as bfloat16 holds them.

Rounding the weights shifts every token alike, whereas the rounding of arithmetic averages out over a plant.
So if all machines round the weights, it matters little which of them also compute in bfloat16.
"""

import re
from collections.abc import Mapping

import numpy as np

from leafcore.arrays import Array

_MATRIX = re.compile(r"(encoder\.layer\.\d+)\.(attention|mlp)\.(.*)\.weight")
_LAST_IN_BLOCK = {"output.dense": "layer_scale1", "o_proj": "layer_scale1", "fc2": "layer_scale2"}


def with_rounded_layers(tensors: Mapping[str, Array]) -> dict[str, Array]:
    """Each block's scale is first folded into its last matrix, or a runtime would do so and round again."""
    rounded = dict(tensors)
    for match in filter(None, map(_MATRIX.fullmatch, tensors)):
        name, weights = match[0], tensors[match[0]]
        if match[3] in _LAST_IN_BLOCK:
            scale_name, bias_name = f"{match[1]}.{_LAST_IN_BLOCK[match[3]]}.lambda1", name[:-6] + "bias"
            scale = tensors[scale_name]
            weights = weights * scale[:, None]
            rounded[bias_name], rounded[scale_name] = tensors[bias_name] * scale, np.ones_like(scale)
        rounded[name] = to_bfloat16(weights)
    return rounded


def to_bfloat16(values: Array) -> Array:
    """The nearest float32 values with eight significant bits.

    >>> to_bfloat16(np.array([1.001, 257.5], np.float32)).tolist()
    [1.0, 258.0]
    """
    rounded: Array = ((values.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
    return rounded
