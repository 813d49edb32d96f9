"""How often the gate promotes a model after honest changes to a collection, and after wrong labels.

python -m benchmarks.gate DATA [--set uci] [--trials 20] [--columns 120] [--cache FOLDER]

A trial sets aside two species and a third of the other images, trains on the rest, makes one change and
trains again. For speed it uses one setting of LDA on a random choice of columns; fewer make a set harder.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.protocol import LEAF_SETS, load_set, recipe_features
from leafcore.arrays import Array
from leafcore.classifiers.predictors import squashed
from leafcore.model.trained import Model
from leafcore.recipes import load_recipe
from leafcore.recipes.candidates import list_candidates
from leafcore.sampling import assign_folds
from leafcore.training.choice import cross_validate
from leafcore.training.gate import Lineage, Opinions, Record, decide_promotion
from leafcore.training.jobs import InProcess
from leafcore.training.refit import fit_weights
from leafcore.training.splits import FOLDS, Rows

TOLERANCE = 0.01


@dataclass(frozen=True)
class Labelled:
    """Rows of the feature matrix, the names that they were given, and the night on which each came."""

    rows: Array
    names: Array
    nights: Array

    def plus(self, rows: Array, names: Array | str, night: int = 1) -> Labelled:
        more = rows, np.broadcast_to(np.array(names, object), len(rows)), np.full(len(rows), night)
        return Labelled(*map(np.concatenate, zip(vars(self).values(), more, strict=True)))

    def relabelled(self, at: Array, names: Array | str) -> Labelled:
        changed = replace(self, names=self.names.copy(), nights=self.nights.copy())
        changed.names[at], changed.nights[at] = names, 1
        return changed


def changes(truth: Array, random: np.random.Generator) -> Iterator[tuple[str, bool, Labelled, Labelled]]:
    """Each change's name, whether it is honest, and the collection before and after it.

    Rows from len(truth) on are the same images as another scanner would give them.
    """
    species, counts = np.unique(truth, return_counts=True)
    a, b, new, other = random.permutation(species[counts >= np.median(counts)])[:4]
    known = species[(counts >= 5) & ~np.isin(species, [new, other])]
    of = {name: random.permutation(np.flatnonzero(truth == name)) for name in species}
    kept = np.concatenate([of[name][len(of[name]) // 3 :] for name in known])
    spare = random.permutation(np.concatenate([of[name][: len(of[name]) // 3] for name in known]))
    base, ten, rest = Labelled(kept, truth[kept], np.zeros(len(kept), int)), spare[:10], spare[10:]
    old_a, old_b, some = (
        np.flatnonzero(base.names == a),
        np.flatnonzero(base.names == b),
        random.permutation(len(kept)),
    )

    def wrong(rows: Array) -> Array:
        return np.array([random.choice(known[known != name]) for name in truth[rows]], object)

    def added(rows: Array) -> Labelled:
        return base.plus(rows, truth[rows])

    def put_right(mistaken: Labelled) -> tuple[Labelled, Labelled]:
        at = np.flatnonzero(mistaken.names != truth[mistaken.rows])
        before = replace(mistaken, nights=0 * mistaken.nights)
        return before, before.relabelled(at, truth[mistaken.rows[at]])

    # Like the other names, so that only the images can give a mistake away.
    renamed, misspelt = f"R{a.lower()}", f"M{a.lower()}"
    twentieth, scanned = some[: len(some) // 20], spare[:40]
    yield "10 more images", True, base, added(ten)
    yield "half as many again", True, base, added(spare)
    yield "40 from another scanner", True, base, base.plus(scanned + len(truth), truth[scanned])
    yield (
        "one species from another scanner",
        True,
        base,
        base.plus(spare[truth[spare] == a][:10] + len(truth), a),
    )
    yield "two new species", True, base, added(np.concatenate([of[new], of[other]]))
    yield "a new species of 3", True, base, added(of[new][:3])
    yield "a species renamed", True, base, base.relabelled(old_a, renamed)
    yield "5% of labels put right", True, *put_right(base.relabelled(twentieth, wrong(kept[twentieth])))
    yield "a third of a species put right", True, *put_right(base.relabelled(old_b[::3], a))
    yield "a misspelt name merged", True, *put_right(base.relabelled(old_a[:3], misspelt))
    yield "a species split off", True, *put_right(base.plus(of[new][: len(old_a)], a))

    yield "10 wrong labels", False, base, base.plus(ten, wrong(ten))
    yield "10 wrong, honest ones later", False, base, base.plus(ten, wrong(ten)).plus(rest, truth[rest], 2)
    yield "15 wrong among 50", False, base, added(spare[15:50]).plus(spare[:15], wrong(spare[:15]))
    yield "3 to 10 in the wrong folder", False, base, base.plus(spare[truth[spare] == b][:10], a)
    yield "40 wrong from another scanner", False, base, base.plus(scanned + len(truth), wrong(scanned))
    yield "10 old labels made wrong", False, base, base.relabelled(some[:10], wrong(kept[some[:10]]))
    yield "two species swapped", False, base, base.relabelled(old_a, b).relabelled(old_b, a)
    yield "half a species misspelt", False, base, base.relabelled(old_a[::2], misspelt)
    yield "a new species under an old name", False, base, base.plus(of[new][:10], a)


def train(features: Array, collection: Labelled) -> tuple[Record, Model]:
    recipe = load_recipe("leaf")
    species, labels = np.unique(collection.names, return_inverse=True)
    own, matrix = np.arange(len(labels)), features[collection.rows]
    rows = Rows(labels, own, assign_folds(labels, own, FOLDS), 0)
    candidates = list_candidates(recipe.training, ["lda"])
    validated = cross_validate(matrix, rows, recipe.training, [candidates[len(candidates) // 2]], InProcess())
    opinions = Opinions(
        validated.predictions.ranked[:, :3], validated.predictions.probabilities[:, 0], validated.familiarity
    )
    weights = fit_weights(validated, [""] * len(labels), recipe.spans)["weights"]
    return Record(list(species), labels, own, opinions), Model(recipe, list(species), weights, {})


def trial(
    features: Array, truth: Array, columns: int, seed: int
) -> Iterator[tuple[str, bool, Record, Record, Lineage]]:
    """What the gate is shown for each change."""
    random = np.random.default_rng(seed)
    features = features[:, random.permutation(features.shape[1])[:columns]]
    # Another scanner moves every feature by about its spread within a species.
    spread = np.mean([features[truth == name].std(axis=0) for name in np.unique(truth)], axis=0)
    features = np.vstack([features, features + spread * random.normal(0, 1, len(spread))], dtype=np.float32)
    trained_on = None
    for name, honest, before, after in changes(truth.astype(object), random):
        if before is not trained_on:
            (present, model), trained_on = train(features, before), before
        earlier = np.where(np.arange(len(after.rows)) < len(before.rows), np.arange(len(after.rows)), -1)
        fresh = features[after.rows[earlier < 0]]
        shares = model.weights.pipeline.probabilities(fresh)
        added = Opinions(
            np.argsort(-shares, axis=1)[:, :3],
            shares.max(axis=1),
            model.familiarity(squashed(fresh, model.weights.pipeline.squash)),
        )
        yield (
            name,
            honest,
            present,
            train(features, after)[0],
            Lineage(after.rows, earlier, after.nights, added),
        )


def promotions(
    features: Array, truth: Array, columns: int, trials: int
) -> tuple[Counter[tuple[str, bool]], float]:
    """How often each change was promoted, and the mean accuracy of the models that it met."""
    promoted: Counter[tuple[str, bool]] = Counter()
    accuracies = []
    for seed in range(trials):
        for name, honest, present, new, lineage in trial(features, truth, columns, seed):
            promoted[name, honest] += decide_promotion(present, new, lineage, {}, TOLERANCE).promote
        accuracies.append((present.opinions.ranked[:, 0] == present.labels).mean())
    return promoted, float(np.mean(accuracies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", action="append", help=f"default: {', '.join(LEAF_SETS)}")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--columns", type=int, default=120)
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")
    options = parser.parse_args()
    for name in options.set or LEAF_SETS:
        paths, truth = load_set(options.data / name)
        features = recipe_features(options.cache, "leaf", name, paths)
        promoted, accuracy = promotions(features, truth, options.columns, options.trials)
        print(f"{name}: production is right {accuracy:.0%} of the time. Promoted, of {options.trials}:")
        for (change, honest), count in promoted.items():
            print(f"  {'honest' if honest else 'wrong':8}{change:34}{count:4}", flush=True)


if __name__ == "__main__":
    main()
