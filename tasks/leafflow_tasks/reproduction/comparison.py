"""Our figures beside the published ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.taxa import folder_class
from leafflow_tasks.reproduction.datasets import Dataset, published_table
from leafflow_tasks.reproduction.experiments import Experiment, Publication
from leafflow_tasks.reproduction.runs import Outcome
from leafflow_tasks.reproduction.schedule import Outcomes
from leafflow_tasks.train.training_set import TrainingSet

HEADINGS = "", "Classifier", "Ours", "Published"
_NAMING = "table", "dataset", "row", "classifier"


@dataclass(frozen=True)
class Line:
    """Figures by measure. One that was not measured, or not published, is absent. `runs` are accuracies."""

    row: str
    classifier: str
    ours: dict[str, Any]
    published: dict[str, Any]
    runs: Sequence[float] = ()


@dataclass(frozen=True)
class Comparison:
    """`published_on` names the data set of the published figures, and `same_data` whether ours share it."""

    key: str
    title: str
    heading: str
    measures: tuple[str, ...]
    lines: list[Line]
    published_on: str
    same_data: bool

    def has_published(self, measure: str) -> bool:
        return any(measure in line.published for line in self.lines)

    def records(self) -> list[dict[str, Any]]:
        return [
            {"table": self.key, "row": line.row, "classifier": line.classifier}
            | line.ours
            | {f"published_{measure}": value for measure, value in line.published.items()}
            | ({"published_on": self.published_on, "same_data": self.same_data} if line.published else {})
            for line in self.lines
        ]


def as_cells(record: dict[str, Any]) -> list[str]:
    """One of a table's `records` in short, under `HEADINGS`."""
    differing = "" if record["same_data"] else " (other data)"
    published = f"{record['published_accuracy']:.2f}% on {record['published_on']}{differing}"
    return [record["row"], record["classifier"], f"{record['accuracy']:.2f}%", published]


def compare_experiment(
    paper: Publication, table: Experiment, outcomes: Outcomes, dataset: Dataset
) -> Comparison:
    published, on, same = _published(paper, table.key, dataset)
    lines = []
    for row, setup in table.rows.items():
        for named in table.classifiers:
            runs = outcomes[setup, named]
            theirs = published.get((row, named.label), {})
            lines.append(Line(row, named.label, _means(runs), theirs, _accuracies(runs)))
    return Comparison(table.key, table.title, table.heading, table.measures, lines, on, same)


def compare_species(
    paper: Publication, runs: Sequence[Outcome], data: TrainingSet, dataset: Dataset
) -> Comparison:
    """Each species' accuracy over all the runs of the main result, and what it is most often taken for."""
    published, on, same = _published(paper, "species", dataset)
    by_species = {folder_class(row): figures for (row, _), figures in published.items()}
    (truth, predicted), species, sizes = pooled(runs), data.species, np.bincount(data.rows.labels)
    lines = []
    for label, name in enumerate(species):
        answers = predicted[truth == label]
        ours: dict[str, Any] = {
            "images": int(sizes[label]),
            "accuracy": 100 * float((answers == label).mean()),
        }
        for mistake, _ in Counter(answers[answers != label].tolist()).most_common(1):
            ours["mistake"] = species[mistake]
        lines.append(Line(name, paper.best[1].label, ours, by_species.get(name, {})))
    measures = "images", "accuracy", "mistake"
    return Comparison("species", "Each species", "Species", measures, lines, on, same)


def compare_others(paper: Publication, runs: Sequence[Outcome], dataset: Dataset) -> Comparison:
    """The methods that the paper compares itself with. Only its own line names a classifier, and is run."""
    published, on, same = _published(paper, "others", dataset)
    lines = [
        Line(row, classifier, _means(runs) if classifier else {}, figures)
        for (row, classifier), figures in published.items()
    ]
    title = "Other methods, as the paper quotes them"
    return Comparison("others", title, "Method", ("accuracy",), lines, on, same)


def pooled(runs: Sequence[Outcome]) -> tuple[Array, Array]:
    """The true and the predicted species of every test of every run."""
    return np.concatenate([run.truth for run in runs]), np.concatenate([run.predicted for run in runs])


def _accuracies(runs: Sequence[Outcome]) -> list[float]:
    return [run.measures["accuracy"] for run in runs]


def _means(runs: Sequence[Outcome]) -> dict[str, float]:
    measured = [name for name in runs[0].measures if all(name in run.measures for run in runs)]
    means = {name: float(np.mean([run.measures[name] for run in runs])) for name in measured}
    return means | ({"deviation": float(np.std(_accuracies(runs), ddof=1))} if len(runs) > 1 else {})


def _published(
    paper: Publication, key: str, dataset: Dataset
) -> tuple[dict[tuple[str, str], Any], str, bool]:
    """A table's figures on our data set, or else on the paper's main one; which; and whether it is ours."""
    rows = [row for row in published_table(paper.name) if row["table"] == key]
    name = next((row["dataset"] for row in rows if row["dataset"] == dataset.name), paper.dataset)
    figures = {
        (row["row"], row["classifier"]): {
            measure: text if measure == "mistake" else float(text)
            for measure, text in row.items()
            if text and measure not in _NAMING
        }
        for row in rows
        if row["dataset"] == name
    }
    return figures, name, name == dataset.name and dataset.original
