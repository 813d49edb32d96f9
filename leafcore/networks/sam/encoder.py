"""The image encoder, Hiera, with the neck that makes its three maps for the decoder."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.networks.runtime import openvino
from leafcore.networks.sam.layers import Layers, Node

_TRUNK = "vision_encoder.backbone"
_EPSILON = 1e-6


def encoder_graph(layers: Layers, config: Mapping[str, Any], side: int) -> Any:
    """From a normalised (1, 3, side, side) picture to maps of a 16th, an 8th and a 4th of that side.

    `side` is a multiple of 224, which all windows of attention divide.
    """
    op, tensor, settings = layers.op, layers.tensor, config["vision_config"]["backbone_config"]
    picture, cells = op.parameter([1, 3, side, side], np.float32), side // 4
    stem = f"{_TRUNK}.patch_embed.projection"
    patches = op.convolution(picture, tensor(f"{stem}.weight"), [4, 4], [3, 3], [3, 3], [1, 1])
    state = op.add(op.transpose(patches, [0, 2, 3, 1]), _positions(layers, cells) + tensor(f"{stem}.bias"))

    stages, number = [], 0
    for stage, blocks in enumerate(settings["blocks_per_stage"]):
        for block in range(blocks):
            pools = stage > 0 and block == 0
            window = settings["window_size_per_stage"][stage - pools]
            window = cells if number in settings["global_attention_blocks"] else window
            heads = settings["num_attention_heads_per_stage"][stage]
            state = _block(layers, state, f"{_TRUNK}.blocks.{number}", cells, window, heads, pools)
            cells, number = cells // 2 if pools else cells, number + 1
        stages.append(state)

    coarsest, coarse, fine, finest = (
        layers.linear(state, f"vision_encoder.neck.convs.{level}")
        for level, state in enumerate(reversed(stages))
    )
    spread = op.broadcast(layers.reshaped(coarsest, cells, 1, cells, 1, -1), [cells, 2, cells, 2, 256])
    # Neither an earlier frame nor a mask is given.
    offset = tensor("no_memory_embedding") + tensor("prompt_encoder.no_mask_embed.weight")
    tokens = op.add(op.add(*(layers.reshaped(part, 1, -1, 256) for part in (coarse, spread))), offset)
    maps = [
        tokens,
        layers.linear(fine, "mask_decoder.conv_s1"),
        layers.linear(finest, "mask_decoder.conv_s0"),
    ]
    return openvino().Model(maps, [picture])


def _positions(layers: Layers, cells: int) -> Array:
    """A coarse pattern stretched over the picture, and a fine one repeated in each window."""
    coarse, window = (layers.tensor(f"{_TRUNK}.{name}")[0] for name in ("pos_embed", "pos_embed_window"))
    stretched = np.array(
        [cv2.resize(channel, (cells, cells), interpolation=cv2.INTER_CUBIC) for channel in coarse]
    )
    times = cells // window.shape[1]
    positions: Array = np.moveaxis(stretched + np.tile(window, (1, times, times)), 0, 2)[None]
    return positions


def _block(layers: Layers, state: Node, name: str, cells: int, window: int, heads: int, pools: bool) -> Node:
    """`state` is (1, cells, cells, width). A block that `pools` halves the grid and doubles the width."""
    op, tiles = layers.op, cells // window
    seen = layers.normalised(state, f"{name}.layer_norm1", _EPSILON)
    windows = layers.regrouped(seen, (tiles, window, tiles, window), tiles**2, window**2, -1)
    query, key, value = op.split(layers.linear(windows, f"{name}.attn.qkv"), 2, 3).outputs()
    if pools:
        state = _pooled(layers, layers.linear(seen, f"{name}.proj"), 1, cells)
        query = layers.reshaped(_pooled(layers, query, tiles**2, window), tiles**2, window**2 // 4, -1)
        cells, window = cells // 2, window // 2
    attended = layers.linear(layers.attention([query, key, value], heads), f"{name}.attn.proj")
    state = op.add(state, layers.regrouped(attended, (tiles, tiles, window, window), 1, cells, cells, -1))
    seen = layers.normalised(state, f"{name}.layer_norm2", _EPSILON)
    hidden = op.gelu(layers.linear(seen, f"{name}.mlp.proj_in"), "erf")
    return op.add(state, layers.linear(hidden, f"{name}.mlp.proj_out"))


def _pooled(layers: Layers, grids: Node, count: int, cells: int) -> Node:
    """The greatest of each two by two cells."""
    blocks = layers.reshaped(grids, count * cells // 2, 2, cells // 2, 2, -1)
    return layers.reshaped(layers.op.reduce_max(blocks, np.array([1, 3])), count, cells // 2, cells // 2, -1)
