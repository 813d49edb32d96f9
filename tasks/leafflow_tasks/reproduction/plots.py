"""The report's charts, as data URIs. None holds a user's text, which Matplotlib would read as markup."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leafcore.arrays import Array
from leafflow_tasks.reports.page import data_uri
from leafflow_tasks.reproduction.comparison import Comparison
from leafflow_tasks.reproduction.runs import FALSE_ALARMS

COLOURS = "#2f7d4f", "#c8551b", "#3567a8"
_MOST_CURVES = 100


def box_plot(comparison: Comparison) -> str:
    """Our runs as boxes and the published means as diamonds."""
    rows = list(dict.fromkeys(line.row for line in comparison.lines))
    classifiers = list(dict.fromkeys(line.classifier for line in comparison.lines))
    axes, step = _axes(9, 1.1 + len(rows) * (0.14 + 0.16 * len(classifiers))), 0.8 / len(classifiers)
    for index, (classifier, colour) in enumerate(zip(classifiers, COLOURS, strict=False)):
        lines = [line for line in comparison.lines if line.classifier == classifier]
        heights = np.arange(len(rows)) + (index + 0.5) * step - 0.4
        axes.boxplot(
            [line.runs for line in lines],
            positions=heights,
            widths=0.7 * step,
            orientation="horizontal",
            patch_artist=True,
            label=classifier,
            boxprops={"facecolor": f"{colour}55", "edgecolor": colour},
            medianprops={"color": colour, "linewidth": 2},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            flierprops={"markeredgecolor": colour, "markersize": 4},
        )
        axes.plot([line.published["accuracy"] for line in lines], heights, "kD", markersize=4, zorder=3)
    axes.plot([], [], "kD", markersize=4, label=f"Published, on {comparison.published_on}")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel="Accuracy (%)", ylim=(len(rows) - 0.5, -0.5))
    return _drawn(axes)


def roc_plot(detections: Array) -> str:
    """`detections` is (species, FALSE_ALARMS), hardest first. The first three are drawn in `COLOURS`."""
    axes = _axes(5.2, 3.6)
    axes.plot(FALSE_ALARMS, detections[len(COLOURS) : _MOST_CURVES].T, color="#c5cec4", linewidth=0.8)
    for curve, colour in zip(detections, COLOURS, strict=False):
        axes.plot(FALSE_ALARMS, curve, color=colour)
    axes.plot(FALSE_ALARMS, detections.mean(axis=0), "k--", label="Mean of all species")
    axes.set_xscale("symlog", linthresh=FALSE_ALARMS[1], linscale=0.3)
    axes.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1))
    axes.set_ylim(min(0.9, detections.min() - 0.03), 1.004)
    return _drawn(axes)


def loss_plot(losses: Array) -> str:
    """`losses` is (epochs, 3): training, validation and test."""
    axes = _axes(5.2, 3.6)
    for curve, name, colour in zip(losses.T, ("Training", "Validation", "Test"), COLOURS, strict=True):
        axes.plot(np.arange(len(curve)) + 1, curve, color=colour, label=name)
    if np.isfinite(losses[:, 1]).all():
        axes.axvline(int(losses[:, 1].argmin()) + 1, color="k", linestyle=":", label="Kept")
    axes.set(xlabel="Epoch", ylabel="Cross-entropy", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _drawn(axes)


def _axes(width: float, height: float) -> Axes:
    axes = Figure((width, height), layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eef0ec")
    return axes


def _drawn(axes: Axes) -> str:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, columnspacing=1)
    figure, stream = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(stream, format="svg")
    return data_uri(stream.getvalue(), "image/svg+xml")
