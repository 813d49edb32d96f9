"""Masks of single leaves: overlap with the truth, refusals, counts, and whether wrong masks are caught.

python -m benchmarks.segmentation DATA [--scenes 1000] [--every 1]
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.protocol import LEAF_SETS, load_set
from composites.leaf_scenes import leaf_scene
from leafcore.arrays import Array
from leafcore.errors import ImageError
from leafcore.extraction import find_mask
from leafcore.images.decoding import ImageInput, decode_mask
from leafcore.recipes import load_recipe
from leafcore.segmentation.quality import Quality, assess

type Case = tuple[ImageInput, ImageInput]


def published_masks(data: Path, every: int = 1) -> list[Case]:
    """The UCI photographs, whose masks leave out the petiole."""
    photographs = {path.stem: path for path in data.glob("uci/*/*")}
    return [(photographs[path.stem], path) for path in sorted(data.glob("uci-masks/*.png"))[::every]]


def drawn_scenes(count: int) -> Iterator[Case]:
    """Like those that the network learnt from, but other ones. Some are far harder than photographs."""
    for example in (leaf_scene(seed, 112) for seed in range(count)):
        if 0 < (truth := example.plant > 127).mean() < 0.5:
            yield example.rgb, np.pad(truth[1:-1, 1:-1], 1)


def judged(cases: Iterable[Case], recipe: str = "leaf") -> tuple[Array, list[Quality]]:
    """Intersection over union, and the quality. A refusal has 0 for both."""
    overlaps, qualities = [], []
    for image, mask in cases:
        try:
            picture, found = find_mask(image, load_recipe(recipe))
            truth = decode_mask(mask, picture)
            overlaps.append(np.count_nonzero(found.mask & truth) / np.count_nonzero(found.mask | truth))
            qualities.append(assess(picture, found))
        except ImageError:
            overlaps.append(0)
            qualities.append(Quality(("refused",), 0))
    return np.array(overlaps), qualities


def warned(qualities: list[Quality]) -> Array:
    """Only `doubtful_mask` and a refusal count, since the other flags are about the picture."""
    return np.array([not {"doubtful_mask", "refused"}.isdisjoint(quality.flags) for quality in qualities])


def summary(overlaps: Array, qualities: list[Quality]) -> str:
    scores, wrong, doubted = (
        np.array([quality.score for quality in qualities]),
        overlaps < 0.8,
        warned(qualities),
    )
    flagged = np.array([bool(quality.flags) for quality in qualities])
    caught = doubted | (scores <= np.quantile(scores, 0.1))
    return (
        f"{len(overlaps)} masks, mean IoU {overlaps.mean():.3f}, lowest {overlaps.min():.3f}; "
        f"{(caught & wrong).sum()} of the {wrong.sum()} under 0.8 are doubted or in the worst tenth, "
        f"and {((caught | flagged) & wrong).sum()} counting any flag; "
        f"{(doubted & (overlaps > 0.9)).sum()} of the {(overlaps > 0.9).sum()} over 0.9 are doubted"
    )


def counts(paths: list[Path], recipe: str = "leaf") -> str:
    refused = divided = doubted = 0
    for path in paths:
        try:
            picture, found = find_mask(path, load_recipe(recipe))
            divided += found.count > 1
            doubted += "doubtful_mask" in assess(picture, found).flags
        except ImageError:
            refused += 1
    return f"{len(paths)} images, {refused} refused, {divided} divided, {doubted} doubted"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--scenes", type=int, default=1000)
    parser.add_argument("--every", type=int, default=1, help="take only every so many of the real images")
    options = parser.parse_args()
    print("uci-masks:", summary(*judged(published_masks(options.data, options.every))))
    print("drawn scenes:", summary(*judged(drawn_scenes(options.scenes))))
    for name in (*LEAF_SETS, "leafsnap"):
        print(f"{name}:", counts(load_set(options.data / name)[0][:: options.every]), flush=True)


if __name__ == "__main__":
    main()
