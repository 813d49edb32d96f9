import numpy as np
import pytest
from scipy import stats

from benchmarks.gate import promotions
from leafcore.training.gate import Lineage, Opinions, Record, decide_promotion

SPECIES = [*"abcde"]
LABELS = np.repeat(np.arange(5), 40)


def saying(classes, confidence=0.99, familiarity=0.5):
    """Opinions whose second and third choices are the next two of the first five classes."""
    classes = np.array(classes, int)
    ranked = np.column_stack([classes, (classes + 1) % 5, (classes + 2) % 5])
    return Opinions(ranked, np.full(len(classes), confidence), np.full(len(classes), familiarity))


def changed(values, rows, to):
    values = values.copy()
    values[rows] = to
    return values


def gate(labels=LABELS, answers=None, *, was=LABELS, added=None, batches=None, species=SPECIES, **options):
    """The first 200 images are the present model's, which answered `was`. The new one learns its labels."""
    rows = np.arange(len(labels))
    present = Record(SPECIES, LABELS, options.get("groups", np.arange(200)), saying(was))
    new = Record(species, labels, rows, saying(labels if answers is None else answers))
    earlier = options.get("earlier", np.where(rows < 200, rows, -1))
    lineage = Lineage(rows, earlier, 0 * rows if batches is None else batches, added or saying([]))
    return decide_promotion(
        present, new, lineage, options.get("synonyms", {}), options.get("tolerance", 0.01)
    )


@pytest.mark.parametrize(("lost", "gained"), [(3, 0), (5, 0), (6, 0), (12, 8), (20, 8), (0, 10)])
def test_a_model_is_worse_when_an_exact_sign_test_says_so(lost, gained):
    decision = gate(answers=changed(LABELS, slice(lost), 1), was=changed(LABELS, slice(40, 40 + gained), 0))
    worse = stats.binomtest(lost, lost + gained, alternative="greater").pvalue < 0.025
    assert decision.promote != worse
    assert f"{(200 - lost) / 200:.1%} against {(200 - gained) / 200:.1%}" in decision.reason


def test_a_loss_within_the_tolerance_or_on_one_specimen_is_none():
    answers = changed(LABELS, slice(8), 1)
    assert not gate(answers=answers, tolerance=0.035).promote
    assert gate(answers=answers, tolerance=0.04).promote
    assert gate(answers=answers, groups=np.arange(200) // 8).promote


def test_a_wrong_batch_cannot_hide_among_later_honest_ones():
    offered = np.tile(np.arange(5), 101)
    labels, opinion = np.append(LABELS, offered), saying(changed(offered, slice(5), (offered[:5] + 1) % 5))
    assert gate(labels, added=opinion).promote
    decision = gate(labels, added=opinion, batches=np.repeat([0, 1, 2], [200, 5, 500]))
    assert not decision.promote
    assert "5 of 5" in decision.reason
    assert decision.disputed[0] == {"source": "200", "label": "a", "suggested": "b"}


def test_a_wrong_folder_cannot_hide_in_an_honest_batch():
    offered = np.append([4] * 5, np.tile(np.arange(4), 100))
    decision = gate(np.append(LABELS, offered), added=saying(changed(offered, slice(5), 0)))
    assert decision.reason.endswith("5 of 5 new or changed labels of e")


def test_images_from_a_strange_scanner_are_disputed_only_if_the_new_model_agrees():
    labels, opinion = np.append(LABELS, [0, 4] * 5), saying([1] * 10, familiarity=0.0)
    assert gate(labels, added=opinion).promote
    assert not gate(labels, changed(labels, slice(200, None), 1), added=opinion).promote


def test_a_strange_plant_under_a_known_name_is_disputed():
    assert not gate(np.append(LABELS, [0] * 10), added=saying([1] * 10, familiarity=0.0)).promote


def test_a_model_that_is_seldom_sure_still_disputes_labels_that_it_does_not_rank():
    labels = np.append(LABELS, [0] * 10)
    assert gate(labels, added=saying([4] * 10, confidence=0.4)).promote
    assert not gate(labels, added=saying([1] * 10, confidence=0.4)).promote


def test_a_species_that_it_often_gets_wrong_is_judged_by_its_own_rate():
    labels, opinion = np.append(LABELS, [0] * 10), saying([1] * 5 + [0] * 5)
    assert not gate(labels, added=opinion).promote
    assert gate(labels, added=opinion, was=changed(LABELS, slice(16), 1)).promote


def test_old_specimens_may_be_put_right_but_not_made_wrong():
    labels = changed(LABELS, slice(4), 1)
    assert gate(labels, was=labels).promote
    assert "disputes 4 of 4" in gate(labels).reason


def test_species_are_merged_by_synonym_and_not_by_accident():
    merged = np.minimum(LABELS, 3)
    assert not gate(merged, species=SPECIES[:4]).promote
    assert gate(merged, species=SPECIES[:4], synonyms={"e": "d"}).promote


def test_a_new_name_must_be_another_plant():
    labels, options = np.append(LABELS, [5] * 40), {"species": [*SPECIES, "f"], "added": saying([0] * 40)}
    assert gate(labels, **options).promote
    decision = gate(labels, changed(labels, slice(15), 5), **options)
    assert not decision.promote
    assert "15 images of a with the new species f" in decision.reason


def test_a_model_that_has_lost_a_species_or_all_specimens_is_held():
    assert "lost 1 of the production model's species, such as e" in gate(LABELS[:160]).reason
    assert "shares no specimen" in gate(earlier=np.full(200, -1), added=saying(LABELS)).reason


@pytest.mark.parametrize(
    ("lost", "promoted"),
    [
        (np.arange(0, 200, 10), True),
        (np.arange(0, 200, 8), False),
        (np.arange(20), True),
        (np.arange(21), False),
    ],
)
def test_so_is_one_that_has_lost_over_a_tenth_of_its_images(lost, promoted):
    kept = np.delete(np.arange(200), lost)
    assert gate(LABELS[kept], earlier=kept).promote == promoted


@pytest.mark.parametrize(
    ("name", "promoted"), [("f", True), ("Acer rubrum", True), ("2027-01-05", False), ("to sort", False)]
)
def test_a_new_class_must_look_like_a_name(name, promoted):
    labels = np.append(LABELS, [5] * 40)
    assert gate(labels, species=[*SPECIES, name], added=saying([0] * 40)).promote == promoted


@pytest.mark.parametrize(("apart", "accuracy", "missed"), [(2.0, (0.99, 1), 1), (0.62, (0.55, 0.8), 4)])
def test_real_classifiers_let_every_honest_change_through_and_few_wrong_ones(apart, accuracy, missed):
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(14), 36)
    features = random.normal(0, apart, (14, 20))[truth] + random.normal(size=(len(truth), 20))
    promoted, reached = promotions(features, np.char.add("species ", truth.astype(str)), 20, trials=1)
    assert accuracy[0] <= reached <= accuracy[1]
    assert [name for (name, honest), count in promoted.items() if honest and not count] == []
    assert sum(count for (_, honest), count in promoted.items() if not honest) <= missed
    assert not promoted["10 wrong, honest ones later", False]
