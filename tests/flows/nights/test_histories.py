"""Whatever happened on earlier nights, a workspace ends as a new one would that is given the same inputs."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pyarrow.compute as pc
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from leafflow_tasks.store.catalogue import labels_table
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, C, grow, leaf, put
from tests.support.quick import without_services

SPECIES = st.sampled_from([A, B, C])
PLACES = st.sampled_from([A, B, C, f"{B}/healthy", "incoming/2027-01-05", "box 7"])
NAMES = st.sampled_from(["IMG_0001", "IMG_0002", "7_a", "7_b"])
ANY = st.integers(0, 99)


class History(RuleBasedStateMachine):
    """The first four leaves of two species stay where they are, so that there is always a model to train."""

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.leafflow = self.stack.enter_context(
            without_services(self.stack.enter_context(tempfile.TemporaryDirectory()))
        )
        self.source, self.table, self.hidden, self.drawn = Path("leaves"), {}, [], 100

    @initialize()
    def begin(self):
        grow(self.source, (A, B), range(4))
        for species, place in ((A, A), (B, A), (C, C), (A, "box 7")):
            self.add(species, place, f"first{self.drawn}")
        put(self.source / "undetermined.jpg", leaf(A, 99))
        self.ingest()

    def movable(self, which):
        files = sorted(file for file in self.source.glob("*/**/*.jpg") if not file.stem.isdigit())
        if not files:
            self.add(A, A, "7_a")
        return files[which % len(files)] if files else self.movable(0)

    def put_at(self, file, place, name):
        (target := self.source / place / f"{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)

    @rule(species=SPECIES, place=PLACES, name=NAMES)
    def add(self, species, place, name):
        self.drawn += 1
        put(self.source / place / f"{name}.jpg", leaf(species, self.drawn))

    @rule(which=ANY, place=PLACES, name=NAMES)
    def move_and_rename(self, which, place, name):
        self.put_at(self.movable(which), place, name)

    @rule(which=ANY, place=PLACES)
    def copy(self, which, place):
        self.put_at(Path(shutil.copy(self.movable(which), "copy.jpg")), place, "copy")

    @rule()
    def move_the_source(self):
        self.source = self.source.rename(f"{self.source}-moved")

    @rule(which=ANY)
    def hide(self, which):
        file = self.movable(which)
        self.hidden.append((file.relative_to(self.source), file.read_bytes()))
        file.unlink()

    @precondition(lambda self: self.hidden)
    @rule()
    def restore(self):
        path, content = self.hidden.pop()
        put(self.source / path, content)

    @rule(which=ANY, names=st.lists(SPECIES, max_size=2))
    def relabel(self, which, names):
        """No names delete its row, and two may contradict each other."""
        self.table[str(self.movable(which).relative_to(self.source))] = names

    @rule(which=ANY, name=SPECIES | st.sampled_from(["indet.", "undo"]))
    def correct(self, which, name):
        file = self.movable(which)
        self.leafflow("ingest", self.source).succeeded()
        self.leafflow.correct({file: name}).succeeded()

    @rule()
    def ingest(self):
        rows = [{"file": "none.jpg", "species": A}]
        rows += [{"file": path, "species": name} for path, names in self.table.items() for name in names]
        self.leafflow.night(self.source, labels=write_csv("labels.csv", rows))

    @rule()
    def roll_back(self):
        self.leafflow("models", "rollback")

    def outcome(self):
        self.ingest()
        registry = Registry(Workspace.open("leafflow-workspace"))
        # A held model waits for a person, and a new workspace holds none.
        if registry.latest("quick") != registry.production("quick"):
            self.leafflow("models", "promote", "quick@latest").succeeded()
            self.ingest()
        manifest = registry.resolve(None).manifest()
        answers = self.leafflow.exported("identifications", "--format", "plain", "--undetermined")
        return {
            "catalogue": [row | {"collection": ""} for row in self.leafflow.exported("catalogue")],
            "conflicts": [(row["source"], row["kind"]) for row in self.leafflow.exported("conflicts")],
            "training set": manifest.select(["sha256", "label", "fold"]).to_pylist(),
            "answers": [
                (row["source"], row["species"], round(float(row["confidence"]), 4)) for row in answers
            ],
        }

    def teardown(self):
        with self.stack:
            lived = self.outcome()
            corrections = stored_corrections()
            shutil.rmtree("leafflow-workspace")
            labels_table(Workspace.create("leafflow-workspace")).append(corrections)
            assert self.outcome() == lived


def stored_corrections():
    return (
        labels_table(Workspace.open("leafflow-workspace")).read().filter(pc.field("origin") == "correction")
    )


History.TestCase.settings = settings(
    max_examples=3, stateful_step_count=12, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)
TestHistories = History.TestCase
