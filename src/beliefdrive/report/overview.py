"""One picture of a run and an evaluation, for a README or a slide."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from beliefdrive.report import evaluation_figures, run_figures, style
from beliefdrive.report.track import track_of

if TYPE_CHECKING:
    from beliefdrive.learning.evaluation import Evaluation
    from beliefdrive.sim.run import Run


def overview_figure(run: Run, evaluation: Evaluation) -> Figure:
    """The map and its close-ups above the model's scores. Save it with `savefig`."""
    track = track_of(run)
    heights = [run_figures.maps_height(run, track), 0.85 * evaluation_figures.HEIGHT]
    figure = style.new_figure(sum(heights))
    grid = figure.add_gridspec(2, 1, height_ratios=heights)
    maps, scores = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    run_figures.draw_maps(maps, run, track, run_figures.choose_spots(run, track))
    evaluation_figures.draw_scores(scores, evaluation)
    return figure
