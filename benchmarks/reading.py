"""Barcodes, scale and single leaves on real sheets: how often they are right, and their CPU time.

python -m benchmarks.reading DATA [--only barcodes|scale|leaves]
"""

import argparse
import csv
import os
from pathlib import Path

import cv2
import numpy as np
import zxingcpp

import leafcore
from benchmarks.timing import each_milliseconds, milliseconds
from leafcore.extraction import measure_leaves
from leafcore.images.decoding import decode_detail
from leafcore.sheets.reading import read_sheet
from leafcore.threads import one_thread

FOUND_IOU, DOUBTFUL_IOU = 0.85, 0.5
FIRST_DOUBTFUL = 101


def barcodes(data: Path) -> None:
    """Each file is named for its code. Any other must also be what zxing-cpp reads on the whole frame."""
    files = sorted((data / "barcodes").glob("*.jpg"))
    contents = [file.read_bytes() for file in files]

    def whole_frame(content: bytes) -> list[str]:
        return [code.text for code in zxingcpp.read_barcodes(decode_detail(content).grey)]

    read = list(map(leafcore.read_barcodes, contents))
    right = sum(file.stem in codes for file, codes in zip(files, read, strict=True))
    others = sum(
        len(set(codes) - {file.stem, *whole_frame(content)})
        for file, content, codes in zip(files, contents, read, strict=True)
    )
    print(f"Barcodes: read on {right} of {len(files)} full-size sheets, {others} misread.")
    ways = {
        "decoding in grey": decode_detail,
        "read_barcodes": leafcore.read_barcodes,
        "zxing-cpp on the whole frame": whole_frame,
        "barcodes and scale, as in an ingest": read_sheet,
    }
    for name, way in ways.items():
        print(f"  {name}: {milliseconds(way, contents, rounds=3):.0f} ms")


def scale(data: Path) -> None:
    with open(data / "rulers/scales.csv") as stream:
        rows = list(csv.DictReader(stream))
    contents = [(data / "rulers" / row["file"]).read_bytes() for row in rows]
    truth = np.array([row["pixels_per_mm"] or np.nan for row in rows], float)
    read = np.array(list(map(leafcore.read_scale, contents)), float)
    ruled, spent = np.isfinite(truth), np.array(each_milliseconds(leafcore.read_scale, contents, rounds=3))
    errors = np.abs(read / truth - 1)[ruled & np.isfinite(read)]
    print(
        f"Scale: read on {len(errors)} of {ruled.sum()} sheets with a ruler, with a mean error of "
        f"{errors.mean():.2%} and at most {errors.max():.2%}, in {spent[ruled].mean():.0f} ms.\n"
        f"  Read on {np.isfinite(read[~ruled]).sum()} of {(~ruled).sum()} without, "
        f"in {spent[~ruled].mean():.0f} ms."
    )


def judge_leaves(labels: np.ndarray, truth: np.ndarray) -> tuple[list[float], int]:
    """The relative error of the area of each whole leaf that was found, and how many masks are false."""
    labels = cv2.resize(labels, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    errors, false = [], 0
    for mask in (labels == number for number in range(1, labels.max() + 1)):
        number = np.bincount(truth[mask]).argmax()
        leaf = truth == number
        overlap = (mask & leaf).sum() / (mask | leaf).sum() if number else 0
        if number < FIRST_DOUBTFUL and overlap >= FOUND_IOU:
            errors.append(abs(mask.sum() / leaf.sum() - 1))
        elif number < FIRST_DOUBTFUL or overlap < DOUBTFUL_IOU:
            false += 1
    return errors, false


def leaves(data: Path) -> None:
    files = sorted((data / "attached-leaves/images").iterdir())
    errors, false, whole = [], 0, 0
    for file in files:
        truth = cv2.imread(file.parent.parent / f"masks/{file.stem}.png", cv2.IMREAD_UNCHANGED)
        own, wrong = judge_leaves(leafcore.find_leaves(file, "sheet"), truth)
        count = np.count_nonzero(np.unique(truth[truth < FIRST_DOUBTFUL]))
        print(f"  {file.name}: {len(own)} of {count}, and {wrong} false")
        errors, false, whole = errors + own, false + wrong, whole + count
    print(
        f"Leaves: {len(errors)} of {whole} found ({len(errors) / whole:.0%}), "
        f"{len(errors) / (len(errors) + false):.0%} of those returned true, "
        f"median error of the area {np.median(errors):.1%}."
    )
    for way in (leafcore.find_leaves, measure_leaves):
        spent = milliseconds(lambda file, way=way: way(file, "sheet"), files, rounds=1)
        print(f"  {way.__name__}: {spent / 1000:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (barcodes, scale, leaves)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds barcodes, rulers and attached-leaves")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with one_thread():
        for part in [parts[arguments.only]] if arguments.only else parts.values():
            part(arguments.data)


if __name__ == "__main__":
    main()
