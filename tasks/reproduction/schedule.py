"""Hands a paper's runs to the cluster. A setup that several tables share is run once."""

from collections.abc import Sequence
from dataclasses import replace

from tasks.cluster import Cluster
from tasks.reproduction.experiments import Entrant, Paper, Setup, Table
from tasks.reproduction.runs import Outcome, run_setup
from tasks.reproduction.subjects import Subjects
from tasks.training import load_features

type Outcomes = dict[tuple[Setup, Entrant], list[Outcome]]


def run_tables(
    cluster: Cluster, paper: Paper, tables: Sequence[Table], subjects: Subjects, seeds: range
) -> Outcomes:
    """An outcome per seed for every cell. Cells with the same protocol and seed test the same images."""
    wanted: dict[Setup, dict[Entrant, None]] = {}
    for table in tables:
        for setup in table.rows.values():
            wanted.setdefault(setup, {}).update(dict.fromkeys(table.entrants))
    store, rows = subjects.store, subjects.data.rows
    features = load_features(cluster, store, subjects.data.images)
    per_species = paper.per_species.get(subjects.dataset.name or "")
    jobs = [(setup, seed) for setup in wanted for seed in seeds]
    futures = [
        cluster.submit(
            run_setup,
            features,
            replace(rows, seed=seed),
            setup.protocol.divide(rows.labels, rows.groups, seed, per_species),
            store.recipe,
            setup,
            list(wanted[setup]),
            setup == paper.best[0],
        )
        for setup, seed in jobs
    ]
    outcomes: Outcomes = {}
    for (setup, _), of_run in zip(jobs, cluster.gather(futures, "Running experiments"), strict=True):
        for entrant, outcome in of_run.items():
            outcomes.setdefault((setup, entrant), []).append(outcome)
    return outcomes
