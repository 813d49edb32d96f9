"""CPU time beside other libraries, on one thread, from the same pixels.

python3 -m venv .tools/peers && .tools/peers/bin/pip install -r benchmarks/requirements.txt
python -m benchmarks.peers DATA --python .tools/peers/bin/python

Images come from DATA/flavia-colour, and the rows to select and train on from DATA/swedish.
"""

import argparse
import io
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.baseline import dinov2_features
from benchmarks.protocol import load_set, recipe_features
from benchmarks.stages import measurable, read_images, stage_milliseconds, whole_milliseconds
from benchmarks.timing import decode_floor, each_milliseconds, milliseconds, spread_over
from benchmarks.training import compare_with_grid_search
from leafcore.arrays import Array
from leafcore.extraction import extract, find_mask
from leafcore.recipes import load_recipe
from leafcore.selection import SELECTORS
from leafcore.specimen import Specimen
from leafflow_tasks.cluster.worker import use_one_thread
from leafflow_tasks.reproduction import find_publication

# The descriptors that some peer computes too, by the recipe that gives them their pixels.
_SHARED = {
    "leaf": ("blade_colour", "blade_patterns", "relief", "venation"),
    "diruberto2014": ("glcm", "grey_moments", "hu_moments", "shape_ratios"),
    "sandalwood": ("colour_moments", "polar_fourier", "veins"),
    "ariyapadath2021": ("lbp", "gist", "phog", "hog"),
}
_KEEP = 1000
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Case:
    """`ours` are milliseconds for each of the peers' `inputs`. `share` is of the recipe's time."""

    name: str
    inputs: list[dict[str, Any]]
    ours: list[float]
    share: float | None = None


def whole_case(files: list[bytes], rounds: int) -> Case:
    recipe = load_recipe("leaf")
    inputs = [{"content": np.frombuffer(file, np.uint8), "size": recipe.size} for file in files]
    return Case("leaf", inputs, each_milliseconds(lambda file: list(extract([file], recipe)), files, rounds))


def descriptor_cases(files: list[bytes], rounds: int) -> Iterator[Case]:
    """A paper's descriptor pays for all that it needs, though in a recipe several share grey and outline."""
    for name, keys in _SHARED.items():
        recipe = load_recipe(name)
        descriptors = {
            "hog": find_publication("ariyapadath2021").recipe().descriptors["hog"],
            **recipe.descriptors,
        }
        located = (find_mask(file, recipe) for file in measurable(files, recipe))
        specimens = [recipe.preparation.prepare(picture, found.mask) for picture, found in located]
        stages = stage_milliseconds(files, recipe, rounds)
        inputs = [_pixels(specimen, pyramid=name == "leaf") for specimen in specimens]
        for key in keys:
            describe = descriptors[key].describe
            fresh = _with_pyramid_only if name == "leaf" else replace
            ours = each_milliseconds(lambda it, d=describe, f=fresh: d(f(it)), specimens, rounds)
            yield Case(key, inputs, ours, stages[key] / sum(stages.values()) if key in stages else None)


def selector_cases(features: Array, labels: Array) -> Iterator[Case]:
    codes = np.unique(labels, return_inverse=True)[1]
    for name in ("relieff", "mrmr"):
        selector = resolve_name(SELECTORS[name])(keep=_KEEP)
        ours = each_milliseconds(lambda rows, s=selector: s.fit(rows, codes), [features], 1)
        yield Case(name, [{"features": features, "labels": codes, "keep": _KEEP}], ours)


def time_peers(cases: Sequence[Case], python: str, rounds: int) -> dict[str, dict[str, list[float]]]:
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            Path(folder, case.name).mkdir()
            for position, arrays in enumerate(case.inputs):
                np.savez(Path(folder, case.name, f"{position:04}"), **arrays)
        command = [python, "-m", "benchmarks.peer_work", folder, str(rounds)]
        subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | _ONE_THREAD, check=True)
        times: dict[str, dict[str, list[float]]] = json.loads(Path(folder, "times.json").read_text())
        return times


def dinov2_milliseconds(files: list[bytes], rounds: int) -> float:
    """Per image: the floor's decode, the model's own preprocessing, and the model in float32."""

    def describe(batch: list[bytes]) -> Array:
        decoded = [io.BytesIO() for _ in batch]
        for file, stream in zip(batch, decoded, strict=True):
            decode_floor(file).save(stream, "PPM")
        return dinov2_features(decoded)

    describe(files[:1])
    use_one_thread()
    return milliseconds(describe, [files], rounds) / len(files)


def _with_pyramid_only(specimen: Specimen) -> Specimen:
    """The peers get the leaf recipe's pyramid ready made, so we do too, but not the samples taken from it."""
    vars(specimen.surface).pop("samples", None)
    return specimen


def _pixels(specimen: Specimen, pyramid: bool) -> dict[str, Array]:
    levels = specimen.surface.levels if pyramid else ()
    arrays = {f"level{index}": light for index, (light, _) in enumerate(levels)}
    return {"rgb": specimen.rgb, "grey": specimen.grey, "mask": specimen.mask, **arrays}


def _print_row(work: str, share: float | None, ours: float, peer: str, theirs: float) -> None:
    part = "" if share is None else f"{share:.0%}"
    print(f"{work:16}{part:>6}{ours:11,.2f}  {peer:30}{theirs:11,.2f}{theirs / ours:9,.1f}×", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--python", required=True, help="the interpreter that has the peers")
    parser.add_argument("--images", type=int, default=14, help="how many to describe (default: 14)")
    parser.add_argument(
        "--rows", type=int, default=450, help="how many to select and train on (default: 450)"
    )
    parser.add_argument("--rounds", type=int, default=3, help="the quickest counts (default: 3)")
    parser.add_argument("--no-baseline", action="store_true", help="leave out DINOv2, which needs PyTorch")
    options = parser.parse_args()
    rounds, leaf = options.rounds, load_recipe("leaf")
    files = measurable(read_images(options.data / "flavia-colour", options.images), leaf)
    paths = spread_over(load_set(options.data / "swedish")[0], options.rows)
    labels = np.array([path.parent.name for path in paths])
    cases = [
        whole_case(files, rounds),
        *descriptor_cases(files, rounds),
        *selector_cases(recipe_features(None, "ariyapadath2021", "swedish", paths), labels),
    ]
    theirs = time_peers(cases, os.path.abspath(options.python), rounds)

    print(f"{len(files)} images, {len(paths)} rows. CPU milliseconds; the fastest peer comes first.")
    print(f"{'':16}{'share':>6}{'ours':>11}  {'peer':30}{'theirs':>11}{'ratio':>10}")
    for case in cases:
        # A slow peer stops after the first few inputs, and is compared on those.
        pairs = {peer: (fmean(case.ours[: len(ms)]), fmean(ms)) for peer, ms in theirs[case.name].items()}
        for peer, (ours, peers) in sorted(pairs.items(), key=lambda item: item[1][1] / item[1][0]):
            _print_row(case.name, case.share, ours, peer, peers)
    if not options.no_baseline:
        ours = whole_milliseconds(files[:8], leaf, rounds)
        _print_row("leaf", None, ours, "DINOv2-small, float32", dinov2_milliseconds(files[:8], rounds))
    ours, plain = compare_with_grid_search(recipe_features(None, "leaf", "swedish", paths), labels)
    _print_row("training", None, 1000 * ours, "scikit-learn, GridSearchCV", 1000 * plain)


if __name__ == "__main__":
    main()
