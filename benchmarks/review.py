"""How many wrong labels reach the top of the review list.

    python -m benchmarks.review DATA [--set swedish] [--trials 3] [--classifier NAME]...

Each trial gives 3% of the images another species at random, then runs `leafflow run` and `leafflow review`.
"""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.protocol import load_set

SWAPPED, LISTED = 0.03, 0.05


def leafflow(*words: object) -> Any:
    command = [str(Path(sys.executable).with_name("leafflow")), *map(str, words), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def write_swapped(table: Path, paths: list[Path], labels: list[str], seed: int) -> set[str]:
    """Returns the images whose label is now wrong."""
    random, given = np.random.default_rng(seed), list(labels)
    swapped = random.choice(len(paths), round(SWAPPED * len(paths)), replace=False)
    for row in swapped:
        given[row] = random.choice(sorted(set(labels) - {labels[row]}))
    with table.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("file", "species"), *zip(paths, given, strict=True)])
    return {str(paths[row]) for row in swapped}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="swedish")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--classifier", action="append", default=[])
    options = parser.parse_args()
    source = (options.data / options.set).resolve()
    paths, labels = load_set(source)
    classifiers = [f"--classifier={name}" for name in options.classifier]
    found = total = 0
    with TemporaryDirectory() as scratch:
        table, workspace = Path(scratch, "labels.csv"), f"--workspace={scratch}/workspace"
        for seed in range(options.trials):
            wrong = write_swapped(table, paths, labels.tolist(), seed)
            model = leafflow("run", source, "--labels", table, *classifiers, workspace)["train"]
            listed = leafflow("review", "--limit", int(LISTED * len(paths)), workspace)["specimens"]
            places = [place for place, row in enumerate(listed, 1) if row["source"] in wrong]
            found, total = found + len(places), total + len(wrong)
            print(
                f"seed {seed}, {model['classifier']}: {len(places)} of {len(wrong)} in the first "
                f"{len(listed)}, the last at place {max(places, default=0)}",
                flush=True,
            )
    print(f"{found / total:.1%} of the wrong labels are in the top {LISTED:.0%}")


if __name__ == "__main__":
    main()
