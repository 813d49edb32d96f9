"""Packs a small workspace that a release has made, with its sources and the answers that it gave.

    python -m tests.released.make_workspace PATH/TO/RELEASED/leafflow tests/released/format-N.tar.xz

It needs an S3 server. The sources lie in a bucket so that they have the same address everywhere.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import s3fs

from leafcore.images.drawn_sheets import draw_sheet
from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, C, grow, leaf, put

BUCKET = "leafflow-released"
QUESTIONS = {"leaf": "new/leaves", "sandalwood": "new/leaves", "sheet": "new/sheets"}
CORRECTED = f"s3://{BUCKET}/leaves/{A}/misfiled.jpg"


def sheet(species, seed):
    return cv2.imencode(".jpg", draw_sheet(species, seed)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 60])[
        1
    ].tobytes()


def draw_sources(folder):
    grow(folder / "leaves", seeds=range(8))
    put(folder / f"leaves/{A}/misfiled.jpg", leaf(B, 20))
    put(folder / f"leaves/{C}/empty.jpg", b"")
    records = []
    for number, species in enumerate([A, C] * 5):
        put(folder / f"sheets/ABC{number:04}.jpg", sheet(species, number))
        keys = {"catalogNumber": f"ABC{number:04}", "occurrenceID": f"urn:specimen:{number}"}
        records.append(keys | {"scientificName": f"{species} L.", "country": "Côte d'Ivoire"})
    write_csv(folder / "sheets.csv", records)
    for number, species in enumerate((A, B, C)):
        put(folder / f"new/leaves/{number}.jpg", leaf(species, 50))
    put(folder / "new/sheets/0.jpg", sheet(C, 50))


def upload(sources):
    files = s3fs.S3FileSystem(skip_instance_cache=True)
    files.makedirs(BUCKET, exist_ok=True)
    for path in filter(Path.is_file, sources.rglob("*")):
        files.pipe_file(f"{BUCKET}/{path.relative_to(sources)}", path.read_bytes())


def main(program, archive):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def leafflow(*words):
            command = [program, *words, "--workspace", "workspace", "--json"]
            return json.loads(subprocess.check_output(command, cwd=folder))

        draw_sources(folder / "sources")
        upload(folder / "sources")
        leafflow("ingest", f"s3://{BUCKET}/leaves")
        write_csv(folder / "review.csv", [{"source": CORRECTED, "corrected_species": B}])
        leafflow("review", "--apply", "review.csv")
        leafflow("train", "--classifier", "svm")
        leafflow("train", "--recipe", "sandalwood")
        leafflow("run", f"s3://{BUCKET}/sheets", "--labels", f"s3://{BUCKET}/sheets.csv", "--recipe", "sheet")
        for classifier in ("lda", "ann", "knn", "rf"):
            leafflow("train", "--recipe", "sandalwood", "--name", classifier, "--classifier", classifier)
        (folder / "expected").mkdir()
        for model, images in QUESTIONS.items():
            leafflow(
                "identify", f"s3://{BUCKET}/{images}", "--model", model, "--output", f"expected/{model}.json"
            )
        leafflow("export", "catalogue", "expected/catalogue.json")
        leafflow("export", "identifications", "expected/identifications.json")
        leafflow("export", "features", "expected/features.parquet", "--recipe", "leaf")
        (folder / "review.csv").unlink()
        for unneeded in ("reports", "scratch"):
            shutil.rmtree(folder / "workspace" / unneeded, ignore_errors=True)
        shutil.make_archive(archive.removesuffix(".tar.xz"), "xztar", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
