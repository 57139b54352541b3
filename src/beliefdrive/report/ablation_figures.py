"""Each variant's scores, with their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from beliefdrive.report import style

if TYPE_CHECKING:
    from beliefdrive.studies.findings import Ablation

_PANELS = (
    ("error", "Position error", "mean error (m)", 1),
    ("nll", "Negative log-likelihood", "mean NLL (nats)", 1),
    ("coverage", "Coverage", "inside the 95% ellipse (%)", 100),
)


def draw_variants(figure: Figure, ablation: Ablation) -> None:
    variants = list(ablation.results)
    for axes, (measure, title, label, scale) in zip(figure.subplots(1, 3, sharey=True), _PANELS, strict=True):
        estimates = [[scale * value for value in ablation.estimate(name, measure)] for name in variants]
        for row, (mean, low, high) in enumerate(estimates):
            axes.plot([low, high], [row, row], color=style.BLUE, alpha=0.4, linewidth=3)
            axes.plot(mean, row, "o", color=style.BLUE, markersize=5)
        axes.axvline(estimates[0][0], color=style.INK, linewidth=0.9, linestyle=":")
        # One overconfident variant's NLL can be a hundred times the others'.
        if measure == "nll" and max(high for _, _, high in estimates) > 20:
            axes.set_xscale("symlog", linthresh=10)
        style.dress_chart(axes, title, label, "")
    axes.set_yticks(range(len(variants)), variants)
    axes.invert_yaxis()
