"""Time and memory to join a large Darwin Core Archive to its images, and to store the labels.

    python -m benchmarks.archive FOLDER [--records 1000000] [--images 1000000]

The archive is made in FOLDER once. Like a Symbiota export it has 100 columns, a third of them filled,
and an image and a determination for every record.
"""

import argparse
import csv
import io
import random
import resource
import time
from collections.abc import Callable
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar
from uuid import UUID
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa

from benchmarks.names import name, word
from leafflow_tasks.labels.store import LabelSummary, label_collection
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.schemas import LISTING
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed

Result = TypeVar("Result")


def occurrence(number: int) -> dict[str, str]:
    filled = {
        "institutionCode": "NY",
        "catalogNumber": f"NY-{number:08}",
        "occurrenceID": f"urn:uuid:{UUID(int=random.getrandbits(128))}",
        "scientificName": name(number),
        "scientificNameAuthorship": "(L.) Pers.",
        "genus": name(number).split()[0],
        "specificEpithet": name(number).split()[1],
        "taxonRank": "Species",
        "family": f"{name(number)[:4]}aceae",
        "recordedBy": f"A. {word(number % 5000).title()}",
        "recordNumber": str(number // 5000),
        "locality": f"{number % 97} km north of {word(number).title()}, by the road, on a dry slope",
        "references": f"https://example.org/collections/individual/index.php?occid={number}",
    }
    notes = {f"note{i}": str(random.getrandbits(28)) if i % 4 == 0 else "" for i in range(86)}
    return filled | notes


def multimedia(number: int) -> dict[str, str]:
    link = f"https://example.org/images/NY/{number // 1000:05}/NY-{number:08}"
    links = {
        "identifier": f"{link}_lg.jpg",
        "accessURI": f"{link}_lg.jpg",
        "goodQualityAccessURI": f"{link}.jpg",
    }
    return links | {"rights": "http://creativecommons.org/licenses/by/4.0/", "format": "image/jpeg"}


def identification(number: int) -> dict[str, str]:
    year = str(1900 + number % 120)
    return {"scientificName": name(number), "identificationIsCurrent": "1", "dateIdentified": year}


def write_archive(path: Path, records: int) -> None:
    tables: dict[str, Callable[[int], dict[str, str]]] = {
        "Occurrence": occurrence,
        "Multimedia": multimedia,
        "Identification": identification,
    }
    sections = []
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for kind, make in tables.items():
            tag, key = ("extension", "coreid") if sections else ("core", "id")
            fields = "".join(f'<field index="{i}" term="{term}"/>' for i, term in enumerate(make(0), 1))
            files = f"<files><location>{kind}.csv</location></files>"
            sections.append(f'<{tag} rowType="{kind}">{files}<{key} index="0"/>{fields}</{tag}>')
            with io.TextIOWrapper(
                archive.open(f"{kind}.csv", "w", force_zip64=True), "utf-8", newline=""
            ) as text:
                csv.writer(text).writerows([number, *make(number).values()] for number in range(records))
        archive.writestr("meta.xml", f"<archive>{''.join(sections)}</archive>")


def measured[Result](work: Callable[[], Result], stage: str) -> Result:
    started, cpu_started = time.perf_counter(), time.process_time()
    result = work()
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"{stage:<16}{seconds:7.1f} s{cpu_seconds:7.1f} s of CPU   peak so far {peak:,.0f} MB", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--images", type=int, default=1_000_000)
    options = parser.parse_args()
    path = options.folder / f"archive-{options.records}.zip"
    if not path.exists():
        options.folder.mkdir(parents=True, exist_ok=True)
        write_archive(path.with_suffix(".part"), options.records)
        path.with_suffix(".part").rename(path)
    images = (f"{number // 1000:05}/NY-{number:08}_lg.jpg" for number in range(options.images))
    parts = (pa.table({"path": some}) for some in batched(images, 50_000, strict=False))
    listed = Spool(LISTING, (completed(part, LISTING) for part in parts))
    with TemporaryDirectory(dir=options.folder) as root:
        workspace, collection = Workspace.create(root), Collection("scans", root, {}, [str(path.resolve())])

        def label() -> LabelSummary:
            with lean_snapshot(workspace) as current:
                return label_collection(workspace, current, collection, listed)[1]

        first, again = (measured(label, stage) for stage in ("join and store", "again"))
    print(f"{first.changed:,} labels stored, then {again.changed:,}; {first.missing_images:,} missing links")


if __name__ == "__main__":
    main()
