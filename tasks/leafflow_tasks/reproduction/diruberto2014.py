"""The experiments of Di Ruberto and Putzu (2014)."""

from dataclasses import replace

from leafflow_tasks.reproduction.experiments import (
    Experiment,
    NamedClassifier,
    Publication,
    Setup,
    cumulative,
)
from leafflow_tasks.reproduction.splits import Protocol
from leafflow_tasks.reproduction.stages import segmentation_stages

_LINEAR = NamedClassifier("Linear SVM", "svm", "linear")
_QUADRATIC = NamedClassifier("Quadratic SVM", "svm", "quadratic")
_RBF = NamedClassifier("RBF SVM", "svm", "rbf")
_GROUPS = cumulative(
    {
        "Shape ratios": ("shape_ratios",),
        "With Hu moments": ("hu_moments",),
        "With centroid radii": ("centroid_radii",),
        "With grey moments": ("grey_moments",),
        "With co-occurrences": ("glcm",),
    },
    Protocol(test=0.2),
)
_ALL = _GROUPS["With co-occurrences"]
_TESTED = {"One per species": 1} | {f"{share}%": share / 100 for share in (10, 20, 30, 40, 50)}
_SHARES = Experiment(
    "shares",
    "Table 2: the share of images tested",
    "Tested",
    {label: Setup(_ALL.columns, Protocol(test)) for label, test in _TESTED.items()},
    (_LINEAR, _QUADRATIC, _RBF),
)

PAPER = Publication(
    name="diruberto2014",
    citation="Di Ruberto and Putzu, A fast leaf recognition algorithm based on SVM classifier and high "
    "dimensional feature vector, VISAPP 2014, doi:10.5220/0004740606010609",
    protocol="Each run tests 20% of every species, unless a row says otherwise. Scaling and the SVM's "
    "settings come from the training images alone.",
    dataset="Flavia",
    experiments=(
        _SHARES,
        Experiment(
            "groups", "Table 3: feature groups, added one by one", "Features", _GROUPS, (_LINEAR, _RBF)
        ),
    ),
    headline=replace(_SHARES, rows={"20%": _ALL}),
    best=(_ALL, _LINEAR),
    stages=segmentation_stages,
)
