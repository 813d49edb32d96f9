"""Collections of drawn leaves."""

from functools import cache

import cv2

from leafcore.images.drawing import SPECIES, draw_leaf
from leafflow_tasks.storage.uris import locate

A, B, C, D = SPECIES[0], SPECIES[3], SPECIES[5], SPECIES[7]


@cache
def leaf(species, seed, size=256):
    """The bytes of a JPEG."""
    return cv2.imencode(".jpg", draw_leaf(species, seed, size)[..., ::-1])[1].tobytes()


def put(path, content):
    locate(path).write(content)
    return path


def grow(root, species=(A, B, C), seeds=range(6)):
    """A folder per species below `root`, which is a path or an s3:// URL."""
    for name in species:
        for seed in seeds:
            put(f"{root}/{name}/{seed}.jpg", leaf(name, seed))
    return root
