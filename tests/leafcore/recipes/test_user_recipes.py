import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from leafcore.classifiers import CLASSIFIERS
from leafcore.errors import RecipeError
from leafcore.extraction import extract
from leafcore.preparation import PREPARATIONS
from leafcore.recipes import built_in_recipes, load_recipe, parse_recipe
from leafcore.recipes.schema import Training
from leafcore.segmentation import SEGMENTERS
from tests.support.shapes import blade, on_white


@pytest.fixture
def written(tmp_path):
    def write(text, name="mine.toml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_recipe(tmp_path / name)

    return write


def test_a_user_combines_descriptors_of_different_papers(written):
    recipe = written(
        'segmentation.method = "histogram_valley"\n'
        "[descriptors]\ngist = {}\nveins = {}\n"
        'coarse = { method = "glcm", levels = 8, angles = [0, 90] }\n'
    )
    (found,) = extract([on_white(blade())], recipe)
    assert len(found.features) == 512 + 3 + 40
    assert "coarse_contrast_90" in recipe.columns
    assert parse_recipe(recipe.document).fingerprint == recipe.fingerprint


def test_extending_changes_only_the_keys_given(written):
    recipe = written(
        'extends = "diruberto2014"\nsegmentation.threshold = 0.8\ndescriptors.hu_moments = false\n'
        "training.grids.svm.C = 1\n"
    )
    assert recipe.document["segmentation"] == {"method": "fixed_threshold", "threshold": 0.8}
    assert len(recipe.columns) == 138 - 7
    assert recipe.training.grids["svm"] == load_recipe("diruberto2014").training.grids["svm"] | {"C": 1}


def test_another_method_drops_the_settings_of_the_one_it_replaces(written):
    recipe = written('extends = "diruberto2014"\nsegmentation.method = "plain"')
    assert recipe.document["segmentation"] == {"method": "plain"}


@pytest.mark.parametrize(
    ("line", "same"),
    [
        ('training.selector = "none"', True),
        ('description = "mine"', True),
        ("preparation.side = 200", True),
        ("preparation.side = 100", False),
        ("size = 700", False),
        ("descriptors.hog = {}", False),
    ],
)
def test_the_fingerprint_follows_the_features_alone(written, line, same):
    recipe = written(f'extends = "ariyapadath2021"\n{line}')
    assert (recipe.fingerprint == load_recipe("ariyapadath2021").fingerprint) == same
    assert (recipe.training.selector is None) == ("none" in line)


def test_a_file_from_notepad_with_any_name_loads(written):
    recipe = written("[descriptors]\r\nlbp = {}\r\n", "Mein Rezept (2).toml", "utf-8-sig")
    assert (recipe.name, len(recipe.columns)) == ("Mein-Rezept-2", 256)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("descriptors.glcm.level = 8", r"descriptors\.glcm\.level: .*'levels'"),
        ("descriptors.glcm.levels = 1000", r"descriptors\.glcm\.levels: .*256"),
        ("descriptors.glcm.angles = [30]", r"descriptors\.glcm\.angles"),
        ("descriptors.glcm.angles = 45", r"descriptors\.glcm\.angles: must be a list"),
        ("descriptors.lpb = {}", r"descriptors\.lpb.*'lbp'"),
        ("descriptors.lbp = true", r"descriptors\.lbp: must be a table"),
        ("descriptors.glmc = false", r"descriptors\.glmc: "),
        ('descriptors = ["lbp"]', r"descriptors: must be a table"),
        ('descriptors."my lbp".method = "lbp"', r"descriptors\.my lbp: .*lower-case"),
        ("descriptors.gist.scales = 3", r"descriptors\.gist\.scales: unknown key"),
        ('descriptors.shape_ratios.ratios = ["solidty"]', r"shape_ratios\.ratios: there is no .*'solidity'"),
        ("segmentation.threshold = 235", r"segmentation\.threshold: "),
        ('segmentation.method = "otsu"', r"segmentation\.method: there is no 'otsu'"),
        ('training.selector = "pca"', r"training\.selector: "),
        ('training.classifiers = ["svn"]', r"training\.classifiers: .*'svm'"),
        ("training.grids.knn.neighbours = 3", r"training\.grids\.knn\.neighbours: unknown key"),
        ("training.grids.svm.C = []", r"training\.grids\.svm\.C: "),
        ("sise = 300", r"sise: .*'size'"),
        ('name = "a/b"', r"name: may hold only"),
        ("size = ", r"not valid TOML.*line 2"),
    ],
)
def test_a_mistake_names_the_file_and_its_key(written, line, message):
    with pytest.raises(RecipeError, match=rf"mine\.toml: .*{message}"):
        written(f'extends = "diruberto2014"\n{line}\n')


def test_two_descriptors_cannot_share_a_feature_name(written):
    recipe = written('[descriptors]\na = { method = "glcm" }\na_sum = { method = "glcm" }')
    with pytest.raises(RecipeError, match=r"descriptors\.a_sum: .*rename"):
        list(recipe.columns)


@pytest.mark.parametrize(
    ("name", "message"), [("sandlewood", "did you mean 'sandalwood'"), ("gone.toml", "no such recipe file")]
)
def test_an_unknown_recipe_says_what_to_do(name, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe(name)


def test_the_manuals_examples_load_and_it_names_every_recipe_method_and_key(written):
    manual = (Path(__file__).parents[3] / "docs/recipes.md").read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert len([written(example).columns for example in examples]) == 2
    names = [*built_in_recipes(), *load_recipe("sandalwood").document, *Training.model_fields]
    for name, part in (SEGMENTERS | PREPARATIONS | CLASSIFIERS).items():
        names += [name, *resolve_name(part).model_fields]
    assert [name for name in names if not re.search(rf'`"?{name}\b', manual)] == []
