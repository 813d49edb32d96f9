"""Training runs as stages of independent jobs, in this process or on a cluster."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

# What a job returned, by name. A value may be read only when it is asked for, and again each time.
type Results = Mapping[str, Any]
type Job = Callable[[], dict[str, Any]]


class Executor(Protocol):
    def run(self, stage: str, jobs: Sequence[Job]) -> list[Results]:
        """The results of each job. Later jobs may be given them, and must not write to their values."""


class InProcess:
    def run(self, stage: str, jobs: Sequence[Job]) -> list[Results]:
        return [job() for job in jobs]
