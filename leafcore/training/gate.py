"""Whether a new model may replace the one in production. docs/operations.md has the rules and rates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import stats

from leafcore.arrays import Array, Mask
from leafcore.classifiers.predictors import KEEP_KNOWN
from leafcore.name_forms import SCIENTIFIC, form_of
from leafcore.taxa import parse_name

_CONFIDENT = 0.8
_WORSE_LEVEL = 0.025
_DISPUTE_LEVEL = 0.01
# Honest batches differ from each other, so the past counts as this many labels however many there were.
_PAST_LABELS = 100
_EXTRA_DISPUTES = 0.02
_MIXED, _FEWEST_MIXED = 0.25, 4
_LOST, _FEWEST_LOST = 0.1, 5
_LISTED = 200


@dataclass(frozen=True)
class Decision:
    """`disputed` lists the `source`, `label` and `suggested` species of labels that hold a model back."""

    promote: bool
    reason: str
    disputed: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Opinions:
    """A model's answers for images that it was not fitted on. `ranked` is (n, 3) classes, or -1 for none."""

    ranked: Array
    confidence: Array
    familiarity: Array

    def __getitem__(self, rows: Array) -> Opinions:
        return Opinions(self.ranked[rows], self.confidence[rows], self.familiarity[rows])

    def against(self, labels: Array) -> Mask:
        """Where it is confident of another class, or the label is not even among its first three."""
        sure_of_another = (self.ranked[:, 0] != labels) & (self.confidence >= _CONFIDENT)
        unranked = (self.ranked != labels[:, None]).all(axis=1)
        against: Mask = (sure_of_another | unranked) & (self.ranked[:, 0] >= 0)
        return against


@dataclass(frozen=True)
class Record:
    """A model's training images: `labels` index `species`, and `opinions` are out of fold."""

    species: list[str]
    labels: Array
    groups: Array
    opinions: Opinions


@dataclass(frozen=True)
class Lineage:
    """For each image of the new model: its `source`, its row in the present one or -1, and its `batch`.

    Labels that arrived together share a batch. `added` is the present model's opinion of the rows with -1.
    """

    sources: Sequence[Any]
    earlier: Array
    batches: Array
    added: Opinions


def decide_promotion(
    present: Record, new: Record, lineage: Lineage, synonyms: Mapping[str, str], tolerance: float
) -> Decision:
    """Hold the new model if it is worse on the present one's specimens, or its labels look wrong."""
    shared = np.flatnonzero(lineage.earlier >= 0)
    if not len(shared):
        return Decision(False, "it shares no specimen with the production model, so they cannot be compared")
    odd_names = _check_forms(present.species, new.species)
    names, classes = _common_classes(present, new, lineage.earlier, synonyms)
    present = Record(names, classes[present.labels], present.groups, _renamed(present.opinions, classes))
    new, lineage = replace(new, species=names), replace(lineage, added=_renamed(lineage.added, classes))
    findings = [
        _compare(present, new, lineage.earlier[shared], shared, tolerance),
        odd_names,
        _check_species(present, new, lineage.earlier[shared], shared, tolerance)
        or _check_images(present, new, lineage.earlier[shared], tolerance),
        _check_labels(present, new, lineage),
    ]
    promote = all(finding.promote for finding in findings if finding)
    deciding = [finding for finding in findings if finding and finding.promote == promote]
    return Decision(promote, "; ".join(finding.reason for finding in deciding), deciding[-1].disputed)


def _common_classes(
    present: Record, new: Record, earlier: Array, synonyms: Mapping[str, str]
) -> tuple[list[str], Array]:
    """The species of both models, the new one's first, and the index there of each of the present one's.

    A species has only changed its name if the synonyms say so, or if all of it went to one name that is new.
    The indices end with -1, so that -1 stays -1.
    """
    names, classes = {name: index for index, name in enumerate(new.species)}, []
    moves = np.unique(np.column_stack([present.labels[earlier], new.labels])[earlier >= 0], axis=0)
    went_to: list[list[str]] = [[] for _ in present.species]
    for index, target in moves.tolist():
        went_to[index].append(new.species[target])
    old_names, new_names = set(present.species), set(new.species)
    for name, targets in zip(present.species, went_to, strict=True):
        if name not in new_names and len(targets) == 1 and targets[0] not in old_names:
            name = targets[0]
        classes.append(names.setdefault(name if name in names else synonyms.get(name, name), len(names)))
    return list(names), np.array([*classes, -1])


