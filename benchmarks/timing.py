"""CPU time, measured so that other work on the machine disturbs it little."""

import io
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image


def milliseconds(work: Callable[[Any], object], inputs: Sequence[Any], rounds: int) -> float:
    """The mean over `inputs` of each one's quickest round, after one call that compiles and fills caches."""
    work(inputs[0])
    quickest = [float("inf")] * len(inputs)
    for _ in range(rounds):
        for position, item in enumerate(inputs):
            started = time.process_time()
            work(item)
            quickest[position] = min(quickest[position], time.process_time() - started)
    return 1000 * sum(quickest) / len(quickest)


def decode_floor(content: bytes) -> None:
    """Pillow's decode at half size, which only JPEG offers; any other format is decoded whole."""
    image = Image.open(io.BytesIO(content))
    image.draft("RGB", (image.width // 2, image.height // 2))
    image.load()


def spread_over(paths: Sequence[Path], count: int) -> list[Path]:
    """At most `count` of the sorted paths, evenly spaced so that every species has its share."""
    count = min(count, len(paths))
    return [paths[index * len(paths) // count] for index in range(count)]
