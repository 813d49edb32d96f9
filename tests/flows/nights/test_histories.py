"""Whatever happened on earlier nights, a workspace ends as a new one would that is given the same inputs."""

import shutil
from pathlib import Path
from random import Random

import pyarrow.compute as pc
import pytest

from leafflow_tasks.store.catalogue import labels_table
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, C, grow, leaf, put

WORKSPACE = "leafflow-workspace"
SPECIES = A, B, C
PLACES = A, B, C, f"{B}/healthy", "incoming/2027-01-05", "box 7"
NAMES = "IMG_0001", "IMG_0002", "7_a", "7_b"
STEPS = (
    *("add", "add", "move", "rename", "swap", "copy", "hide", "restore", "move_the_source"),
    *("relabel", "relabel", "contradict", "delete_a_row", "correct", "roll_back", "ingest"),
)


class History:
    """Four leaves of two species stay where they are, so that there is always a model to train."""

    def __init__(self, leafflow, seed):
        self.leafflow, self.random = leafflow, Random(seed)
        self.source, self.table, self.hidden, self.drawn = Path("leaves"), {}, [], 100
        grow(self.source, (A, B), range(4))
        put(self.source / "undetermined.jpg", leaf(A, 99))
        for step in (*["add"] * 6, "relabel", "relabel", "ingest"):
            getattr(self, step)()

    def any_file(self):
        files = self.source.glob("*/**/*.jpg")
        return self.random.choice(sorted(file for file in files if not file.stem.isdigit()))

    def any_path(self, folder=None, name=None):
        folder = folder or self.source / self.random.choice(PLACES)
        folder.mkdir(parents=True, exist_ok=True)
        return folder / (name or f"{self.random.choice(NAMES)}.jpg")

    def add(self):
        self.drawn += 1
        put(self.any_path(), leaf(self.random.choice(SPECIES), self.drawn))

    def move(self):
        (file := self.any_file()).replace(self.any_path(name=file.name))

    def rename(self):
        (file := self.any_file()).replace(self.any_path(folder=file.parent))

    def swap(self):
        one, other = self.any_file(), self.any_file()
        for file, content in ((one, other.read_bytes()), (other, one.read_bytes())):
            put(file, content)

    def copy(self):
        put(self.any_path(name="copy.jpg"), self.any_file().read_bytes())

    def hide(self):
        file = self.any_file()
        self.hidden.append((file.relative_to(self.source), file.read_bytes()))
        file.unlink()

    def restore(self):
        if self.hidden:
            path, content = self.hidden.pop()
            put(self.source / path, content)

    def move_the_source(self):
        self.source = self.source.rename(f"{self.source}-moved")

    def relabel(self, rows=1):
        self.table[str(self.any_file().relative_to(self.source))] = self.random.sample(SPECIES, rows)

    def contradict(self):
        self.relabel(rows=2)

    def delete_a_row(self):
        self.relabel()
        self.ingest()
        self.table.popitem()

    def correct(self):
        self.leafflow("ingest", self.source).succeeded()
        self.leafflow.correct({self.any_file(): self.random.choice([*SPECIES, "indet.", "undo"])}).succeeded()

    def roll_back(self):
        self.leafflow("models", "rollback")  # It is refused while there is no earlier version.

    def ingest(self):
        rows = [{"file": "none.jpg", "species": A}]
        rows += [{"file": path, "species": name} for path, names in self.table.items() for name in names]
        self.leafflow.night(self.source, labels=write_csv("labels.csv", rows))

    def outcome(self):
        self.ingest()
        registry = Registry(Workspace.open(WORKSPACE))
        # A held model waits for a person, and a new workspace holds none.
        if registry.latest("quick") != registry.production("quick"):
            self.leafflow("models", "promote", "quick@latest").succeeded()
            self.ingest()
        exported = self.leafflow.exported
        answers = exported("identifications", "--format", "plain", "--undetermined")
        return {
            "catalogue": [row | {"collection": ""} for row in exported("catalogue")],
            "conflicts": [(row["source"], row["kind"]) for row in exported("conflicts")],
            "training set": registry.resolve(None).manifest().select(["sha256", "label", "fold"]).to_pylist(),
            "answers": [
                (row["source"], row["species"], round(float(row["confidence"]), 4)) for row in answers
            ],
        }


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in (1, 2))])
def test_a_history_leaves_no_trace_but_its_corrections(leafflow, seed):
    history = History(leafflow, seed)
    for step in history.random.sample(STEPS, len(STEPS)):
        getattr(history, step)()
    lived = history.outcome()
    corrections = labels_table(Workspace.open(WORKSPACE)).read().filter(pc.field("origin") == "correction")
    shutil.rmtree(WORKSPACE)
    labels_table(Workspace.create(WORKSPACE)).append(corrections)
    assert history.outcome() == lived
