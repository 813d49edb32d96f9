"""What became of each image of an ingest, in numbers."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from leafcore.errors import TooManyFailures
from leafflow_tasks.ingest.applying import Applied
from leafflow_tasks.ingest.changes import Changes
from leafflow_tasks.storage.uris import UNNAMEABLE
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.schemas import FORGOTTEN
from leafflow_tasks.store.workspace import Workspace

# One bad file in a night's small batch is no reason to fail the run.
_FEWEST_JUDGED = 20


@dataclass
class Counts:
    """Each image found is processed, unchanged, a duplicate, failed or `forgotten`.

    `unchanged` includes images that were renamed, and `still_failed` of them failed in an earlier ingest.
    `outdated` were described again because the code has improved.
    """

    found: int = 0
    processed: int = 0
    outdated: int = 0
    unchanged: int = 0
    duplicates: int = 0
    skipped: int = 0
    removed: int = 0
    still_failed: int = 0
    forgotten: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)


def count_images(workspace: Workspace, collection: Collection, changes: Changes, applied: Applied) -> Counts:
    """Once the changes have been applied."""
    unnameable = [{"source": name, "reason": UNNAMEABLE} for name in changes.unnameable]
    counts = Counts(
        found=changes.listed + len(unnameable) - applied.vanished,
        processed=applied.processed,
        outdated=changes.outdated,
        skipped=changes.skipped,
        removed=len(changes.gone),
        failed=sorted(applied.failed, key=itemgetter("source")) + unnameable,
    )
    with lean_snapshot(workspace) as current:
        totals = current.query(
            """SELECT coalesce(sum(least(touched, copies - 1)) FILTER (usable), 0)::BIGINT AS duplicates,
                      coalesce(sum(copies - touched) FILTER (NOT usable), 0)::BIGINT AS still_failed
               FROM (SELECT reason IS NULL AS usable, count(*) AS copies,
                            count(*) FILTER (sequence = $sequence) AS touched
                     FROM catalogue WHERE collection = $name GROUP BY usable, md5_number(key))""",
            sequence=changes.sequence,
            name=collection.name,
        )
        vars(counts).update(totals.to_pylist()[0])
        counts.forgotten = current.count(
            "FROM files WHERE collection = $name AND reason = $reason", name=collection.name, reason=FORGOTTEN
        )
    others = counts.processed + counts.duplicates + counts.forgotten + len(counts.failed)
    counts.unchanged = counts.found - others
    return counts


def check_failures(result: dict[str, Any], tried: int, max_failed_share: float) -> None:
    """Raise TooManyFailures, with `result`, if more than that share of the images that were tried failed."""
    failed = result["failed"]
    if len(failed) > max_failed_share * max(tried, min(result["found"], _FEWEST_JUDGED)):
        raise TooManyFailures(
            f"{len(failed):,} images failed, which is over max_failed_share ({max_failed_share:.0%}); "
            f"the rest are stored. The first is {failed[0]['source']}: {failed[0]['reason']}",
            result,
        )
