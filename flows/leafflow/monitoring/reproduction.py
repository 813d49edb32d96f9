"""What a reproduction leaves in the Prefect UI."""

from typing import Any

from leafflow.monitoring.artifacts import announce, show, table, text
from leafflow_tasks.reproduction.comparison import HEADINGS, as_cells


def show_reproduction(result: dict[str, Any]) -> None:
    paper, rows = result["paper"], map(as_cells, result["results"])
    show(
        "reproduce",
        paper,
        f"Reproduction of {paper}",
        table(HEADINGS, rows),
        *map(text, result["notes"]),
        f"Report: {text(result['report'])}",
    )
    announce("reproduce.completed", "paper", paper, report=result["report"])
