"""A model's answer for one image, and for several of one plant."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from leafcore.classifiers.predictors import KEEP_KNOWN

# A mean over several rankings misses next to nothing if each is this long.
RANKED_FOR_A_MEAN = 20


@dataclass(frozen=True)
class Ranked:
    species: str
    probability: float


@dataclass(frozen=True)
class Similar:
    """A training image, and its distance in units of the spread within a species."""

    source: str
    species: str
    distance: float


@dataclass(frozen=True)
class Identification:
    """One answer. `species` is None unless `status` is "identified"; `reason` says why an image failed.

    `top` has the probabilities if the leaf is of a species that the model knows. `confidence` is the first
    of them, which for an unknown leaf is multiplied by its `familiarity`.
    `familiarity` is the share of known leaves that looked stranger in cross-validation.
    """

    source: str
    status: Literal["identified", "unknown", "failed"]
    species: str | None = None
    confidence: float | None = None
    familiarity: float | None = None
    top: list[Ranked] = field(default_factory=list)
    similar: list[Similar] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    reason: str | None = None


def identification_of(
    source: str,
    ranking: list[Ranked],
    familiarity: float,
    keep_known: float,
    similar: list[Similar],
    flags: list[str],
) -> Identification:
    """The first of `ranking`, or "unknown" if the leaf is stranger than `keep_known` of known ones."""
    best = ranking[0]
    if familiarity < round(1 - keep_known, 9):
        confidence = best.probability * familiarity
        return Identification(source, "unknown", None, confidence, familiarity, ranking, similar, flags)
    return Identification(
        source, "identified", best.species, best.probability, familiarity, ranking, similar, flags
    )


def on_checklist(answer: Identification, listed: Container[str], keep_known: float) -> Identification:
    """The answer among the `listed` species alone. If they have little of its probability, it is unknown.

    >>> answer = Identification("", "identified", "oak", 0.6, 0.5, [Ranked("oak", 0.6), Ranked("elm", 0.4)])
    >>> answer = on_checklist(answer, {"elm"}, keep_known=0.95)
    >>> answer.species, answer.confidence, answer.flags
    ('elm', 1.0, ['outside_checklist'])
    """
    kept = [ranked for ranked in answer.top if ranked.species in listed]
    flags = answer.flags + ["outside_checklist"] * (answer.top[0].species not in listed)
    if not kept:
        return Identification(answer.source, "unknown", None, 0.0, 0.0, [], answer.similar, flags)
    # Species beyond the end of a ranking may be on the list, so only what is known to be off it is taken out.
    unlisted = sum(ranked.probability for ranked in answer.top if ranked.species not in listed)
    share = max(1 - unlisted, sum(ranked.probability for ranked in kept))
    ranking = [Ranked(ranked.species, ranked.probability / (share or 1)) for ranked in kept]
    familiarity = min(answer.familiarity or 0.0, share)
    return identification_of(answer.source, ranking, familiarity, keep_known, answer.similar, flags)


def combine(name: str, answers: Sequence[Identification], keep_known: float = KEEP_KNOWN) -> Identification:
    """One answer for several leaves of a plant: their mean probabilities and their median familiarity.

    A mean, since leaves of one plant are not independent witnesses. Failed images have no say.

    >>> def leaf(oak):
    ...     ranking = [Ranked("oak", oak), Ranked("elm", 1 - oak)]
    ...     return Identification("", "identified", familiarity=0.5, top=ranking)
    >>> combine("tree 7", [leaf(1.0), leaf(0.5)]).top
    [Ranked(species='oak', probability=0.75), Ranked(species='elm', probability=0.25)]
    """
    usable = [answer for answer in answers if answer.status != "failed"]
    if not usable:
        return Identification(name, "failed", reason=answers[0].reason)
    # A stray leaf or a photograph of a label should not sway the leaves that the model recognises.
    voters = [answer for answer in usable if answer.status == "identified"] or usable
    totals: dict[str, float] = {}
    for ranked in (ranked for answer in voters for ranked in answer.top):
        totals[ranked.species] = totals.get(ranked.species, 0) + ranked.probability / len(voters)
    ranking = [Ranked(*item) for item in sorted(totals.items(), key=lambda item: -item[1])]
    familiarity = sorted(answer.familiarity or 0.0 for answer in usable)[len(usable) // 2]
    nearest = sorted((like for answer in usable for like in answer.similar), key=lambda like: like.distance)
    similar = list({like.source: like for like in reversed(nearest)}.values())[::-1]
    similar.sort(key=lambda like: like.distance)
    flags = sorted({flag for answer in usable for flag in answer.flags})
    first = usable[0]
    return identification_of(
        name, ranking[: len(first.top)], familiarity, keep_known, similar[: len(first.similar)], flags
    )


def of_several_leaves(leaves: Sequence[Identification], top: int, keep_known: float) -> Identification:
    """The answer for an image from those for its leaves, flagged if they name different species.

    >>> oak = Identification("scan", "identified", "oak", familiarity=0.5, top=[Ranked("oak", 1)])
    >>> elm = Identification("scan", "identified", "elm", familiarity=0.5, top=[Ranked("elm", 1)])
    >>> answer = of_several_leaves([oak, elm, oak], top=1, keep_known=0.95)
    >>> answer.species, answer.flags
    ('oak', ['leaves_disagree'])
    """
    answer = combine(leaves[0].source, leaves, keep_known)
    flags = list(dict.fromkeys(flag for leaf in leaves for flag in leaf.flags))
    disagree = len({leaf.top[0].species for leaf in leaves}) > 1
    return replace(answer, top=answer.top[:top], flags=flags + ["leaves_disagree"] * disagree)
