"""identify."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from leafcore.errors import InputError, TooManyFailures
from leafflow.cli import common
from leafflow.server.launch import run_flow

if TYPE_CHECKING:
    import pyarrow as pa

    from leafflow.settings import Settings
    from leafflow_tasks.store.registry import Version

_FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".parquet", ".html")
_ROWS_SHOWN = 50


def identify(
    sources: Annotated[
        list[str], Argument(metavar="IMAGE_OR_SOURCE...", help="Images, folders or s3:// URLs.")
    ],
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="NAME@ALIAS",
            help="A model and its alias or version, or its zip or folder. [default: production]",
        ),
    ] = None,
    output: Annotated[
        str | None, Option("--output", metavar="FILE", help=f"Write {', '.join(_FORMATS)}.")
    ] = None,
    top: Annotated[int, Option("--top", min=1, help="How many species to rank.")] = 5,
    similar: Annotated[int, Option("--similar", min=0, help="How many similar training images to list.")] = 3,
    keep_known: Annotated[
        float | None,
        Option(
            "--keep-known", metavar="SHARE", help="Share of known leaves not called unknown. [default: 0.95]"
        ),
    ] = None,
    checklist: common.Checklist = None,
    masks: common.Masks = None,
    group_by: Annotated[
        str | None,
        Option(
            "--group-by",
            metavar="HOW",
            help="One answer per plant: `folder`, `pattern`, or a column of --labels.",
        ),
    ] = None,
    pattern: common.Pattern = None,
    labels: Annotated[
        str | None, Option("--labels", metavar="FILE", help="The table for --group-by COLUMN.")
    ] = None,
    species_info: Annotated[
        str | None,
        Option("--species-info", metavar="FILE", help="A table whose columns are added by species."),
    ] = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Name the species in images."""
    import pyarrow as pa

    from leafcore.model.answers import RANKED_FOR_A_MEAN
    from leafflow.queries import query_for
    from leafflow_tasks.identify.answering import unnameable_answers
    from leafflow_tasks.identify.few_images import are_few, identify_few
    from leafflow_tasks.storage.uris import check_readable, printable
    from leafflow_tasks.store.registry import Registry, is_path
    from leafflow_tasks.store.workspace import Workspace

    settings = common.settings_from(
        workspace=workspace, scheduler=scheduler, model=model, keep_known=keep_known, checklist=checklist
    )
    if output and PurePath(output).suffix.lower() not in _FORMATS:
        raise InputError(f"--output {output}: end the name in one of {', '.join(_FORMATS)}")
    unnameable = [source for source in sources if printable(source) != source]
    sources = [source for source in sources if source not in unnameable]
    check_readable(*sources, *filter(None, (masks, labels, species_info, settings.checklist)))
    loose = is_path(settings.model)
    # A model that was handed over needs no workspace.
    opened = (Workspace.open_or_empty if loose else Workspace.open)(settings.workspace)
    if output:
        common.check_output(output, settings.workspace)
    version = Registry(opened).resolve_or_open(settings.model)
    group_by = group_by or ("specimen" if labels else "pattern" if pattern else None)
    ranked = max(top, RANKED_FOR_A_MEAN) if group_by else top

    query = query_for(version, settings, ranked, similar)
    if are_few(sources):
        answers, report = identify_few(opened, query, sources, masks), None
    else:
        if loose:
            Workspace.create(settings.workspace)
        answered = run_flow(
            "leafflow.identify:identify",
            sources=sources,
            masks=masks,
            top=ranked,
            similar=similar,
            settings=settings.model_copy(update={"model": version.location.uri if loose else str(version)}),
        )
        answers, report = answered.answers, answered.report
    answers = pa.concat_tables([answers, unnameable_answers(unnameable)])
    if group_by or species_info:
        answers = _for_plants(answers, settings, top, group_by, pattern, labels, species_info)
    if output:
        _write(answers, version, output)
    everything = as_json or not output
    rows = (answers if everything else answers[:_ROWS_SHOWN]).to_pylist()
    if answers["status"].unique().to_pylist() == ["failed"]:
        raise TooManyFailures(
            f"{rows[0]['source']}: {rows[0]['reason']}" + " (and all others failed)" * (len(rows) > 1), rows
        )
    common.say(rows, as_json, _summary(rows, answers, output, report))


def _for_plants(
    answers: pa.Table,
    settings: Settings,
    top: int,
    group_by: str | None,
    pattern: str | None,
    labels: str | None,
    species_info: str | None,
) -> pa.Table:
    from leafflow_tasks.identify.plants import per_plant, plants_of, with_species_info

    if group_by:
        plants = plants_of(answers["source"].to_pylist(), group_by, pattern, labels)
        answers = per_plant(answers, plants, top, settings.keep_known)
    return with_species_info(answers, species_info) if species_info else answers


def _write(answers: pa.Table, version: Version, output: str) -> None:
    from leafflow_tasks.storage.uris import locate
    from leafflow_tasks.tables.writing import write_table

    suffix = PurePath(output).suffix.lower()
    with locate(output).writing() as stream:
        if suffix == ".html":
            from leafflow_tasks.reports.answers import identifications_page

            stream.write(identifications_page(version, answers))
        else:
            write_table(answers if suffix in (".json", ".parquet") else answers.flatten(), stream, suffix)


def _summary(
    rows: list[dict[str, Any]], answers: pa.Table, output: str | None, report: str | None
) -> Iterator[str]:
    def remarks(row: dict[str, Any]) -> str:
        ranking = ", ".join(f"{other['species']} {other['probability']:.0%}" for other in row["top"][1:3])
        if row["status"] == "unknown":
            # Its probabilities suppose that it is of a known species.
            ranking = "least unlike " + ", ".join(other["species"] for other in row["top"][:3])
        facts = (f"{key}: {value}" for key, value in (row.get("info") or {}).items() if value)
        return "; ".join(filter(None, [row["reason"], ranking, *row["flags"], *facts]))

    cells = (
        (
            row["source"],
            row["species"] or row["status"],
            row["species"] and f"{row['confidence']:.0%}",
            remarks(row),
        )
        for row in rows
    )
    yield from common.columns(["source", "species", "confidence", "next, and remarks"], cells)
    if "images" in answers.column_names:
        from leafflow_tasks.tables.rows import value_counts

        counts = value_counts(answers["species"].fill_null("unknown or failed"))
        yield ""
        yield from common.columns(["species", "plants"], sorted(counts.items()))
    if output:
        yield f"Wrote {len(answers):,} answers to {output}"
    if report:
        yield f"Report: {report}"
