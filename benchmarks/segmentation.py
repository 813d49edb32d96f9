"""Overlap of our masks with the published masks of the UCI photographs, which leave out the petiole.

python -m benchmarks.segmentation DATA
"""

import argparse
from pathlib import Path

import numpy as np

from leafcore.arrays import Array
from leafcore.extraction import find_mask
from leafcore.images.decoding import decode_mask
from leafcore.recipes import load_recipe


def overlaps(data: Path, every: int = 1) -> Array:
    """Intersection over union for each published mask."""
    recipe, photographs = load_recipe("leaf"), {path.stem: path for path in data.glob("uci/*/*")}
    scores = []
    for path in sorted(data.glob("uci-masks/*.png"))[::every]:
        picture, found = find_mask(photographs[path.stem], recipe)
        published = decode_mask(path, picture)
        scores.append(np.count_nonzero(found.mask & published) / np.count_nonzero(found.mask | published))
    return np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    scores = overlaps(parser.parse_args().data)
    print(f"{len(scores)} masks: mean IoU {scores.mean():.3f}, lowest {scores.min():.3f}")


if __name__ == "__main__":
    main()
