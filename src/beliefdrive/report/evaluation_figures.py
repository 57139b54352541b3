"""Error, coverage and likelihood against the horizon, and the worst windows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure, SubFigure

from beliefdrive.report import style
from beliefdrive.report.track import ellipse

if TYPE_CHECKING:
    from beliefdrive.learning.evaluation import Evaluation

HEIGHT = 3.1


def draw_scores(figure: Figure | SubFigure, evaluation: Evaluation) -> None:
    error, coverage, nll = figure.subplots(1, 3, gridspec_kw={"wspace": 0.07})
    offset, ahead = evaluation.offset, "time ahead (s)"
    line = {"color": style.BLUE, "linewidth": 2, "marker": "o", "markersize": 5, "markevery": [-1]}

    error.plot(offset, evaluation.curves.error, label="model", **line)
    error.plot(offset, evaluation.curves.physics_error, color=style.INK, linewidth=1, label="physics only")
    error.plot(offset, evaluation.curves.baseline_error, "--", color=style.MUTED, label="constant turn rate")
    error.fill_between(
        offset,
        evaluation.curves.radius,
        color=style.BLUE,
        alpha=0.13,
        linewidth=0,
        label="95% ellipse, radius",
    )
    style.dress_chart(error, "Position error", ahead, "mean error (m)")
    # The constant turn rate soon leaves the chart, where it would flatten all else.
    error.set_ylim(0, 1.6 * max(evaluation.curves.radius.max(), evaluation.curves.physics_error.max()))
    error.legend(loc="upper left", edgecolor="none", framealpha=0.9, fontsize=9)

    coverage.plot(offset, 100 * evaluation.curves.coverage, label="model", **line)
    coverage.axhline(95, color=style.INK, linewidth=0.9, linestyle=":", label="target, 95%")
    style.dress_chart(coverage, "Coverage", ahead, "inside the 95% ellipse (%)")
    coverage.set_ylim(max(min(coverage.get_ylim()[0] - 15, 50), -2), 102)
    coverage.legend(loc="best", frameon=False, fontsize=9)

    nll.plot(offset, evaluation.curves.nll, **line)
    style.dress_chart(nll, "Negative log-likelihood", ahead, "mean NLL (nats)")
    for axes in (error, coverage, nll):
        axes.set_xlim(0, 1.03 * evaluation.horizon)


def draw_worst(figure: Figure, evaluation: Evaluation) -> None:
    """Each of the worst windows from above, with the last ellipse."""
    for axes, miss in zip(
        figure.subplots(1, len(evaluation.worst), squeeze=False)[0], evaluation.worst, strict=True
    ):
        truth, mean = (path[:, :2] - miss.truth[0, :2] for path in (miss.truth, miss.mean))
        axes.fill(*ellipse(mean[-1], miss.final_cov).T, color=style.BLUE, alpha=0.15, linewidth=0)
        for path, colour, label in ((truth, style.INK, "logged"), (mean, style.BLUE, "predicted")):
            axes.plot(*path.T, color=colour, marker="o", markersize=4, markevery=[-1], label=label)
        axes.set_aspect("equal", adjustable="datalim")
        style.dress(axes, f"Off by {miss.error:.3g} m", "x (m)", "y (m)")
    figure.axes[0].legend(frameon=False, fontsize=9)
