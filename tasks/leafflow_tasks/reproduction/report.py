"""Writes a reproduction's page and its CSV."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array
from leafcore.images.decoding import decode
from leafcore.training.evaluation import evaluate
from leafflow_tasks.reports.model import confusion_matrix
from leafflow_tasks.reports.page import render
from leafflow_tasks.reports.thumbnails import jpeg_uri
from leafflow_tasks.reproduction.comparison import compare_experiment, compare_others, compare_species, pooled
from leafflow_tasks.reproduction.experiments import Experiment, Publication
from leafflow_tasks.reproduction.plots import COLOURS, box_plot, loss_plot, roc_plot
from leafflow_tasks.reproduction.runs import FALSE_ALARMS, Outcome
from leafflow_tasks.reproduction.schedule import Outcomes
from leafflow_tasks.reproduction.subjects import Subjects
from leafflow_tasks.tables.writing import write_table

# Each measure's heading and format.
_MEASURES = {
    "images": ("Images", "{:.0f}"),
    "accuracy": ("Accuracy (%)", "{:.2f}"),
    "deviation": ("SD", "{:.1f}"),
    "precision": ("Precision", "{:.3f}"),
    "recall": ("Recall", "{:.3f}"),
    "f1": ("F1", "{:.3f}"),
    "seconds": ("Seconds", "{:.1f}"),
    "training_loss": ("Training loss", "{:.4f}"),
    "validation_loss": ("Validation loss", "{:.4f}"),
    "epochs": ("Epochs", "{:.0f}"),
    "mistake": ("Commonest mistake", "{}"),
}
_RECORD = pa.schema(
    dict.fromkeys(["table", "row", "classifier"], pa.string())
    | {
        prefix + measure: pa.string() if measure == "mistake" else pa.float64()
        for measure in _MEASURES
        for prefix in ("", "published_")
    }
    | {"published_on": pa.string(), "same_data": pa.bool_()}
)
_STAGE_SIDE = 400


def write_report(
    paper: Publication, experiments: Sequence[Experiment], subjects: Subjects, outcomes: Outcomes
) -> dict[str, Any]:
    """Returns the flow's result: where the page and the CSV are, and the records of the headline table."""
    store = subjects.store
    runs, species, dataset = outcomes[paper.best], subjects.data.species, subjects.dataset
    headline = compare_experiment(paper, paper.headline, outcomes, dataset)
    compared = [compare_experiment(paper, table, outcomes, dataset) for table in experiments]
    details = [compare_species(paper, runs, subjects.data, dataset), compare_others(paper, runs, dataset)]
    detections = np.mean([run.detections for run in runs], axis=0)
    areas = np.trapezoid(detections, FALSE_ALARMS)
    hardest = np.argsort(areas, kind="stable")
    main_row = next(row for row, setup in paper.headline.rows.items() if setup == paper.best[0])
    page = render(
        "reproduction.html",
        paper=paper,
        subjects=subjects,
        runs=len(runs),
        main=next(li for li in headline.lines if (li.row, li.classifier) == (main_row, paper.best[1].label)),
        headline=headline,
        experiments=[(comparison, box_plot(comparison)) for comparison in compared],
        details=[comparison for comparison in details if comparison.lines],
        measures=_MEASURES,
        stages={name: _uri(image) for name, image in paper.stages(subjects.sample, store.recipe).items()},
        matrix=_matrix(runs, species),
        roc=roc_plot(detections[hardest]),
        hardest=[(species[at], areas[at], colour) for at, colour in zip(hardest, COLOURS, strict=False)],
        losses=loss_plot(runs[0].losses) if len(runs[0].losses) else None,
    )
    report = store.workspace.new_report(f"reproduce-{paper.name}")
    csv = report.parent / f"{report.name.removesuffix('.html')}.csv"
    records = [record for comparison in compared + details for record in comparison.records()]
    with csv.writing() as stream:
        write_table(pa.Table.from_pylist(records, _RECORD), stream, ".csv")
    report.write(page)
    return {
        "paper": paper.name,
        "images": len(subjects.data.images),
        "failed": subjects.failed,
        "notes": subjects.notes,
        "results": headline.records(),
        "report": report.uri,
        "csv": csv.uri,
    }


def _uri(image: Array) -> str:
    return jpeg_uri(decode(image * np.uint8(255) if image.dtype == bool else image, _STAGE_SIDE).rgb)


def _matrix(runs: Sequence[Outcome], species: list[str]) -> str:
    truth, predicted = pooled(runs)
    metrics = evaluate(truth, predicted[:, None], np.ones(len(truth)), species)
    names = pa.array(species)
    answers = pa.table({"label": names.take(truth), "predicted": names.take(predicted)})
    return confusion_matrix({"species": species, "metrics": metrics}, answers)