def _renamed(opinions: Opinions, classes: Array) -> Opinions:
    return replace(opinions, ranked=classes[opinions.ranked])


def _compare(present: Record, new: Record, old_rows: Array, new_rows: Array, tolerance: float) -> Decision:
    """Paired, on the present model's labels. The new one's answer is its first among the species of both."""
    labels, ranked = present.labels[old_rows], new.opinions.ranked[new_rows]
    answers = ranked[np.arange(len(ranked)), np.isin(ranked, present.labels).argmax(axis=1)]
    was_right, is_right = present.opinions.ranked[old_rows, 0] == labels, answers == labels
    # Images that were split off as a new species, and are known for it, have no right answer among the old.
    split_off = (ranked[:, 0] == new.labels[new_rows]) & ~np.isin(ranked[:, 0], present.labels)
    is_right = np.where(split_off, was_right, is_right)
    scores = f"{is_right.mean():.1%} against {was_right.mean():.1%} on {len(labels):,} shared images"
    # A sign test over specimens, since a few change sides whenever the folds do.
    change = np.bincount(present.groups[old_rows], is_right.astype(int) - was_right)
    lost, gained = int((change < 0).sum()), int((change > 0).sum())
    if (
        -change.sum() > tolerance * len(labels)
        and stats.binom.sf(lost - 1, lost + gained, 0.5) < _WORSE_LEVEL
    ):
        return Decision(False, f"it is worse than the production model: {scores}")
    return Decision(True, f"it is no worse than the production model: {scores}")


def _check_species(
    present: Record, new: Record, old_rows: Array, new_rows: Array, tolerance: float
) -> Decision | None:
    """What `_compare` cannot see: species that have vanished, or that go by two names."""
    labels, first = present.labels[old_rows], new.opinions.ranked[new_rows, 0]
    forgotten = present.labels[~np.isin(present.labels, np.union1d(labels, new.labels))]
    if len(forgotten) > tolerance * len(present.labels):
        return Decision(
            False,
            f"it has lost {len(np.unique(forgotten)):,} of the production model's species, "
            f"such as {new.species[np.bincount(forgotten).argmax()]}",
        )
    # Each way round: images that kept their name are given the new one, and those that took it the old one.
    now, known = new.labels[new_rows], np.unique(present.labels)
    other = np.where(now == labels, first, np.where(first == labels, now, labels))
    mixed = (present.opinions.ranked[old_rows, 0] == labels) & ~np.isin(other, known)
    pairs, counts = np.unique(np.column_stack([labels, other])[mixed], axis=0, return_counts=True)
    images = np.bincount(labels)
    for (species, newcomer), count in zip(pairs, counts, strict=True):
        if count >= max(_FEWEST_MIXED, _MIXED * images[species]):
            return Decision(
                False,
                f"it mixes up {count:,} images of {new.species[species]} with the new species "
                f"{new.species[newcomer]}, which may be the same plant under another name",
            )
    return None


def _check_images(present: Record, new: Record, old_rows: Array, tolerance: float) -> Decision | None:
    """Accuracy on the images that remain says nothing of those that were away."""
    before = np.bincount(present.labels, minlength=len(new.species))
    lost = before - np.bincount(present.labels[old_rows], minlength=len(new.species))
    of_halved_species = lost[2 * lost > before].sum()
    overall = lost.sum() >= _FEWEST_LOST and lost.sum() > max(_LOST, tolerance) * before.sum()
    if overall or (of_halved_species >= _FEWEST_LOST and of_halved_species > tolerance * before.sum()):
        return Decision(
            False,
            f"it has lost {lost.sum():,} of the production model's {before.sum():,} images, "
            f"such as {lost.max():,} of {new.species[lost.argmax()]}",
        )
    return None


def _check_forms(known: list[str], species: list[str]) -> Decision | None:
    """A date or a folder of daily work may have been taken for a class. A Latin species is always welcome."""
    forms = {SCIENTIFIC, *map(form_of, known)}
    genera = {parse_name(name).genus for name in known} - {None}
    odd = [name for name in species if form_of(name) not in forms and not _names_a_genus(name, genera)]
    if not odd:
        return None
    return Decision(
        False,
        f"{len(odd):,} of its new classes, such as {odd[0]!r}, "
        f"do not look like the production model's names, such as {known[0]!r}",
    )


