"""Loads the network, and asks it for the objects at points of a picture."""

import os
import threading
from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np
from safetensors.numpy import load_file

from leafcore.arrays import Array
from leafcore.errors import RecipeError
from leafcore.networks.checkpoint import Checkpoint, find_checkpoint
from leafcore.networks.runtime import Graph
from leafcore.networks.sam.decoder import decoder_graph, prompt
from leafcore.networks.sam.encoder import encoder_graph
from leafcore.networks.sam.layers import Layers

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE = 672
"""It was trained at 1,024 pixels, which takes three times as long."""

_FOLDER = "LEAFFLOW_SAM"
_loading = threading.Lock()


class SegmentAnything:
    """It always computes in float32, so that every CPU finds the same leaves."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        if not str(checkpoint.config.get("model_type")).startswith("sam2"):
            raise RecipeError(f"{_FOLDER}={checkpoint.name}: this is no copy of {MODEL}")
        tensors = {name: tensor for file in checkpoint.weights for name, tensor in load_file(file).items()}

        def tensor(name: str) -> Array:
            if name not in tensors:
                raise checkpoint.lacks(name)
            return np.asarray(tensors[name], np.float32)

        self._layers = Layers(tensor)
        self._mean, self._deviation = 255 * np.array(checkpoint.normalisation, np.float32)
        self._encoder = Graph(partial(encoder_graph, self._layers, checkpoint.config, SIDE))
        self._decoder = Graph(partial(decoder_graph, self._layers, SIDE))

    def look_at(self, rgb: Array) -> Callable[[float, float], tuple[Array, Array]]:
        """For a uint8 picture of any shape, a function of an x and y in it.

        That gives the log odds of three masks that hold the point, each on a square grid over the picture,
        and the IoU that the network expects of each.
        """
        method = cv2.INTER_AREA if min(rgb.shape[:2]) > SIDE else cv2.INTER_LINEAR
        square = (cv2.resize(rgb, (SIDE, SIDE), interpolation=method) - self._mean) / self._deviation
        maps = self._encoder.run(np.ascontiguousarray(np.moveaxis(square, 2, 0))[None], "float32")

        def masks_at(x: float, y: float) -> tuple[Array, Array]:
            point = (np.array([x, y]) + 0.5) / rgb.shape[1::-1]
            masks, overlaps = self._decoder.run([*maps, prompt(self._layers, point)], "float32")
            return masks, overlaps

        return masks_at


def load_sam() -> SegmentAnything:
    """Once for each process, from the hub or from the folder in LEAFFLOW_SAM. Raises RecipeError."""
    with _loading:
        return _load(os.environ.get(_FOLDER) or MODEL)


@cache
def _load(model: str) -> SegmentAnything:
    return SegmentAnything(find_checkpoint(model))
