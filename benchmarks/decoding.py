"""Time and memory to decode images.

python -m benchmarks.decoding DATA FOLDER

DATA holds the research collections. Large sheets are drawn in FOLDER once, which takes 1 GB of disk.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import decode_floor, milliseconds
from leafcore.images.decoding import decode

# Name: width, height, type of a sample.
SHEETS = {
    "48-bit.tif": (6600, 10200, np.uint16),
    "1200-ppi.jpg": (13200, 20400, np.uint8),
    "1200-ppi.tif": (13200, 20400, np.uint8),
}


def draw(path: Path) -> None:
    width, height, sample = SHEETS[path.name]
    white = np.iinfo(sample).max
    sheet = np.full((height, width, 3), white * 9 // 10, sample)
    cv2.ellipse(
        sheet, (width // 2, height // 2), (width // 4, height // 3), 20, 0, 360, (0, white // 3, 0), -1
    )
    # The 48-bit sheet is uncompressed, so that the file in memory is as large as it can be.
    cv2.imwrite(str(path), sheet, [cv2.IMWRITE_TIFF_COMPRESSION, 1] if sample is np.uint16 else [])


def measure(path: Path) -> str:
    content = path.read_bytes()
    seconds = milliseconds(lambda content: decode(content, 1024), [content], rounds=1) / 1000
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6
    return f"{path.name}: file {len(content) // 10**6} MB, {seconds:.1f} CPU s, peak {peak} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    files = [path.read_bytes() for path in sorted(options.data.glob("flavia-colour/*/*"))]
    floor = milliseconds(decode_floor, files, rounds=9)
    ours = milliseconds(lambda content: decode(content, 512), files, rounds=9)
    print(f"Flavia at 512 px: Pillow's draft alone {floor:.1f} CPU ms, decode {ours:.1f} CPU ms")
    # A fresh process for each step, so that each peak is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for path in (options.folder / name for name in SHEETS):
            if not path.exists():
                pool.submit(draw, path).result()
            print(pool.submit(measure, path).result())


if __name__ == "__main__":
    main()
