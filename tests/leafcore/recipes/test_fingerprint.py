"""What may, and what may not, rename a feature table or turn a published model away."""

import pytest

import leafcore
from leafcore.descriptors import DESCRIPTORS
from leafcore.descriptors.chords import Chords
from leafcore.errors import ModelError
from leafcore.networks.views import View
from leafcore.recipes import load_recipe, parse_recipe
from leafcore.recipes.fingerprint import _covered
from leafcore.segmentation.plain.segmenter import PlainBackground
from tests.support.leaves import B, leaf
from tests.support.models import files_of, save, trained

# Under the first version of every part, as release 0.1.0 gave them.
RELEASED = {
    "leaf": "52fa2888690ab0f2",
    "diruberto2014": "2b41c1b0b0e60257",
    "ariyapadath2021": "bb3d1ff70be95446",
    "sandalwood": "21a9f6d22ec1824a",
    "leaf-deep": "c0bf092cda6dcfb5",
    "sheet": "03340ca4232d187a",
}


class ChordsWithASetting(Chords):
    unused: int = 3


@pytest.mark.parametrize(
    "recipe",
    [pytest.param(name, marks=[pytest.mark.weights] * (name in ("sheet", "leaf-deep"))) for name in RELEASED],
)
def test_released_recipes_keep_their_fingerprints(recipe):
    document = load_recipe(recipe).document
    # Workspaces and models hold their recipe as it was.
    document["descriptors"].pop("colour_pairs", None)
    if "embedding" in document["descriptors"]:
        document["descriptors"]["embedding"] |= {
            "in_place": False,
            "rim": 0,
            "blend": False,
            "bfloat16": False,
        }
    if recipe == "sheet":
        document["descriptors"]["embedding"]["views"].append({"patches": 400, "turn": 180, "mirror": True})
    assert parse_recipe(document).fingerprints[-1] == RELEASED[recipe]


def test_released_descriptors_keep_their_fingerprints():
    released = """blade_colour blade_form blade_patterns centroid_radii chords colour_moments gist glcm
        grey_moments hog hu_moments lacunarity lbp margin midrib phog polar_fourier relief shape_ratios
        veins venation"""
    recipe = parse_recipe({"name": "all", "descriptors": {key: {} for key in released.split()}})
    assert recipe.fingerprints[-1] == "5698452ef5d945f4"


def test_a_new_setting_counts_only_once_it_is_changed(tmp_path, monkeypatch):
    folder, before = save(files_of(trained()), tmp_path), load_recipe("leaf").fingerprint
    monkeypatch.setitem(DESCRIPTORS, "chords", f"{__name__}:ChordsWithASetting")
    document = load_recipe("leaf").document
    assert parse_recipe(document).fingerprint == before
    assert leafcore.load_model(folder).identify(leaf(B, 100))[0].top[0].species == B
    document["descriptors"]["chords"]["unused"] = 4
    assert before not in parse_recipe(document).fingerprints


def test_a_new_setting_of_a_view_is_left_out_too():
    class WiderView(View):
        unused: int = 3

    assert "unused" not in _covered(WiderView(size=224))


def test_a_model_answers_with_a_better_segmenter(tmp_path, monkeypatch):
    folder, before = save(files_of(trained()), tmp_path), load_recipe("leaf").fingerprint
    monkeypatch.setattr(PlainBackground, "version", PlainBackground.version + 1)
    model = leafcore.load_model(folder)
    assert model.recipe.fingerprint != before
    assert model.identify(leaf(B, 100))[0].top[0].species == B


def test_only_a_new_segmenter_may_move_the_probes_further(tmp_path, monkeypatch):
    folder, describe = save(files_of(trained()), tmp_path), Chords.describe
    monkeypatch.setattr(Chords, "describe", lambda self, specimen: 1.06 * describe(self, specimen))
    with pytest.raises(ModelError, match="chords no longer gives its stored values"):
        leafcore.load_model(folder)
    monkeypatch.setattr(PlainBackground, "version", PlainBackground.version + 1)
    assert leafcore.load_model(folder).species == trained().species


def test_a_model_is_refused_once_its_probes_disagree(tmp_path, monkeypatch):
    folder, describe = save(files_of(trained()), tmp_path), Chords.describe
    monkeypatch.setattr(Chords, "version", Chords.version + 1)
    monkeypatch.setattr(Chords, "describe", lambda self, specimen: 1.2 * describe(self, specimen))
    with pytest.raises(ModelError, match="chords no longer gives its stored values"):
        leafcore.load_model(folder)
