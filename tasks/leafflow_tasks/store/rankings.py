"""The column `top` of answers and of a model's manifest, to and from arrays."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.model.determinations import Rankings
from leafflow_tasks.tables.rows import Column, positions_in


def as_column(rankings: Rankings, classes: Sequence[str]) -> pa.Array:
    """A list of `species` and `probability` for each row."""
    filled = rankings.classes >= 0
    ranked = pa.StructArray.from_arrays(
        [pa.array(classes).take(rankings.classes[filled]), pa.array(rankings.probabilities[filled])],
        ["species", "probability"],
    )
    return pa.ListArray.from_arrays(np.append(0, filled.sum(axis=1).cumsum()), ranked)


def from_column(top: Column, classes: Sequence[str], depth: int) -> Rankings:
    """The first `depth` places of each list."""
    cut = pc.list_slice(top, 0, depth)
    filled = np.arange(depth) < pc.list_value_length(cut).fill_null(0).to_numpy()[:, None]
    ranked = pc.list_flatten(cut)
    rankings = Rankings(np.full(filled.shape, -1), np.zeros(filled.shape))
    rankings.classes[filled] = positions_in(pc.struct_field(ranked, "species"), pa.array(classes))
    rankings.probabilities[filled] = pc.struct_field(ranked, "probability").to_numpy()
    return rankings
