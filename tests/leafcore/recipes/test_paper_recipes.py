import numpy as np
import pytest

from leafcore.errors import ImageError
from leafcore.extraction import extract
from leafcore.recipes import load_recipe
from leafcore.recipes.candidates import list_candidates
from tests.support.shapes import blade, on_white, rectangle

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
        name: [candidate.classifier for candidate in list_candidates(load_recipe(name).training)]
        for name in COLUMNS
    }
    assert {svm.kernel for svm in field["diruberto2014"]} == {"linear", "quadratic", "rbf"}
    assert {svm.loss for svm in field["diruberto2014"]} == {"hinge"}
    ann, knn, forest = field["ariyapadath2021"]
    assert (ann.layers, ann.units, ann.activation, knn.k, forest.trees) == (2, 400, "logistic", 5, 200)
    assert [pnn.sigma for pnn in field["sandalwood"]] == [0.05]
