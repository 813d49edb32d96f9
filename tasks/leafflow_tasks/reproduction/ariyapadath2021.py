"""The experiments of Ariyapadath (2021)."""

from dataclasses import replace

from leafflow_tasks.reproduction.experiments import Experiment, NamedClassifier, Publication, Setup
from leafflow_tasks.reproduction.splits import Protocol
from leafflow_tasks.reproduction.stages import filtering_stages

_SPLIT = Protocol(test=0.15, validation=0.15)
_ANN = NamedClassifier("ANN", "ann")
_CLASSIFIERS = _ANN, NamedClassifier("kNN", "knn"), NamedClassifier("RF", "rf")
_PROPOSED = Setup(("lbp", "gist", "phog"), _SPLIT, "nca")
_TIMED = "accuracy", "deviation", "seconds"
_SCORED = "accuracy", "precision", "recall", "f1", "seconds"


def _unselected(*labels: str) -> dict[str, Setup]:
    return {label: Setup(tuple(label.lower().split(" + ")), _SPLIT) for label in labels}


_SELECTORS = Experiment(
    "selectors",
    "Table 3: the best 1,000 of LBP + GIST + PHOG",
    "Selector",
    {label: replace(_PROPOSED, selector=label.lower()) for label in ("NCA", "ReliefF", "mRMR")},
    _CLASSIFIERS,
    _TIMED,
)

PAPER = Publication(
    name="ariyapadath2021",
    citation="Ariyapadath, Traitement du Signal 38(6), 2021, doi:10.18280/ts.380603",
    protocol="Each run trains on 70% of every species, stops the ANN early on 15% and tests on 15%. Scaling "
    "and selection come from the training images alone. The ANN is trained by Adam with a decorrelating "
    "preconditioner, where the paper uses conjugate gradients.",
    dataset="Swedish",
    experiments=(
        Experiment(
            "descriptors",
            "Table 1: each descriptor alone",
            "Descriptor",
            _unselected("LBP", "GIST", "PHOG", "GLCM", "HOG"),
            _CLASSIFIERS,
            _SCORED,
        ),
        Experiment(
            "combinations",
            "Table 2: descriptors combined, all three through NCA",
            "Descriptors",
            _unselected("LBP + GIST", "LBP + PHOG", "GIST + PHOG") | {"LBP + GIST + PHOG": _PROPOSED},
            _CLASSIFIERS,
            _TIMED,
        ),
        _SELECTORS,
        Experiment(
            "kept",
            "Table 4: the number of features that NCA keeps",
            "Kept",
            {str(keep): replace(_PROPOSED, keep=keep) for keep in range(600, 1401, 100)},
            (_ANN,),
            (*_SCORED, "training_loss", "validation_loss", "epochs"),
        ),
    ),
    headline=replace(_SELECTORS, rows={"NCA": _PROPOSED}),
    best=(_PROPOSED, _ANN),
    stages=filtering_stages,
    # The paper filters at full size, and the largest size that a recipe allows stands for that.
    changes={"size": 20_000, "descriptors": {"glcm": {"angles": [0]}, "hog": {}}},
    per_species={"Flavia": 50},
)
