"""The cost of training: beside plain scikit-learn, and through `leafflow train` on a large synthetic store.

python -m benchmarks.training --rows 20000 200000 --species 1000 [--recipe sheet] [--even] [--workers N]
"""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from warnings import catch_warnings, simplefilter

import numpy as np
import psutil
import pyarrow as pa
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import leafcore
from leafcore.arrays import Array
from leafcore.classifiers.pnn import PNNClassifier
from leafcore.extraction import Extraction
from leafcore.images.copies import SIGNATURE_BYTES
from leafcore.recipes import load_recipe
from leafcore.recipes.candidates import Candidate, list_candidates
from leafcore.sampling import assign_folds
from leafcore.segmentation.quality import Quality
from leafcore.training.splits import FOLDS
from leafflow_tasks.store.catalogue import catalogue_table, labels_table
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.schemas import CATALOGUE, LABELS
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed

_FILE_ROWS = 4000
_HIDDEN_AXES = 48
_FEWEST_ROWS, _ZIPF_OFFSET = 3, 10


def compare_with_grid_search(features: Array, labels: Array) -> tuple[float, float]:
    """CPU seconds to tune, choose and refit: ours, then GridSearchCV's on the same grids and folds."""
    started = time.process_time()
    leafcore.make_classifier().fit(features, labels)
    ours = time.process_time() - started
    codes = np.unique(labels, return_inverse=True)[1]
    folds = PredefinedSplit(assign_folds(codes, np.arange(len(codes)), FOLDS))
    grid = [_grid_point(candidate, len(codes)) for candidate in list_candidates(load_recipe("leaf").training)]
    steps = [("scale", StandardScaler()), ("project", LinearDiscriminantAnalysis(solver="eigen"))]
    with tempfile.TemporaryDirectory() as memory, catch_warnings():
        simplefilter("ignore")
        # `memory` lets candidates share a fold's scaling and projection, which is scikit-learn at its best.
        pipeline = Pipeline([*steps, ("classify", NearestCentroid())], memory=memory)
        started = time.process_time()
        GridSearchCV(pipeline, grid, cv=folds, error_score="raise").fit(features, codes)
        return ours, time.process_time() - started


def _grid_point(candidate: Candidate, rows: int) -> dict[str, list[object]]:
    it = candidate.classifier
    peers = {
        "lda": NearestCentroid,
        "svm": lambda: SVC(C=it.C),
        "ann": lambda: MLPClassifier(
            it.units,
            alpha=it.penalty,
            learning_rate_init=it.learning_rate,
            batch_size=it.batch,
            max_iter=it.epochs_on(rows * (FOLDS - 1) // FOLDS),
        ),
        "knn": lambda: KNeighborsClassifier(it.k),
        "rf": lambda: RandomForestClassifier(it.trees, max_features=it.columns),
        "pnn": lambda: PNNClassifier(it.sigma),
    }
    return {"project__shrinkage": [it.shrinkage], "classify": [peers[candidate.name]()]}


def draw_species(rows: int, species: int, even: bool) -> Array:
    """Each row's. Unless they are `even`, a species has three rows and a share of the rest by Zipf's law."""
    if even:
        return np.arange(rows) % species
    random, shares = np.random.default_rng(1), 1 / np.arange(_ZIPF_OFFSET, _ZIPF_OFFSET + species)
    fewest = min(_FEWEST_ROWS, rows // species)
    counts = fewest + random.multinomial(rows - fewest * species, shares / shares.sum())
    return random.permutation(np.repeat(np.arange(species), counts))


def fill_workspace(
    root: Path, rows: int, species: int, recipe_name: str = "leaf", even: bool = False
) -> None:
    """Overlapping classes as wide as the recipe's features, stored as an ingest would store them."""
    workspace, recipe, random = (
        Workspace.create(str(root)),
        load_recipe(recipe_name),
        np.random.default_rng(0),
    )
    store, width, labels = (
        FeatureStore(workspace, recipe),
        len(recipe.columns),
        draw_species(rows, species, even),
    )
    mixing = random.standard_normal((_HIDDEN_AXES, width), np.float32)
    means = random.standard_normal((species, _HIDDEN_AXES), np.float32) * 0.8
    keys = [hashlib.sha256(b"%d" % row).hexdigest() for row in range(rows)]
    files = []
    for start in range(0, rows, _FILE_ROWS):
        part = np.arange(start, min(rows, start + _FILE_ROWS))
        hidden = means[labels[part]] + random.standard_normal((len(part), _HIDDEN_AXES), np.float32)
        features = hidden @ mixing + random.standard_normal((len(part), width), np.float32)
        results = [
            Extraction(values[None], Quality((), 1), random.bytes(SIGNATURE_BYTES)) for values in features
        ]
        files.append(
            store.write_file({(keys[row], keys[row]): it for row, it in zip(part, results, strict=True)})
        )
    store.table.commit(files)
    names = [f"S{label:04}" for label in labels]
    paths = [f"{name}/{row}.jpg" for row, name in enumerate(names)]
    listed = pa.table({"path": paths, "source": [f"{root}/absent/{path}" for path in paths], "sha256": keys})
    listed = listed.append_column("key", listed["sha256"])
    common = {"collection": "synthetic", "sequence": 1}
    catalogue_table(workspace).append(
        completed(listed, CATALOGUE, fingerprint=recipe.fingerprint, removed=False, **common)
    )
    named = pa.table({"path": paths, "verbatim": names, "name": names, "species": names})
    labels_table(workspace).append(completed(named, LABELS, origin="folder", certain=True, **common))
    Collection("synthetic", f"{root}/absent", recipe.document, fingerprints=[recipe.fingerprint]).save(
        workspace
    )


def time_train(root: Path, workers: int | None) -> str:
    """The flow's CPU time includes Dask's scheduler, which runs in its process."""
    command = [Path(sys.executable).with_name("leafflow"), "train", "--workspace", root, "--json"]
    environment = os.environ | ({"LEAFFLOW_WORKERS": str(workers)} if workers else {})
    started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    together = flow = worker = flow_cpu = 0
    with (root / "result.json").open("w+") as output:
        process = psutil.Popen(command, stdout=output, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                own, *others = (it.memory_info().rss for it in [process, *process.children(True)])
                together, flow, worker = (
                    max(together, own + sum(others)),
                    max(flow, own),
                    max([worker, *others]),
                )
                flow_cpu = sum(process.cpu_times()[:2])
            time.sleep(0.2)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        result = json.load(output)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    others = ", ".join(f"{it['classifier']} {it['accuracy']:.1%}" for it in result["candidates"])
    return (
        f"{time.monotonic() - started:.0f} s, {cpu:.0f} CPU s of which {flow_cpu:.0f} in the flow; "
        f"peaks: flow {flow / 1e9:.2f} GB, a worker {worker / 1e9:.2f}, all processes {together / 1e9:.1f}; "
        f"{result['classifier']} {result['accuracy']:.2%} ({others}); "
        f"model card {Path(result['report']).stat().st_size / 1e6:.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--species", type=int, default=1000)
    parser.add_argument("--recipe", default="leaf", help="decides the width of a row")
    parser.add_argument("--even", action="store_true", help="as many rows of each species, not a long tail")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as root:
            fill_workspace(Path(root), rows, options.species, options.recipe, options.even)
            timed = time_train(Path(root), options.workers)
            print(f"{rows:,} rows, {options.species:,} species: {timed}", flush=True)


if __name__ == "__main__":
    main()
