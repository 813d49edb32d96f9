"""The experiments of Nakul Dev, Vivek and Benaka Santhosh."""

from leafflow_tasks.reproduction.experiments import (
    Experiment,
    NamedClassifier,
    Publication,
    Setup,
    cumulative,
)
from leafflow_tasks.reproduction.splits import Protocol
from leafflow_tasks.reproduction.stages import segmentation_stages

_SPLIT = Protocol(test=10, most_training=40)
_PNN = NamedClassifier("PNN", "pnn")
_STEPS = cumulative(
    {
        "Polar Fourier": ("polar_fourier",),
        "With shape ratios": ("shape_ratios",),
        "With colour means": ("colour_moments_mean",),
        "With colour deviations": ("colour_moments_deviation",),
        "With colour skewness": ("colour_moments_skewness",),
        "With colour kurtosis": ("colour_moments_kurtosis",),
    },
    _SPLIT,
)
_PROPOSED = Setup((*_STEPS["With colour skewness"].columns, "veins", "lacunarity"), _SPLIT)
_GROUPS = Experiment(
    "groups",
    "Feature groups, added one by one",
    "Features",
    _STEPS | {"With veins and lacunarity, without kurtosis": _PROPOSED},
    (_PNN,),
)

PAPER = Publication(
    name="sandalwood",
    citation="Nakul Dev, Vivek and Benaka Santhosh, Sandalwood Tree Identification using Probabilistic "
    "Neural Network as a Classifiers",
    protocol="Each run tests ten images of every species, or half if it has under twenty, and trains on up "
    "to forty others. Scaling comes from the training images alone.",
    dataset="Flavia",
    experiments=(_GROUPS,),
    headline=_GROUPS,
    best=(_PROPOSED, _PNN),
    stages=segmentation_stages,
    changes={"descriptors": {"colour_moments": {"kurtosis": True}}},
)
