"""What all the stages of one training share."""

from collections.abc import Sequence
from dataclasses import dataclass

from leafcore.recipes.schema import Training
from leafcore.training.jobs import Executor, Results
from leafcore.training.partitions import Partition
from leafcore.training.splits import Rows, Split


@dataclass(frozen=True)
class Study:
    partitions: Sequence[Partition]
    rows: Rows
    training: Training
    executor: Executor


@dataclass(frozen=True)
class Prepared:
    """A split, and what was `fitted` on its training rows to stand in front of the classifiers.

    That is its `squash`, its `classes`, a projection for each `View`, and `novelty` if it was asked for.
    """

    split: Split
    fitted: Results
