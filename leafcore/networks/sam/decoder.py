"""The mask decoder, for a prompt of one point."""

from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.networks.runtime import openvino
from leafcore.networks.sam.layers import Layers, Node

_HEADS, _WIDTH, _DEPTH = 8, 256, 2
_EPSILON, _UPSCALING_EPSILON = 1e-5, 1e-6
# The tokens: whether there is an object, the IoUs, a lone mask, three masks, the point, and padding.
_QUALITY, _FIRST_MASK, _MASKS, _TOKENS = 1, 3, 3, 8


def prompt(layers: Layers, point: Array) -> Array:
    """The decoder's first tokens for a point, whose x and y are shares of the picture's sides."""
    tensor = layers.tensor
    own = _encoded(point, tensor("prompt_encoder.shared_embedding.positional_embedding"))
    outputs = [
        tensor(f"mask_decoder.{name}.weight") for name in ("obj_score_token", "iou_token", "mask_tokens")
    ]
    inside, padding = (
        tensor(f"prompt_encoder.{name}.weight") for name in ("point_embed", "not_a_point_embed")
    )
    return np.vstack([*outputs, own + inside[1], padding])[None]


def decoder_graph(layers: Layers, side: int) -> Any:
    """From the encoder's maps and a `prompt` to three masks' log odds on the finest map, and their IoUs."""
    op, cells = layers.op, side // 16
    shapes = (
        [1, cells**2, _WIDTH],
        [1, 2 * cells, 2 * cells, 64],
        [1, 4 * cells, 4 * cells, 32],
        [1, _TOKENS, _WIDTH],
    )
    inputs = image, fine, finest, first = [op.parameter(shape, np.float32) for shape in shapes]
    tokens, image = _two_way(layers, first, image, cells)

    upscaled = op.add(_doubled(layers, image, "mask_decoder.upscale_conv1", cells), fine)
    upscaled = op.gelu(
        layers.normalised(upscaled, "mask_decoder.upscale_layer_norm", _UPSCALING_EPSILON), "erf"
    )
    upscaled = op.gelu(
        op.add(_doubled(layers, upscaled, "mask_decoder.upscale_conv2", 2 * cells), finest), "erf"
    )

    def head(token: int, name: str) -> Node:
        state = op.gather(tokens, np.array([token]), 1)
        for part in ("proj_in", "layers.0"):
            state = op.relu(layers.linear(state, f"mask_decoder.{name}.{part}"))
        return layers.linear(state, f"mask_decoder.{name}.proj_out")

    rules = [head(_FIRST_MASK + mask, f"output_hypernetworks_mlps.{mask + 1}") for mask in range(_MASKS)]
    masks = op.matmul(op.concat(rules, 1), layers.reshaped(upscaled, 1, -1, 32), False, True)
    quality = op.gather(op.sigmoid(head(_QUALITY, "iou_prediction_head")), np.arange(1, _MASKS + 1), 2)
    outputs = [layers.reshaped(masks, _MASKS, 4 * cells, 4 * cells), layers.reshaped(quality, _MASKS)]
    return openvino().Model(outputs, inputs)


def _two_way(layers: Layers, first: Node, image: Node, cells: int) -> tuple[Node, Node]:
    """The tokens and the image attend to each other in turn."""
    op, root = layers.op, "mask_decoder.transformer"
    centres = (np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) / cells
    places = _encoded(centres, layers.tensor("shared_image_embedding.positional_embedding"))

    def attend(name: str, query: Node, key: Node, value: Node) -> Node:
        parts = (
            layers.linear(*part)
            for part in ((query, f"{name}.q_proj"), (key, f"{name}.k_proj"), (value, f"{name}.v_proj"))
        )
        return layers.linear(layers.attention(list(parts), _HEADS), f"{name}.o_proj")

    def added(state: Node, change: Node, norm: str) -> Node:
        return layers.normalised(op.add(state, change), norm, _EPSILON)

    tokens = first
    for depth in range(_DEPTH):
        name, placed = f"{root}.layers.{depth}", op.add(image, places)
        if depth:
            asking = op.add(tokens, first)
            tokens = added(tokens, attend(f"{name}.self_attn", asking, asking, tokens), f"{name}.layer_norm1")
        else:
            tokens = layers.normalised(
                attend(f"{name}.self_attn", *[tokens] * 3), f"{name}.layer_norm1", _EPSILON
            )
        seen = attend(f"{name}.cross_attn_token_to_image", op.add(tokens, first), placed, image)
        tokens = added(tokens, seen, f"{name}.layer_norm2")
        hidden = op.relu(layers.linear(tokens, f"{name}.mlp.proj_in"))
        tokens = added(tokens, layers.linear(hidden, f"{name}.mlp.proj_out"), f"{name}.layer_norm3")
        told = attend(f"{name}.cross_attn_image_to_token", placed, op.add(tokens, first), tokens)
        image = added(image, told, f"{name}.layer_norm4")
    seen = attend(f"{root}.final_attn_token_to_image", op.add(tokens, first), op.add(image, places), image)
    return added(tokens, seen, f"{root}.layer_norm_final_attn"), image


def _doubled(layers: Layers, grid: Node, name: str, cells: int) -> Node:
    """A transposed convolution that makes two by two cells of each."""
    weight = np.moveaxis(layers.tensor(f"{name}.weight"), 1, 3)
    blocks = layers.op.matmul(grid, weight.reshape(len(weight), -1), False, False)
    doubled = layers.regrouped(blocks, (cells, cells, 2, 2), 1, 2 * cells, 2 * cells, -1)
    return layers.op.add(doubled, layers.tensor(f"{name}.bias"))


def _encoded(points: Array, frequencies: Array) -> Array:
    angles = 2 * np.pi * (2 * points - 1) @ frequencies
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1, dtype=np.float32)
