import cv2
import numpy as np
import pytest

from benchmarks.protocol import train
from benchmarks.unknown import unknown
from leafcore.errors import InputError
from leafcore.model.answers import Identification, Ranked, combine
from leafcore.recipes import load_recipe
from tests.support.leaves import A, B, C, D, leaf
from tests.support.models import KNOWN, trained


def statuses(images, **options):
    return [answer.status for answer in trained().identify(images, **options)]


def test_new_leaves_of_known_species_are_named_and_about_95_percent_kept():
    names = [name for name in KNOWN for _ in range(25)]
    answers = trained().identify([leaf(name, 100 + index) for index, name in enumerate(names)])
    assert [answer.top[0].species for answer in answers] == names
    assert np.mean([answer.species == name for answer, name in zip(answers, names, strict=True)]) > 0.87


def test_a_species_never_seen_is_unknown_and_still_ranked():
    answers = trained().identify([leaf(D, seed) for seed in range(8)])
    assert {(answer.status, answer.species, len(answer.top)) for answer in answers} == {("unknown", None, 3)}


def test_what_is_no_leaf_is_unknown():
    mug = np.full((300, 400, 3), 240, np.uint8)
    cv2.rectangle(mug, (100, 80), (250, 240), (30, 60, 160), -1)
    cv2.circle(mug, (260, 160), 45, (30, 60, 160), 14)
    assert statuses(mug) == ["unknown"]


def test_the_threshold_moves():
    assert statuses(leaf(D, 0), keep_known=1) == ["identified"]
    assert statuses([leaf(A, seed) for seed in range(100, 110)], keep_known=0.05).count("unknown") > 6


def test_a_bad_image_fails_alone_with_its_reason(tmp_path):
    blank = np.full((200, 200, 3), 255, np.uint8)
    answers = trained().identify([b"not an image", leaf(A, 0), blank, tmp_path / "absent.jpg"], keep_known=1)
    assert [answer.status for answer in answers] == ["failed", "identified", "failed", "failed"]
    assert all(answer.reason and not answer.top for answer in answers if answer.status == "failed")


def test_a_training_image_is_its_own_most_similar_specimen():
    [answer] = trained().identify(leaf(B, 7), similar=3)
    assert answer.similar[0].source == f"{B}/7.jpg"
    assert [like.species for like in answer.similar] == [B] * 3
    assert answer.similar[0].distance < 0.05 < answer.similar[1].distance <= answer.similar[2].distance


def test_leaves_of_one_plant_are_averaged_and_strays_have_no_say():
    def answer(status, oak, familiarity):
        ranking = sorted([Ranked("oak", oak), Ranked("ash", 1 - oak)], key=lambda ranked: -ranked.probability)
        return Identification("leaf", status, familiarity=familiarity, top=ranking)

    leaves = [answer("identified", 0.9, 0.5), answer("identified", 0.4, 0.3), answer("unknown", 0, 0)]
    plant = combine("tree", [*leaves, Identification("torn", "failed", reason="empty")])
    assert (plant.species, plant.confidence) == ("oak", pytest.approx(0.65))


def test_a_stranger_is_given_no_high_confidence():
    answers = trained().identify([leaf(D, seed) for seed in range(8)])
    assert max(answer.confidence for answer in answers) < 0.05 < min(it.top[0].probability for it in answers)


@pytest.mark.parametrize("species", [3, 8, 36])
def test_what_differs_only_where_the_known_species_do_not_is_unknown(species):
    random, labels = np.random.default_rng(0), np.repeat(np.arange(species), 30)
    means = np.pad(random.normal(0, 1, (species, 40)), ((0, 0), (0, 260)))
    features = (means[labels] + random.normal(0, 1, (len(labels), 300))).astype(np.float32)
    model, _ = train(features[::2], labels[::2].astype(str), load_recipe("leaf"), ["lda"])
    strangers = features[1::2] + np.pad(random.normal(0, 2, (len(labels) // 2, 260)), ((0, 0), (40, 0)))
    assert np.mean(unknown(model, features[1::2])) < 0.15
    assert np.mean(unknown(model, strangers.astype(np.float32))) > 0.97


def test_a_checklist_keeps_the_ranking_to_its_species_and_names_no_leaf_that_is_plainly_another():
    listed, unlisted = trained().identify(
        [leaf(A, 7), leaf(B, 7)], checklist=[A.upper(), f"{C} L.", "Poa annua"]
    )
    assert (listed.species, listed.flags, [ranked.species for ranked in listed.top]) == (A, [], [A, C])
    assert sum(ranked.probability for ranked in listed.top) == pytest.approx(1)
    assert (unlisted.status, unlisted.flags[-1]) == ("unknown", "outside_checklist")
    with pytest.raises(InputError, match="none of the model's classes"):
        trained().identify(leaf(A, 7), checklist=["Poa annua"])
