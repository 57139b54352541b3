"""Error, coverage and likelihood against the horizon."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure, SubFigure

from beliefdrive.report import style

if TYPE_CHECKING:
    from beliefdrive.learning.scores import Evaluation

HEIGHT = 3.1


def draw_scores(figure: Figure | SubFigure, evaluation: Evaluation) -> None:
    error, coverage, nll = figure.subplots(1, 3, gridspec_kw={"wspace": 0.07})
    offset, ahead = evaluation.offset, "time ahead (s)"
    line = {"color": style.BLUE, "linewidth": 2, "marker": "o", "markersize": 5, "markevery": [-1]}

    error.plot(offset, evaluation.error_curve, label="model", **line)
    error.plot(offset, evaluation.baseline_error_curve, "--", color=style.MUTED, label="constant turn rate")
    error.fill_between(
        offset,
        evaluation.radius_curve,
        color=style.BLUE,
        alpha=0.13,
        linewidth=0,
        label="95% ellipse, radius",
    )
    style.dress_chart(error, "Position error", ahead, "mean error (m)")
    error.set_ylim(bottom=0)
    error.legend(loc="upper left", frameon=False, fontsize=9)

    coverage.plot(offset, 100 * evaluation.coverage_curve, label="model", **line)
    coverage.axhline(95, color=style.INK, linewidth=0.9, linestyle=":", label="target, 95%")
    style.dress_chart(coverage, "Coverage", ahead, "inside the 95% ellipse (%)")
    coverage.set_ylim(max(min(coverage.get_ylim()[0] - 15, 50), -2), 102)
    coverage.legend(loc="best", frameon=False, fontsize=9)

    nll.plot(offset, evaluation.nll_curve, **line)
    style.dress_chart(nll, "Negative log-likelihood", ahead, "mean NLL (nats)")
    for axes in (error, coverage, nll):
        axes.set_xlim(0, 1.03 * evaluation.horizon)
