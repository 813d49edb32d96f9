"""reproduce."""

from typing import Annotated

from typer import Argument, Option

from leafflow.cli import common
from leafflow.cli.pipeline import Source
from leafflow.server.launch import run_flow
from leafflow_tasks.reproduction import PAPERS, RUNS, find_publication


def reproduce(
    paper: Annotated[str, Argument(metavar="PAPER", help=f"One of {', '.join(PAPERS)}.")],
    source: Source,
    quick: Annotated[bool, Option("--quick", help="Run the headline table alone.")] = False,
    runs: Annotated[int, Option("--runs", min=1, help="How many random splits to average.")] = RUNS,
    labels: Annotated[
        str | None,
        Option("--labels", metavar="FILE", help="A table or Darwin Core Archive. [default: folder names]"),
    ] = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Run a paper's experiments, and set the results beside the published ones."""
    from leafflow_tasks.reproduction.comparison import HEADINGS, as_cells
    from leafflow_tasks.storage.uris import check_readable

    settings = common.settings_from(workspace=workspace, scheduler=scheduler)
    headline = find_publication(paper).headline
    check_readable(source, *filter(None, [labels]))
    options = {"quick": quick, "runs": runs, "labels": labels}
    result = run_flow(
        "leafflow.reproduce:reproduce", paper=paper, source=source, settings=settings, **options
    )
    lines = [
        f"{headline.title} ({result['images']:,} images, {len(result['failed']):,} failed)",
        *common.columns(HEADINGS, map(as_cells, result["results"])),
        *result["notes"],
        f"Report: {result['report']}",
        f"Tables: {result['csv']}",
    ]
    common.say(result, as_json, lines)