def _names_a_genus(name: str, known: set[str | None]) -> bool:
    return parse_name(name).genus in known or name.rstrip(".").endswith((" sp", " spp"))


def _check_labels(present: Record, new: Record, lineage: Lineage) -> Decision | None:
    """Test the new and changed labels together, by batch and by species, so that none hides among others."""
    added = lineage.earlier < 0
    # The present model was fitted on the relabelled images, so only its out-of-fold opinion of them counts.
    opinions = present.opinions[lineage.earlier]
    for name, values in vars(lineage.added).items():
        getattr(opinions, name)[added] = values
    known = np.isin(new.labels, present.labels)
    offered = np.where(added, known, present.labels[lineage.earlier] != new.labels)
    if not offered.any():
        return None
    pairs = np.unique(lineage.batches * len(new.species) + new.labels, return_inverse=True)[1]
    # On a name or a scanner that is new to the present model, the new one has to object as well.
    competent = known & ~_from_elsewhere(
        offered, opinions.familiarity < 1 - KEEP_KNOWN, pairs, lineage.batches
    )
    disputed = offered & opinions.against(new.labels) & (competent | new.opinions.against(new.labels))

    usual = _usual_disputes(present)[new.labels]
    ways, offers = (np.zeros_like(pairs), lineage.batches, new.labels, pairs), np.flatnonzero(offered)
    chance, rows = min(
        (_oddest(parts, offers, disputed, usual) for parts in ways), key=lambda found: found[0]
    )
    if chance >= _DISPUTE_LEVEL:
        return Decision(True, f"production disputes {_share(disputed[offered])}")
    where = ""
    if len(rows) < len(offers):
        first, *others = np.unique(new.labels[rows])
        where = " that came together" if others else f" of {new.species[first]}"
    listed = np.flatnonzero(disputed)
    listed = listed[np.lexsort((-opinions.confidence[listed], ~np.isin(listed, rows)))][:_LISTED]
    return Decision(
        False,
        f"the production model confidently disputes {_share(disputed[rows])}{where}",
        [
            {
                "source": str(lineage.sources[row]),
                "label": new.species[new.labels[row]],
                "suggested": new.species[opinions.ranked[row, 0]],
            }
            for row in listed.tolist()
        ],
    )


def _from_elsewhere(offered: Mask, strange: Mask, pairs: Array, batches: Array) -> Mask:
    """Strange images in whose batch the other species look strange too."""

    def of_other_species(counted: Mask) -> Array:
        counts: Array = np.bincount(batches, counted)[batches] - np.bincount(pairs, counted)[pairs]
        return counts

    elsewhere: Mask = strange & (2 * of_other_species(offered & strange) > of_other_species(offered))
    return elsewhere


def _usual_disputes(present: Record) -> Array:
    """Per species, the share of honest labels that it may dispute: a little more than out of fold."""
    own, size = present.opinions.against(present.labels), len(present.species)
    overall = (own.sum() + 0.5) / (len(own) + 1)
    disputes, counts = np.bincount(present.labels, own, size), np.bincount(present.labels, minlength=size)
    usual: Array = np.maximum(overall, (disputes + 5 * overall) / (counts + 5)) + _EXTRA_DISPUTES
    return usual.clip(max=0.99)


def _oddest(parts: Array, rows: Array, disputed: Mask, usual: Array) -> tuple[float, Array]:
    """Of `rows` divided by `parts`, the chance of disputes as unlikely as one part has, and that part."""
    _, members, counts = np.unique(parts[rows], return_inverse=True, return_counts=True)
    disputes, rates = np.bincount(members, disputed[rows]), np.bincount(members, usual[rows]) / counts
    chances, suspects = np.ones(len(counts)), disputes > rates * counts
    chances[suspects] = stats.betabinom.sf(
        disputes[suspects] - 1,
        counts[suspects],
        _PAST_LABELS * rates[suspects],
        _PAST_LABELS * (1 - rates[suspects]),
    )
    return float(chances.min() * len(counts)), rows[members == chances.argmin()]


def _share(disputed: Mask) -> str:
    return f"{disputed.sum():,} of {len(disputed):,} new or changed labels"
