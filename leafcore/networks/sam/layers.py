"""The layers that both halves of the network are made of. Channels come last."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.networks.runtime import openvino

type Node = Any


class Layers:
    """`tensor` gives the weights of a name, and `op` is OpenVINO's set of operations."""

    def __init__(self, tensor: Callable[[str], Array]) -> None:
        self.tensor, self.op = tensor, openvino().opset13

    def linear(self, state: Node, name: str) -> Node:
        """Also a convolution of one pixel."""
        weight = self.tensor(f"{name}.weight")
        product = self.op.matmul(state, weight.reshape(len(weight), -1), False, True)
        return self.op.add(product, self.tensor(f"{name}.bias"))

    def normalised(self, state: Node, name: str, epsilon: float) -> Node:
        standard = self.op.mvn(state, np.array([-1]), True, epsilon, "inside_sqrt")
        return self.op.add(
            self.op.multiply(standard, self.tensor(f"{name}.weight")), self.tensor(f"{name}.bias")
        )

    def attention(self, parts: Sequence[Node], heads: int) -> Node:
        """The query, the key and the value are each (batch, tokens, width)."""
        op = self.op
        by_head = (op.transpose(op.reshape(part, [0, 0, heads, -1], True), [0, 2, 1, 3]) for part in parts)
        return op.reshape(
            op.transpose(op.scaled_dot_product_attention(*by_head), [0, 2, 1, 3]), [0, 0, -1], True
        )

    def reshaped(self, state: Node, *shape: int) -> Node:
        return self.op.reshape(state, list(shape), False)

    def regrouped(self, state: Node, blocks: tuple[int, int, int, int], *shape: int) -> Node:
        """Of four axes of those lengths, the middle two change places: from a grid to its tiles, or back."""
        swapped = self.op.transpose(self.reshaped(state, *blocks, -1), [0, 2, 1, 3, 4])
        return self.reshaped(swapped, *shape)
