import numpy as np
import pytest

from leafcore.classifiers.learner import candidates
from leafcore.errors import ImageError, RecipeError
from leafcore.extraction import extract
from leafcore.recipes import load_recipe
from tests.leafcore.shapes import blade, on_white, rectangle

COLUMNS = {"diruberto2014": 138, "ariyapadath2021": 1448, "sandalwood": 62}


@pytest.mark.parametrize(("name", "count"), COLUMNS.items())
def test_a_leaf_and_a_needle_give_the_published_number_of_features(name, count):
    recipe = load_recipe(name)
    images = [on_white(blade()), on_white(rectangle(400, 5, 40))]
    assert [found.features.shape for found in extract(images, recipe)] == [(count,)] * 2
    assert len(recipe.columns) == count


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_is_refused(name, level):
    (found,) = extract([np.full((300, 400, 3), level, np.uint8)], load_recipe(name))
    assert isinstance(found, ImageError)
    assert "no leaf" in str(found)


def test_each_recipe_trains_its_papers_classifiers():
    field = {
        name: [entrant.learner for entrant in candidates(load_recipe(name).training)] for name in COLUMNS
    }
    assert {svm.kernel for svm in field["diruberto2014"]} == {"linear", "quadratic", "rbf"}
    ann, knn, forest = field["ariyapadath2021"]
    assert (ann.layers, ann.units, ann.activation, knn.k, forest.trees) == (2, 400, "logistic", 5, 200)
    assert [pnn.sigma for pnn in field["sandalwood"]] == [0.05]


def test_a_user_combines_descriptors_of_different_papers(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'segmentation.method = "histogram_valley"\n'
        "[descriptors]\ngist = {}\nveins = {}\n"
        'coarse = { method = "glcm", levels = 8, angles = [0, 90] }\n'
    )
    recipe = load_recipe(path)
    (found,) = extract([on_white(blade())], recipe)
    assert len(found.features) == 512 + 3 + 40
    assert "coarse_contrast_90" in recipe.columns


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("descriptors.glcm.level = 8", r"descriptors\.glcm\.level: .*'levels'"),
        ("descriptors.glcm.levels = 1000", r"descriptors\.glcm\.levels: "),
        ("descriptors.glcm.angles = [30]", r"descriptors\.glcm\.angles"),
        ("descriptors.lpb = {}", r"descriptors\.lpb.*'lbp'"),
        ("descriptors.gist.scales = 3", r"descriptors\.gist\.scales: "),
        ('descriptors.shape_ratios.ratios = ["solidty"]', r"descriptors\.shape_ratios\.ratios: .*'solidity'"),
        ('segmentation = { method = "fixed_threshold", threshold = 235 }', r"segmentation\.threshold: "),
        ('training.selector = "pca"', r"training\.selector: "),
    ],
)
def test_a_mistake_names_its_key(tmp_path, line, message):
    path = tmp_path / "mine.toml"
    path.write_text(f'extends = "diruberto2014"\n{line}\n')
    with pytest.raises(RecipeError, match=message):
        load_recipe(path)
