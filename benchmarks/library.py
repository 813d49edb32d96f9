"""CPU time and rate of `LeafFeatures`, with thread pools as a user has them and with several jobs.

python -m benchmarks.library FOLDER [--images N]
"""

import argparse
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from leafcore import LeafFeatures


def timed(features: LeafFeatures, images: list[Path]) -> tuple[float, float]:
    """Milliseconds an image, on the clock and of this process's CPU."""
    started = np.array([time.perf_counter(), time.process_time()])
    features.transform(images)
    return tuple(([time.perf_counter(), time.process_time()] - started) * 1000 / len(images))


def held_to_one(images: list[Path]) -> tuple[float, float]:
    usual = cv2.getNumThreads()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        times = timed(LeafFeatures(), images)
    cv2.setNumThreads(usual)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=320)
    options = parser.parse_args()
    images = list(islice(cycle(sorted(options.folder.glob("*/*"))), options.images))
    # In turn, so that all meet the same load. The first round starts the processes.
    rounds = [
        (timed(LeafFeatures(), images), held_to_one(images), timed(LeafFeatures(n_jobs=2), images))
        for _ in range(6)
    ]
    (alone, alone_cpu), (_, held_cpu), (shared, _) = np.median(rounds[1:], axis=0)
    print(f"CPU ms an image: {alone_cpu:.1f}, and {held_cpu:.1f} with thread pools held to one by the caller")
    print(f"n_jobs=2: {alone / shared:.2f} times the rate, once its processes have started")


if __name__ == "__main__":
    main()
