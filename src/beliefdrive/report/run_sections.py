"""The sections of a run's page: what happened, and why."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from beliefdrive.report import explanation_figures, run_figures, style
from beliefdrive.report.limits import LOOKS, limits_along
from beliefdrive.report.playback import playback_of
from beliefdrive.report.run_figures import Spot
from beliefdrive.report.section import Picture, Section
from beliefdrive.report.track import Track, track_of
from beliefdrive.tables import Table

if TYPE_CHECKING:
    from beliefdrive.sim.run import Run

_ENDINGS = {
    "goal": "Reached the goal",
    "collision": "Collided",
    "rollover": "Rolled over",
    "stuck": "Got stuck",
    "timeout": "Ran out of time",
}


def run_sections(run: Run) -> list[Section]:
    track = track_of(run)
    spots = run_figures.choose_spots(run, track)
    driving, speed = _driving(run, track, spots), _speed_picture(run, track, spots)
    if not run.limit_shares:
        return [driving._replace(pictures=[*driving.pictures, speed])]
    return [driving, _reasons(run, track, speed)]


def _driving(run: Run, track: Track, spots: list[Spot]) -> Section:
    maps = style.new_figure(run_figures.maps_height(run, track))
    run_figures.draw_maps(maps, run, track, spots)
    course = f"{run.course.name} ({run.course.length:,.0f} m)"
    conditions = "".join(f", {name}={value:g}" for name, value in asdict(run.conditions).items() if value)
    return Section(
        heading="Driving",
        verdict=(
            f"{_ENDINGS[run.outcome]} after {run.distance:,.0f} m and {run.duration:.0f} s, "
            f"at a mean of {run.mean_speed:.1f} m/s."
        ),
        tone="good" if run.outcome == "goal" else "bad",
        subject=f"Simulated on {course}{conditions}, engine {run.engine}.",
        facts=[
            (f"{run.distance:,.0f}", "m", "driven"),
            (f"{run.mean_speed:.1f}", "m/s", "mean speed"),
            (f"{track.speed.max():.1f}", "m/s", "top speed"),
            (f"{run.plan_ms_p50:.1f}", "ms", "per plan, median"),
            (f"{run.plan_ms_p99:.1f}", "ms", "per plan, 99th percentile"),
        ],
        pictures=[
            Picture(
                style.data_uri(maps, "webp"),
                "Map of the course, with the path coloured by speed and two close-ups",
                "The ellipses are the plans' 95% regions for the vehicle's position, with feedback and sigma "
                "scale, true to size. The map shows plans end to end, and each close-up a single plan. "
                "The planner knows the heights, the trees and the brush, but not the soil.",
            )
        ],
        playback=playback_of(run, track),
    )


def _speed_picture(run: Run, track: Track, spots: list[Spot]) -> Picture:
    figure = explanation_figures.speed_and_costs_figure(run, track, spots)
    caption = "A and B mark the places of the close-ups."
    if run.explanations:
        caption += (
            " The speed has the colours of the limits. A cost is that of the whole plan made at a place, so"
            " it shows before the hazard does. Gains are blue. Terms that never counted are left out."
        )
    return Picture(style.data_uri(figure, "png"), "Speed and costs against distance driven", caption)


def _reasons(run: Run, track: Track, speed: Picture) -> Section:
    limits = Picture(
        style.data_uri(explanation_figures.limits_figure(run, track), "webp"),
        "The path coloured by what limited the speed, and the share of time under each limit",
        "Of the hazards, a plan names the one that more speed along the same path would cost most.",
    )
    pictures = [limits, speed]
    if any(plan.corrections for plan in run.explanations):
        pictures.append(
            Picture(
                style.data_uri(explanation_figures.self_check_figure(run, track), "png"),
                "The self-check's corrections against distance driven",
                "What the self-check did. It compares the model with the last seconds of driving, corrects a "
                "steady error, and widens the noise for the rest. The dotted line is the model as trained.",
            )
        )
    under = np.array(limits_along(run, track))
    rows = [
        [limit, LOOKS[limit].meaning, f"{100 * share:.1f}", f"{track.speed[under == limit].mean():.1f}"]
        for limit, share in run.limit_shares.items()
        if limit in under
    ]
    return Section(
        heading="What limited the speed",
        verdict=run.main_limits,
        tone="plain",
        subject=f"As told by its {len(run.explanations):,} plans.",
        facts=[],
        pictures=pictures,
        tables=[Table("The limits", ["limit", "meaning", "time (%)", "mean speed (m/s)"], rows)],
    )
