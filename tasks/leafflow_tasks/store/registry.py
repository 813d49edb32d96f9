"""Published models: immutable numbered versions, and the aliases `latest` and `production`.

Every write creates a file that did not exist, so publishers need no lock. A version is claimed by one file
and completed by another; `latest` is the highest complete one. Each move of `production` is a numbered file.
"""

import json
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from leafcore.errors import InputError, ModelError, suggest
from leafcore.model.files import (
    CARD,
    CHECKSUMS,
    Reader,
    checksums_file,
    read_model,
    recipe_of,
    verified_files,
)
from leafcore.model.trained import Model
from leafcore.model.zips import zip_reader
from leafcore.recipes import Recipe
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.storage.spool import PART_ROWS, Spool
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.collections import without_demos
from leafflow_tasks.store.workspace import Workspace

CLAIM = "claim"
MANIFEST = "training.parquet"
BY_HAND = "promoted by hand"
_ROLLBACK = "rollback"
_NO_MODEL = "there is no model yet; run `leafflow train`, or `leafflow run SOURCE`"


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    location: Location

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"

    def card(self) -> dict[str, Any]:
        try:
            card: dict[str, Any] = json.loads(self._reader()(CARD))
        except (FileNotFoundError, ValueError) as error:
            raise ModelError(f"{self.location / CARD} is missing or damaged; restore it") from error
        return card

    def files(self) -> dict[str, bytes]:
        return verified_files(self._reader(), self.location.uri)

    def facts(self) -> dict[str, Any]:
        """The few things on its card that lists show. Do not change them."""
        return _facts(self, self.stamp())

    def recipe(self) -> Recipe:
        return recipe_of(self.card())

    def manifest(self, columns: list[str] | None = None) -> pa.Table:
        """A row per training image, with its out-of-fold prediction."""
        return self._open_manifest().read(columns)

    def spool_manifest(self, columns: list[str]) -> Spool:
        """`manifest` on the disk. It lacks the columns that an earlier format did not have."""
        file = self._open_manifest()
        schema = pa.schema(column for column in file.schema_arrow if column.name in columns)
        return Spool(schema, map(pa.table, file.iter_batches(PART_ROWS, columns=schema.names)))

    def load(self) -> Model:
        return read_model(self._reader(), self.location.uri)

    def load_once(self) -> Model:
        """`load` for a process that is asked again and again. It keeps the last model."""
        return _loaded(self, self.stamp())

    def stamp(self) -> str | None:
        """Tells apart the versions of a workspace that was deleted and made again. None while unfinished."""
        return entry.stamp if (entry := (self.location / CHECKSUMS).entry()) else None

    def _open_manifest(self) -> pq.ParquetFile:
        if (
            content := verified_files(self._reader(), self.location.uri, only=MANIFEST).get(MANIFEST)
        ) is None:
            raise ModelError(f"{self.location} is refused: {MANIFEST} is missing from it; restore it")
        return pq.ParquetFile(pa.BufferReader(content))

    def _reader(self) -> Reader:
        return lambda name: (self.location / name).read()


@dataclass(frozen=True)
class LooseVersion(Version):
    """One that is named by its path, as an exported zip or a folder, and so belongs to no workspace."""

    @classmethod
    def at(cls, uri: str) -> LooseVersion:
        unnamed = cls("", 0, locate(uri))
        if not unnamed.location.exists():
            raise InputError(f"{unnamed.location}: no such file or folder; check the path")
        unnamed.files()
        card = unnamed.card()
        try:
            return cls(str(card["name"]), int(card["version"]), unnamed.location)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{unnamed.location} is refused: its {CARD} names no model") from error

    def stamp(self) -> str | None:
        return entry.stamp if (entry := self.location.entry()) else super().stamp()

    def _reader(self) -> Reader:
        if not self.location.entry():
            return super()._reader()
        return zip_reader(self.location.read(), self.location.uri, beside=CHECKSUMS)


def is_path(reference: str | None) -> bool:
    """Whether it names a LooseVersion, and not a model of the workspace.

    >>> is_path("leaf@2"), is_path("leaf.zip"), is_path("models/leaf/2")
    (False, True, True)
    """
    return bool(re.search(r"[/\\]|\.zip$|^\.+$", reference or "", re.IGNORECASE))


