"""The published experiments, run on any labelled collection. A paper's module is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from leafcore.errors import InputError, suggest

if TYPE_CHECKING:
    from leafflow_tasks.reproduction.experiments import Publication

PAPERS = "diruberto2014", "ariyapadath2021", "sandalwood"
RUNS = 10


def find_publication(name: str) -> Publication:
    if name not in PAPERS:
        raise InputError(f"there is no paper {name!r}; {suggest(name, PAPERS)}")
    paper: Publication = import_module(f"{__name__}.{name}").PAPER
    return paper
