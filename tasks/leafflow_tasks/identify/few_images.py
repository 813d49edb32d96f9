"""Identifies a few images in this process, without Prefect or Dask."""

import sys
from collections.abc import Iterator
from operator import attrgetter

import pyarrow as pa

from leafcore.errors import ImageError, LeafflowError
from leafcore.extraction import Extraction, extract_pairs
from leafcore.threads import one_thread
from leafflow_tasks.extract.outcomes import describe_rows
from leafflow_tasks.extract.reading import Content
from leafflow_tasks.identify.answering import Query, answer_features, answers_for, as_asked
from leafflow_tasks.ingest.listing import holds_at_most, list_sources
from leafflow_tasks.store.answers import record_answers
from leafflow_tasks.store.features import key_array
from leafflow_tasks.store.forgotten import forgotten_hashes
from leafflow_tasks.store.workspace import Workspace

# Up to here, starting a cluster takes longer than the images do.
_FEW = 64


def are_few(sources: list[str]) -> bool:
    return holds_at_most(sources, _FEW)


@one_thread()
def identify_few(workspace: Workspace, query: Query, sources: list[str], masks: str | None) -> pa.Table:
    """ANSWER rows. The workspace keeps them, but not the features."""
    listing, model = list_sources(sources, masks), query.version.load()

    def describe(contents: Iterator[Content]) -> Iterator[Extraction | ImageError]:
        # A generator expression would hold one file's bytes while the next is read.
        return extract_pairs(map(attrgetter("image", "mask"), contents), model.recipe)

    outcomes, extracted = describe_rows(
        listing.images.to_pylist(), describe, key_array([]), forgotten_hashes(workspace)
    )
    keyed = answer_features(
        model,
        query,
        [key for _, key in extracted],
        [result.leaves for result in extracted.values()],
        [list(result.quality.flags) for result in extracted.values()],
    )
    answers = answers_for(outcomes, keyed, listing.unnameable)
    try:
        record_answers(workspace, answers, query.version, query.checklist_digest)
    except (OSError, LeafflowError) as error:
        # Whoever may only read the workspace still gets their answers.
        print(f"warning: the answers are not kept for `export identifications`: {error}", file=sys.stderr)
    return as_asked(answers, query)
