import json
from fractions import Fraction

import numpy as np
import pytest
import skops.io

import leafcore
from leafcore.classifiers import CLASSIFIERS
from leafcore.errors import ModelError
from leafcore.extraction import extract
from leafcore.model.files import CARD, CHECKSUMS
from leafcore.weights_file import TRUSTED
from tests.support.leaves import A, B, leaf
from tests.support.models import files_of, save, trained


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_saved_model_answers_as_before_whether_we_or_skops_read_it(classifier, tmp_path):
    model, images = trained(classifier), [leaf(A, 100), leaf(B, 100)]
    save(files_of(model), tmp_path)
    assert leafcore.load_model(tmp_path).identify(images, similar=2) == model.identify(images, similar=2)
    features = np.array([result.features for result in extract(images, model.recipe)])
    theirs = skops.io.load(tmp_path / "pipeline.skops", trusted=list(TRUSTED)).pipeline
    np.testing.assert_array_equal(
        theirs.probabilities(features), model.weights.pipeline.probabilities(features)
    )


@pytest.mark.parametrize("name", ["pipeline.skops", CARD, "probe-0.png"])
@pytest.mark.parametrize("damage", ["changed", "removed"])
def test_a_corrupt_model_is_refused(name, damage, tmp_path):
    file = save(files_of(trained()), tmp_path) / name
    file.unlink() if damage == "removed" else file.write_bytes(file.read_bytes()[:-1] + b"!")
    with pytest.raises(ModelError, match=f"{name} is missing or does not match its checksum"):
        leafcore.load_model(tmp_path)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(skops.io.dumps(Fraction(1, 2)), "untrusted type"), (b"no zip", "pipeline.skops is damaged")],
    ids=["foreign", "garbage"],
)
def test_a_tampered_model_is_refused_even_with_matching_checksums(weights, message, tmp_path):
    save(files_of(trained()) | {"pipeline.skops": weights}, tmp_path)
    with pytest.raises(ModelError, match=message):
        leafcore.load_model(tmp_path)


def test_a_model_whose_descriptor_has_drifted_is_refused(tmp_path, monkeypatch):
    save(files_of(trained()), tmp_path)
    key, descriptor = next(iter(trained().recipe.descriptors.items()))
    describe = type(descriptor).describe
    monkeypatch.setattr(type(descriptor), "describe", lambda self, specimen: describe(self, specimen) * 1.2)
    with pytest.raises(ModelError, match=f"{key} no longer gives its stored values"):
        leafcore.load_model(tmp_path)


def test_a_model_from_a_newer_release_is_refused(tmp_path):
    files = files_of(trained())
    save(files | {CARD: json.dumps(json.loads(files[CARD]) | {"format": 99}).encode()}, tmp_path)
    with pytest.raises(ModelError, match="newer release; upgrade leafflow"):
        leafcore.load_model(tmp_path)


def test_a_half_written_version_is_no_model(tmp_path):
    (save(files_of(trained()), tmp_path) / CHECKSUMS).unlink()
    with pytest.raises(ModelError, match="not a model version"):
        leafcore.load_model(tmp_path)
