"""CPU time of every stage of a recipe, beside the decode floor.

python -m benchmarks.stages DATA/flavia-colour [RECIPE]...
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import decode_floor, milliseconds, spread_over
from leafcore.errors import ImageError
from leafcore.extraction import extract
from leafcore.images.copies import signature
from leafcore.images.decoding import SUFFIXES, decode
from leafcore.parts import BatchedDescriptor
from leafcore.recipes import Recipe, load_recipe
from leafcore.segmentation.quality import assess
from leafflow_tasks.cluster.worker import use_one_thread

RECIPES = "leaf", "diruberto2014", "ariyapadath2021", "sandalwood"


def read_images(folder: Path, count: int) -> list[bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise SystemExit(f"{folder} holds no images")
    return [path.read_bytes() for path in spread_over(paths, count)]


def measurable(files: list[bytes], recipe: Recipe) -> list[bytes]:
    """The files that the recipe can describe. This also loads all that it needs, on one thread."""
    results = list(extract(files, recipe))
    use_one_thread()
    good = [file for file, result in zip(files, results, strict=True) if not isinstance(result, ImageError)]
    if not good:
        raise SystemExit(f"{recipe.name} fails on every image: {results[0]}")
    return good


def whole_milliseconds(files: list[bytes], recipe: Recipe, rounds: int) -> float:
    """Per image, from bytes to features, by the function that the flows call."""
    # Image by image like the floor, whose quickest rounds would otherwise dodge more noise than ours.
    step = 16 if any(isinstance(part, BatchedDescriptor) for part in recipe.descriptors.values()) else 1
    batches = [files[start : start + step] for start in range(0, len(files), step)]
    return (
        milliseconds(lambda batch: list(extract(batch, recipe)), batches, rounds) * len(batches) / len(files)
    )


def stage_milliseconds(files: list[bytes], recipe: Recipe, rounds: int) -> dict[str, float]:
    """Work that descriptors share, such as the outline, counts for the first one that needs it."""
    times = []
    for content in files * rounds:
        marks = {"": time.process_time()}
        for name in _stages(content, recipe):
            marks[name] = time.process_time()
        times.append(np.diff(list(marks.values())))
    quickest = np.reshape(times, (rounds, len(files), -1)).min(axis=0)
    return dict(zip(list(marks)[1:], 1000 * quickest.mean(axis=0), strict=True))


def _stages(content: bytes, recipe: Recipe) -> Iterator[str]:
    """Does one stage at a time, and names it when it is done."""
    picture = decode(content, recipe.size)
    yield f"decode to {recipe.size} px"
    found = recipe.segmenter.segment(picture)
    yield "segment"
    specimen = recipe.preparation.prepare(picture, found.mask)
    yield "prepare"
    for key, descriptor in recipe.descriptors.items():
        descriptor.describe(specimen)
        yield key
    assess(picture, found)
    yield "quality flags"
    signature(picture, found.labels == 1)
    yield "near-duplicate signature"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="images, at any depth")
    parser.add_argument("recipes", nargs="*", default=RECIPES, help="names or TOML files")
    parser.add_argument("--images", type=int, default=35, help="how many to take (default: 35)")
    parser.add_argument("--rounds", type=int, default=5, help="the quickest counts (default: 5)")
    options = parser.parse_args()
    for recipe in map(load_recipe, options.recipes):
        files = measurable(read_images(options.folder, options.images), recipe)
        floor = milliseconds(decode_floor, files, options.rounds)
        whole = whole_milliseconds(files, recipe, options.rounds)
        stages = stage_milliseconds(files, recipe, options.rounds)
        print(f"\n{f'{recipe.name}, {len(files)} images':<32}{'CPU ms':>8}{'× floor':>9}{'share':>7}")
        print(f"{'decode floor':<32}{floor:8.2f}{1:9.2f}")
        for name, spent in stages.items():
            print(f"  {name:<30}{spent:8.2f}{spent / floor:9.2f}{spent / sum(stages.values()):7.0%}")
        print(f"{'bytes to features':<32}{whole:8.2f}{whole / floor:9.2f}")


if __name__ == "__main__":
    main()
