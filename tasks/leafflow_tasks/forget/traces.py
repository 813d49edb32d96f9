"""Which images a user means, and where the workspace has known them."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError, ModelError
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.answers import identifications_table
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.features import content_key
from leafflow_tasks.store.forgotten import forgotten_hashes
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace

_EVER = """(SELECT source, sha256, sequence FROM catalogue_rows WHERE sha256 NOT NULL
            UNION ALL SELECT source, sha256, epoch_us(identified_at) FROM answers WHERE sha256 NOT NULL)"""


@dataclass(frozen=True)
class Traces:
    """`sources` and `places` are wherever the images have lain. A place is a `collection` and a `path`.

    It is `vacant` unless another image has lain there since.
    """

    hashes: list[str]
    sources: list[str]
    places: pa.Table


def hash_meant(image: str) -> str | None:
    """A SHA-256 as it is given, or that of a file. None if there is no such file."""
    if re.fullmatch(r"[0-9a-fA-F]{64}", image):
        return image.lower()
    file = locate(image)
    return content_key(file.read(), None)[0] if file.entry() else None


def find_traces(workspace: Workspace, images: list[str]) -> Traces:
    """A path means the file that lies there or, if that is none that we know, the last one that did."""
    named = {"source": [locate(image).uri for image in images], "sha256": list(map(hash_meant, images))}
    given = pa.table({name: pa.array(values, pa.string()) for name, values in named.items()})
    answers = identifications_table(workspace).read(["source", "sha256", "identified_at"])
    with snapshot(workspace) as current:
        known = current.query(
            f"SELECT sha256 FROM given SEMI JOIN {_EVER} USING (sha256)", given=given, answers=answers
        )
        last_there = current.query(
            f"""FROM (SELECT source, arg_max(sha256, sequence) AS sha256
                      FROM {_EVER} SEMI JOIN given USING (source) GROUP BY source) last
                -- One that has moved on is no longer meant by its old path.
                WHERE sha256 NOT IN (SELECT sha256 FROM catalogue WHERE sha256 NOT NULL)
                   OR EXISTS (FROM catalogue WHERE source = last.source AND sha256 = last.sha256)""",
            given=given,
            answers=answers,
        )
        stored = set(known["sha256"].to_pylist()) | forgotten_hashes(workspace)
        by_source = {row["source"]: row["sha256"] for row in last_there.to_pylist()}
        hashes = set()
        for image, row in zip(images, given.to_pylist(), strict=True):
            if not (meant := row["sha256"] if row["sha256"] in stored else by_source.get(row["source"])):
                raise InputError(f"{image}: no such image in the workspace; nothing was erased")
            hashes.add(meant)
        erased = pa.table({"sha256": sorted(hashes)})
        sources = current.query(
            f"SELECT DISTINCT source FROM {_EVER} SEMI JOIN erased USING (sha256)",
            erased=erased,
            answers=answers,
        )
        places = current.query(
            """SELECT collection, path,
                      arg_max(sha256, sequence) IN (FROM erased) AS vacant
               FROM catalogue_rows WHERE collection NOT NULL
               GROUP BY collection, path HAVING bool_or(sha256 IN (FROM erased))""",
            erased=erased,
        )
    return Traces(sorted(hashes), sources["source"].to_pylist(), places)


def models_that_learnt(workspace: Workspace, hashes: list[str]) -> list[str]:
    """The versions that were trained on any of them, or are too damaged to tell."""
    registry, found = Registry(workspace), []
    for version in (version for name in registry.names() for version in registry.versions(name)):
        try:
            if pc.any(pc.is_in(version.manifest(["sha256"])["sha256"], pa.array(hashes))).as_py():
                found.append(str(version))
        except ModelError:
            found.append(str(version))
    return found
