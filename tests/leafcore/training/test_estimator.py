import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import leafcore
from leafcore.classifiers import CLASSIFIERS
from leafcore.classifiers.pnn import PNNClassifier
from leafcore.errors import RecipeError
from tests.support.blobs import blobs


@pytest.mark.parametrize(
    "estimator", [PNNClassifier(1.0), leafcore.make_classifier("lda")], ids=["pnn", "lda"]
)
def test_scikit_learn_accepts_our_estimators(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("name", ["auto", *CLASSIFIERS])
def test_every_classifier_learns_named_classes(name):
    names = np.array(["oak", "ash", "elm"])
    (features, labels), (held, truth) = blobs(3, 10, apart=2), blobs(3, 20, apart=2, seed=1)
    fitted = leafcore.make_classifier(name).fit(features, names[labels], groups=np.arange(30) // 2)
    assert fitted.score(held, names[truth]) > 0.9
    np.testing.assert_allclose(fitted.predict_proba(held).sum(axis=1), 1)
    assert name in ("auto", fitted.classifier_)


def test_a_mistyped_classifier_is_refused_at_once():
    with pytest.raises(RecipeError, match="did you mean 'svm'"):
        leafcore.make_classifier("svn")
