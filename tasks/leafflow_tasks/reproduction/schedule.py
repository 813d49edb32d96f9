"""Hands a paper's runs to the cluster. A setup that several tables share is run once."""

from collections.abc import Sequence
from dataclasses import replace

from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.reproduction.experiments import Experiment, NamedClassifier, Publication, Setup
from leafflow_tasks.reproduction.runs import Outcome, run_setup
from leafflow_tasks.reproduction.subjects import Subjects
from leafflow_tasks.store.features import key_array

type Outcomes = dict[tuple[Setup, NamedClassifier], list[Outcome]]


def run_experiments(
    cluster: Cluster, paper: Publication, experiments: Sequence[Experiment], subjects: Subjects, seeds: range
) -> Outcomes:
    """An outcome per seed for every cell. Cells with the same protocol and seed test the same images."""
    wanted: dict[Setup, dict[NamedClassifier, None]] = {}
    for table in experiments:
        for setup in table.rows.values():
            wanted.setdefault(setup, {}).update(dict.fromkeys(table.classifiers))
    store, rows = subjects.store, subjects.data.rows
    keys = key_array(subjects.data.images["key"])
    features = cluster.submit(store.read_matrix, store.files_holding(keys), keys)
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
        for named, outcome in of_run.items():
            outcomes.setdefault((setup, named), []).append(outcome)
    return outcomes
