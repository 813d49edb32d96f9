"""CPU time, measured so that other work on the machine disturbs it little."""

import io
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import Image


def each_milliseconds(
    work: Callable[[Any], object], inputs: Sequence[Any], rounds: int, seconds: float = math.inf
) -> list[float]:
    """The quickest round on each input, after one call that compiles and fills caches.

    No input is begun once `seconds` are spent, so the list may cover only the first few.
    """
    work(inputs[0])
    deadline, quickest = time.process_time() + seconds, {}
    for position, item in list(enumerate(inputs)) * rounds:
        started = time.process_time()
        work(item)
        spent = 1000 * (time.process_time() - started)
        quickest[position] = min(quickest.get(position, math.inf), spent)
        if time.process_time() > deadline:
            break
    return list(quickest.values())


def milliseconds(work: Callable[[Any], object], inputs: Sequence[Any], rounds: int) -> float:
    return fmean(each_milliseconds(work, inputs, rounds))


def decode_floor(content: bytes) -> Image.Image:
    """Pillow's decode at half size, which only JPEG offers; any other format is decoded whole."""
    image = Image.open(io.BytesIO(content))
    image.draft("RGB", (image.width // 2, image.height // 2))
    image.load()
    return image


def spread_over(paths: Sequence[Path], count: int) -> list[Path]:
    """At most `count` of the sorted paths, evenly spaced so that every species has its share."""
    count = min(count, len(paths))
    return [paths[index * len(paths) // count] for index in range(count)]
