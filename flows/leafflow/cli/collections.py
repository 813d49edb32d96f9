"""collections list and remove, and forget."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

from leafflow.cli import common
from leafflow.server.launch import run_flow

app = common.command_group("List the workspace's collections, or remove one.")


@app.command("list")
def list_collections(workspace: common.Workspace = None, as_json: common.Json = False) -> None:
    """Each collection with its counts, and whether its source is still there."""
    from leafflow_tasks.ingest.removal import missing_collections
    from leafflow_tasks.store.upkeep import collection_summaries

    opened = common.open_workspace(workspace)
    missing = missing_collections(opened)
    summaries = [row | {"missing": row["name"] in missing} for row in collection_summaries(opened)]
    common.say(summaries, as_json, collection_lines(summaries))


@app.command()
def remove(
    name: Annotated[str, Argument(metavar="NAME")],
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """Stop training on a collection and exporting it. Its source is not touched."""
    from leafflow_tasks.ingest.removal import remove_collection

    result = remove_collection(common.open_workspace(workspace), name)
    lines = [
        f"Removed the collection {name}, of {result['removed']:,} images. {result['source']} is untouched.",
        "The gate holds the next model if it has lost much by this; `leafflow models promote` accepts it.",
    ]
    common.say(result, as_json, lines)


def forget(
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Paths, s3:// URLs or SHA-256 hashes.")],
    undo: Annotated[bool, Option("--undo", help="Let the next ingest take these files in again.")] = False,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """Erase images' rows, features and pictures from the workspace, for good. Sources are not touched."""
    from leafflow_tasks.forget.pages import erase_from_reports
    from leafflow_tasks.forget.rows import allow_again, erase_rows
    from leafflow_tasks.forget.traces import find_traces, models_that_learnt

    opened = common.open_workspace(workspace)
    if undo:
        count = allow_again(opened, images)
        common.say({"allowed": count}, as_json, [f"The next ingest treats these {count:,} images as new."])
        return
    traces = find_traces(opened, images)
    # The rows go last: a run that fails before then can find the pictures again.
    places = traces.places.to_pylist()
    run_flow("leafflow.monitoring.erasing:delete_artifacts", places=places, sources=traces.sources)
    result: dict[str, Any] = {"forgotten": traces.hashes, "kept": erase_from_reports(opened, traces)}
    result |= {"rows": erase_rows(opened, traces), "models": models_that_learnt(opened, traces.hashes)}
    common.say(result, as_json, _forgotten_lines(result))


def collection_lines(summaries: list[dict[str, Any]]) -> Iterator[str]:
    if not summaries:
        yield "No images yet; run `leafflow ingest SOURCE`."
        return
    facts = ("images", "labelled", "species", "failed", "recipe")
    rows = [
        (row["name"], *map(row.get, facts), row["source"] + " (missing)" * row.get("missing", False))
        for row in summaries
    ]
    yield from common.columns(["collection", *facts, "source"], rows)


def _forgotten_lines(result: dict[str, Any]) -> Iterator[str]:
    yield f"Erased {len(result['forgotten']):,} images, in {result['rows']:,} rows."
    yield "Later ingests pass them over."
    if result["models"]:
        yield f"Models that learnt from them, and keep their paths: {', '.join(result['models'])}."
        yield "Train again for a model that has not."
    else:
        yield "No model learnt from them."
    if result["kept"]:
        yield "These tables still name them, and are kept for their unstored corrections:"
        yield from common.first_few(result["kept"])
