"""Sheet segmentation: overlap with published masks, refusals, and CPU time against a reduced decode.

python -m benchmarks.sheets DATA
"""

import argparse
import io
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.segmentation import counts, judged, summary
from leafcore.extraction import find_mask
from leafcore.images.files import halving_factor
from leafcore.recipes import load_recipe


def reduced_decode(content: bytes, size: int) -> None:
    """Pillow's `draft` at the smallest scale that still covers the working size."""
    with Image.open(io.BytesIO(content)) as image:
        factor = halving_factor(image.size, size)
        image.draft("RGB", (image.width // factor, image.height // factor))
        image.load()


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds masked-sheets/{images,masks} and large-sheets")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    recipe = load_recipe("sheet")

    masked = arguments.data / "masked-sheets"
    images = sorted((masked / "images").iterdir())
    cases = [(image, masked / f"masks/{image.stem}.png") for image in images]
    print("masked-sheets:", summary(*judged(cases, "sheet")))
    for pattern in (
        "viola-sheets/*/*",
        "other-sheets/*",
        "rulers/*.jpg",
        "hard-cases/sheets/*",
        "barcodes/*",
    ):
        print(f"{pattern}:", counts(sorted(arguments.data.glob(pattern)), "sheet"))

    print("| File | Reduced decode, ms | Bytes to mask, ms | Ratio |\n|---|---|---|---|")
    for path in sorted((arguments.data / "large-sheets").glob("*.jpg")):
        content = path.read_bytes()
        calls = partial(reduced_decode, content, recipe.size), partial(find_mask, content, recipe)
        times = [[cpu_seconds(call) for call in calls] for _ in range(arguments.repeats)]
        floor, ours = 1000 * np.median(times, axis=0)
        print(f"| {path.name} | {floor:.0f} | {ours:.0f} | {ours / floor:.2f} |")


if __name__ == "__main__":
    main()
