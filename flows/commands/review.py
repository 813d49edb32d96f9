"""review."""

from typing import Annotated

from typer import Option

from flows.commands import common


def review(
    model: Annotated[
        str | None,
        Option("--model", metavar="NAME@ALIAS", help="The model whose doubts count. [default: latest]"),
    ] = None,
    limit: Annotated[
        int | None,
        Option("--limit", min=1, help="List this many images. [default: all doubted, and at least 5%]"),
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
    """List the labels that the model doubts, or take in a curator's corrections."""
    from tasks.registry import Registry
    from tasks.review import apply_corrections, write_review
    from tasks.storage import locate

    opened = common.open_workspace(workspace)
    if apply:
        count = apply_corrections(opened, locate(apply))
        common.say(
            {"corrected": count},
            as_json,
            [f"Stored {count:,} corrections. The next `leafflow train` uses them."],
        )
        return
    version = Registry(opened).resolve(model, default="latest")
    result = write_review(opened, version, limit, output)
    lines = [
        f"{version} doubts {result['doubted']:,} labels; {len(result['images']):,} images are listed, worst first.",
        f"Page:  {result['report']}",
        f"Table: {result['table']}",
        "Fill in corrected_species, then run `leafflow review --apply FILE`.",
    ]
    common.say(result, as_json, lines)
