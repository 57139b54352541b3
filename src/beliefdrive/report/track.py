"""The geometry of a run: its path, the plans' ellipses and the passages between trees."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from beliefdrive.learning.scores import region_size

if TYPE_CHECKING:
    from beliefdrive.sim.run import Run, Tube

Array = NDArray[np.float64]


class Track(NamedTuple):
    """The path as driven, with one entry for each row of the log that has a position and a speed."""

    time: Array
    xy: Array
    speed: Array
    distance: Array


class Passage(NamedTuple):
    row: int
    """Of the track, where it passes between the trunks."""
    ends: Array
    """(2, 2): the facing points on the two trunks."""
    width: float


def track_of(run: Run) -> Track:
    channels = run.log.channels
    xy, speed = np.column_stack([channels["x"], channels["y"]]), np.hypot(channels["vx"], channels["vy"])
    known = np.isfinite(xy).all(axis=1) & np.isfinite(speed)
    steps = np.linalg.norm(np.diff(xy[known], axis=0), axis=1)
    return Track(run.log.time[known], xy[known], speed[known], np.append(0, np.cumsum(steps)))


def ellipse(mean: Array, cov: Array) -> Array:
    """Points around the 95% ellipse of x and y."""
    variances, directions = np.linalg.eigh(cov[:2, :2])
    angle = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    return mean[:2] + (circle * np.sqrt(region_size(2) * variances.clip(0))) @ directions.T


def spaced_ellipses(tube: Tube, spacing: float) -> list[Array]:
    """Ellipses of a plan, from its last backwards, at least `spacing` apart and hardly overlapping."""
    outlines: list[Array] = []
    for mean, cov in zip(tube.mean[::-1], tube.cov[::-1], strict=True):
        if not (np.isfinite(mean).all() and np.isfinite(cov).all()):
            continue
        outline = ellipse(mean, cov)
        if outlines:
            step = mean[:2] - outlines[-1].mean(axis=0)
            if step @ step < max(spacing**2, 0.85 * np.ptp(outline @ step)):
                continue
        outlines.append(outline)
    return outlines


def end_to_end(tubes: list[Tube]) -> list[Tube]:
    """Plans of which each starts where the one before ends: drawing them all would give a smear."""
    chosen = tubes[:1]
    for tube in tubes[1:]:
        if tube.start >= chosen[-1].start + 0.99 * chosen[-1].offset[-1]:
            chosen.append(tube)
    return chosen


def narrowest_passage(xy: Array, trees: Array, widest: float) -> Passage | None:
    """The closest two trunks that the path runs between, if their centres are within `widest`."""
    near = trees[KDTree(xy).query(trees[:, :2], distance_upper_bound=widest)[0] < widest]
    pairs = near[KDTree(near[:, :2]).query_pairs(widest, output_type="ndarray")]
    spans = pairs[:, 1, :2] - pairs[:, 0, :2]
    lengths = np.linalg.norm(spans, axis=1)
    widths = lengths - pairs[:, :, 2].sum(axis=1)
    for index in np.argsort(widths):
        if widths[index] <= 0:
            continue
        (first, second), direction = pairs[index], spans[index] / lengths[index]
        along = (xy - first[:2]) @ direction
        left = (xy - first[:2]) @ (-direction[1], direction[0]) > 0
        crossings = np.flatnonzero((left[1:] != left[:-1]) & (along[1:] > 0) & (along[1:] < lengths[index]))
        if crossings.size:
            ends = np.array([first[:2] + first[2] * direction, second[:2] - second[2] * direction])
            return Passage(int(crossings[0]), ends, float(widths[index]))
    return None
