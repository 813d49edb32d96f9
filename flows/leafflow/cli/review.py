"""review."""

from typing import Annotated

from typer import Option

from leafflow.cli import common


def review(
    model: Annotated[
        str | None,
        Option("--model", metavar="NAME@ALIAS", help="The model whose doubts count. [default: latest]"),
    ] = None,
    limit: Annotated[
        int | None,
        Option("--limit", min=1, help="List this many specimens. [default: all doubted, and at least 5%]"),
    ] = None,
    output: Annotated[
        str | None, Option("--output", metavar="FILE", help="Where to write the table.")
    ] = None,
    apply: Annotated[
        str | None, Option("--apply", metavar="FILE", help="Take in a corrected table instead.")
    ] = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """List conflicts and the labels that the model doubts, or take in a curator's corrections."""
    from leafflow_tasks.labels.corrections import apply_corrections
    from leafflow_tasks.reports.review import write_review
    from leafflow_tasks.storage.uris import check_readable, locate
    from leafflow_tasks.store.registry import Registry

    opened = common.open_workspace(workspace)
    if apply:
        check_readable(apply)
        done = apply_corrections(opened, locate(apply))
        lines = [
            f"Stored {done.corrected:,} corrections, of {done.images:,} images. The next training uses them."
        ]
        if done.notes:
            lines.append(f"Stored {done.notes:,} notes.")
        if done.new_names:
            lines += [
                "No other label has these names; check their spelling:",
                *common.first_few(done.new_names),
            ]
        common.say(vars(done), as_json, lines)
        return
    version = Registry(opened).resolve(model, default="latest")
    result = write_review(opened, version, limit, output)
    lines = [
        f"{version} doubts {result['doubted']:,} labels, and {result['conflicts']:,} images are in conflict.",
        f"Listed, conflicts and then the worst first: {len(result['specimens']):,}.",
        f"Page:  {result['report']}",
        f"Table: {result['table']}",
        "Fill in corrected_species, then run `leafflow review --apply FILE`.",
    ]
    common.say(result, as_json, lines)
