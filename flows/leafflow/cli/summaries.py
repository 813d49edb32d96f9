"""What an ingest and a training run say when they end."""

from collections.abc import Iterator
from shlex import quote
from typing import Any

from leafflow.cli.common import columns, first_few


def ingest_summary(result: dict[str, Any]) -> Iterator[str]:
    counts = {key: result[key] for key in ("processed", "unchanged", "duplicates", "removed", "forgotten")}
    counts |= {"failed": len(result["failed"]), "other files skipped": result["skipped"]}
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "processed")
    yield f"Collection {result['collection']}: {result['found']:,} images found, {parts}."
    if result["moved_from"]:
        yield f"It has moved here from {result['moved_from']}."
    yield from first_few([f"{row['source']}: {row['reason']}" for row in result["failed"]])
    if result["outdated"]:
        yield f"{result['outdated']:,} images were described again, as this release measures them better."
    if result["still_failed"]:
        yield f"{result['still_failed']:,} images failed earlier; `leafflow export catalogue FILE` says why."
    if sheets := result["sheets"]:
        found = f"{sheets['with_barcode']:,} with a barcode, {sheets['with_scale']:,} with a scale"
        yield f"Sheets read: {sheets['read']:,}, {found}."
    labels = result["labels"]
    yield from labels["remarks"]
    if labels["report"]:
        unmatched = f"{labels['images_without_row']:,} images have no row, "
        unmatched += f"{labels['rows_without_image']:,} rows no image"
        yield f"{labels['changed']:,} labels changed; {unmatched}. Details: {labels['report']}"
        yield from first_few(labels["problems"])
    if labels["missing_images"]:
        command = f"curl --config {quote(labels['missing_links'])}"
        yield f"To fetch the {labels['missing_images']:,} images that the source lacks: {command}"
    if result["conflicts"]:
        yield (
            f"Conflicts keep {result['in_conflict']:,} images out of training. "
            "`leafflow export conflicts FILE` lists all:"
        )
        yield from first_few([f"{case['source']}: {case['detail']}" for case in result["conflicts"]])
    if result["report"]:
        yield f"Report: {result['report']}"


def model_summary(result: dict[str, Any]) -> Iterator[str]:
    yield (
        f"Model {result['model']}@{result['version']}: {result['classifier']} on {result['images']:,} images "
        f"of {len(result['species']):,} classes."
    )
    yield (
        f"Nested cross-validation: accuracy {result['accuracy']:.2%}, top 3 {result['top3']:.2%}, "
        f"macro F1 {result['f1']:.2%}, calibration error {result['calibration_error']:.3f}."
    )
    if ranks := result.get("determinations"):
        shares = ", ".join(f"{rank['answered']:.0%} to {rank['rank']}" for rank in ranks)
        yield f"Sure enough to be right 95% of the time: {shares}."
    rows = [
        (
            row["classifier"],
            f"{row['accuracy']:.2%}",
            f"{row['loss']:.4f}",
            "stopped early" * row["stopped_early"],
        )
        for row in result["candidates"]
    ]
    yield from (f"  {line}" for line in columns(["classifier", "accuracy", "Brier score", ""], rows))
    if rare := result["left_out"]["rare_species"]:
        yield "Left out for too few specimens:"
        yield from first_few([f"{row['species']} ({row['specimens']})" for row in rare])
    if unlabelled := result["left_out"]["unlabelled"]:
        yield f"Left out: {unlabelled:,} images with no certain name at this rank."
    if conflicting := result["left_out"]["conflicting"]:
        yield f"Left out: {conflicting:,} images with an open conflict."
    for name in result.get("missing_collections", ()):
        yield f"Still trained on, though its source is missing: {name}. See `leafflow collections remove`."
    yield f"{'Promoted to production' if result['promoted'] else 'Not promoted'}: {result['reason']}."
    yield f"Report: {result['report']}"


def run_summary(result: dict[str, Any]) -> Iterator[str]:
    yield from ingest_summary(result["ingest"])
    if result["train"]:
        yield from model_summary(result["train"])
