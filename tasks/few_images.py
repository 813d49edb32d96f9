"""Identifies a few images in this process, without Prefect or Dask."""

import sys
from dataclasses import replace

import pyarrow as pa

from leafcore.errors import LeafflowError
from leafcore.model import Identification
from tasks.answers import as_rows, record_answers
from tasks.reading import Unread, read_ahead
from tasks.registry import Version
from tasks.sources import list_sources
from tasks.workspace import Workspace

# Up to here, starting a cluster takes longer than the images do.
_FEW = 64


def identify_few(
    workspace: Workspace,
    version: Version,
    sources: list[str],
    masks: str | None,
    top: int,
    similar: int,
    keep_known: float,
) -> pa.Table | None:
    """ANSWER rows, or None if the sources hold more than a few images."""
    if (listed := list_sources(sources, masks, at_most=_FEW)) is None:
        return None
    model, rows = version.load(), listed.to_pylist()
    answers, hashes = [], []
    for row, content in zip(rows, read_ahead(rows), strict=True):
        if isinstance(content, Unread):
            answer = Identification("", "failed", reason=content.reason)
        else:
            [answer] = model.identify(
                [content.image], top=top, similar=similar, keep_known=keep_known, masks=[content.mask]
            )
        answers.append(replace(answer, source=row["source"]))
        hashes.append(None if isinstance(content, Unread) else content.sha256)
    table = as_rows(answers)
    try:
        record_answers(workspace, table.append_column("sha256", pa.array(hashes, pa.string())), version)
    except (OSError, LeafflowError) as error:
        # Whoever may only read the workspace still gets their answers.
        print(f"warning: the answers are not kept for `export identifications`: {error}", file=sys.stderr)
    return table