def manifest_file(manifest: pa.Table) -> bytes:
    pq.write_table(manifest, stream := pa.BufferOutputStream(), compression="zstd")
    return bytes(stream.getvalue().to_pybytes())


@lru_cache(maxsize=1)
def _loaded(version: Version, stamp: str | None) -> Model:
    model = version.load()
    return_freed_memory()
    return model


@lru_cache(maxsize=4096)
def _facts(version: Version, stamp: str | None) -> dict[str, Any]:
    """The card of many species is megabytes long."""
    card = version.card()
    return {
        "classifier": card["classifier"],
        "accuracy": card["metrics"]["accuracy"],
        "species": len(card["species"]),
        "images": card["images"],
        "created": card["created"],
        "gate": card["gate"],
        "imported": "imported" in card,
    }


class Registry:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.root = workspace, workspace.root / "models"

    def names(self) -> list[str]:
        return [name for name in sorted(self.root.children()) if self.latest(name)]

    def versions(self, name: str) -> list[Version]:
        return [version for version in self.claimed(name) if (version.location / CHECKSUMS).entry()]

    def claimed(self, name: str) -> list[Version]:
        """Versions in order, finished or not."""
        numbers = sorted(int(child) for child in (self.root / name).children() if child.isdecimal())
        return [self._version(name, number) for number in numbers]

    def latest(self, name: str) -> Version | None:
        complete = (version for version in self.claimed(name)[::-1] if (version.location / CHECKSUMS).entry())
        return next(complete, None)

    def latest_trained(self, name: str) -> Version | None:
        """The latest that was trained in this workspace, or else the latest that was imported."""
        own = (it for it in self.claimed(name)[::-1] if it.stamp() and not it.facts()["imported"])
        return next(own, None) or self.latest(name)

    def production(self, name: str) -> Version | None:
        _, history = self._promotions(name)
        return self._version(name, history[-1]) if history else None

    def summaries(self) -> list[dict[str, Any]]:
        """A line of facts for every version of every model."""
        summaries = []
        for name in self.names():
            versions, production = self.versions(name), self.production(name)
            for version in versions:
                facts, holders = version.facts(), {"latest": versions[-1], "production": production}
                summaries.append(
                    {
                        "model": name,
                        "version": version.number,
                        "aliases": [alias for alias, holder in holders.items() if holder == version],
                        **{
                            key: facts[key]
                            for key in ("classifier", "accuracy", "species", "images", "created")
                        },
                        "uri": version.location.uri,
                    }
                )
        return summaries

    def describe(self, version: Version) -> dict[str, Any]:
        """What `train` and `models show` say of a version."""
        card, promoted = version.card(), self.production(version.name) == version
        return {
            "model": version.name,
            "version": version.number,
            "uri": version.location.uri,
            "promoted": promoted,
            "reason": card["gate"]["reason"]
            if promoted == card["gate"]["promote"]
            else "the alias was moved later",
            "report": self.workspace.model_report(version.name, version.number).uri,
            **{
                key: card[key]
                for key in ("classifier", "images", "species", "candidates", "left_out", "economies")
            },
            **{
                key: value
                for key, value in card["metrics"].items()
                if key not in ("calibration", "precision_curve", "confusions")
            },
        }

    def show(self, version: Version) -> dict[str, Any]:
        """Its whole card as well, once its files have been checked."""
        version.files()
        return version.card() | self.describe(version)

    def resolve(self, reference: str | None, default: str = "production") -> Version:
        """`NAME`, `NAME@ALIAS`, `NAME@VERSION`, or just the alias or version."""
        if is_path(reference):
            raise InputError(
                f"{reference} is no model of this workspace; run `leafflow models import` on it first"
            )
        name, at, wanted = (reference or "").rpartition("@")
        if not at and not re.fullmatch(r"latest|production|v?\d+", wanted):
            name, wanted = wanted, ""
        name, wanted = self.model_name(name), wanted or default
        if wanted in ("production", "latest"):
            version = self.latest(name) if wanted == "latest" else self.production(name)
            if version is None:
                raise ModelError(
                    f"{name} has no production version; run `leafflow models promote {name}@latest`"
                )
            return version
        versions = {str(version.number): version for version in self.versions(name)}
        if (version := versions.get(wanted.removeprefix("v"))) is None:
            raise InputError(
                f"there is no {name}@{wanted}; {suggest(wanted, ['latest', 'production', *versions])}"
            )
        return version

    def resolve_or_open(self, reference: str | None) -> Version:
        """`resolve`, or the zip or folder that `reference` names."""
        return LooseVersion.at(reference) if reference and is_path(reference) else self.resolve(reference)

    def model_name(self, name: str | None) -> str:
        """With no name: the only model, or else `leaf`."""
        if not (names := self.names()):
            raise ModelError(_NO_MODEL)
        names = names if name else without_demos(names)
        if not name and len(names) > 1 and "leaf" not in names:
            raise InputError(f"there are several models; name one of {', '.join(names)}")
        if name and name not in names:
            raise InputError(f"there is no model {name!r}; {suggest(name, names)}")
        return name or ("leaf" if "leaf" in names else names[0])

    def publish(self, name: str, files_for: Callable[[int], Mapping[str, bytes]]) -> Version:
        """Claim the next number, and store the files that `files_for` gives for it."""
        number = max((version.number for version in self.claimed(name)), default=0) + 1
        while not (self._version(name, number).location / CLAIM).create(uuid.uuid4().hex.encode()):
            number += 1
        version, files = self._version(name, number), files_for(number)
        for file, content in files.items():
            (version.location / file).write(content)
        (version.location / CHECKSUMS).write(checksums_file(files))
        return version

    def promote(self, version: Version, reason: str) -> None:
        while not self.promote_after(self.moves(version.name), version, reason):
            pass

    def earlier_production(self, name: str) -> Version | None:
        """The version that `rollback` would restore."""
        _, history = self._promotions(name)
        return self._version(name, history[-2]) if len(history) > 1 else None

    def is_held(self, version: Version) -> bool:
        """Whether it is the latest, the gate held it back, and nobody has moved `production` since."""
        gate = version.facts()["gate"]
        if gate["promote"] or version != self.latest(version.name):
            return False
        return bool(gate["moves"] == self.moves(version.name))

    def moves(self, name: str) -> int:
        """How often `production` has moved."""
        return self._promotions(name)[0]

    def promote_after(self, moves: int, version: Version, reason: str) -> bool:
        """Promote only if `production` has not moved since it was compared with this version."""
        step, history = self._promotions(version.name)
        if history[-1:] == [version.number]:
            return True
        return step == moves and self._record(version.name, step + 1, [*history, version.number], reason)

    def rollback(self, name: str) -> Version:
        """Give `production` back to the version that had it before. Repeating it goes further back."""
        while not (earlier := self.rollback_after(self.moves(name), name)):
            pass
        return earlier

    def rollback_after(self, moves: int, name: str) -> Version | None:
        """None if `production` has moved since."""
        step, history = self._promotions(name)
        if step != moves:
            return None
        if len(history) < 2:
            raise ModelError(f"{name} has no earlier production version; use `leafflow models promote`")
        earlier = self._version(name, history[-2])
        earlier.files()
        return earlier if self._record(name, step + 1, history[:-1], _ROLLBACK) else None

    def withdrawn(self, name: str) -> list[tuple[Version, Version]]:
        """The versions rolled back since the last promotion, each with the one that it gave way to."""
        (step, _), withdrawn = self._promotions(name), []
        while step and self._move(name, step)["reason"] == _ROLLBACK:
            step -= 1
            *_, restored, last = self._move(name, step)["history"]
            withdrawn.append((self._version(name, last), self._version(name, restored)))
        return withdrawn

    def _version(self, name: str, number: int) -> Version:
        return Version(name, number, self.root / f"{name}/{number}")

    def _promotions(self, name: str) -> tuple[int, list[int]]:
        folder = self.root / f"{name}/production"
        steps = [int(file[:-5]) for file in folder.children() if re.fullmatch(r"\d+\.json", file)]
        if not steps:
            return 0, []
        return max(steps), self._move(name, max(steps))["history"]

    def _move(self, name: str, step: int) -> dict[str, Any]:
        move: dict[str, Any] = json.loads((self.root / f"{name}/production/{step:06}.json").read())
        return move

    def _record(self, name: str, step: int, history: list[int], reason: str) -> bool:
        record = {"history": history, "reason": reason, "at": datetime.now(UTC).isoformat(timespec="seconds")}
        return (self.root / f"{name}/production/{step:06}.json").create(json.dumps(record).encode())
