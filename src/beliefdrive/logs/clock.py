"""Putting a file's rows on one rising clock, and refusing where that would mix two drives."""

import numpy as np
from numpy.typing import NDArray

from beliefdrive.errors import InputError

# Sorting a late row or a misplaced block changes stretch up to 3 times. More means that they interleave.
_INTERLEAVED = 6
# Where time falls this often, the rows were shuffled or reversed, and their order tells nothing.
_SHUFFLED = 0.2


def rows_in_order(
    name: str, time: NDArray[np.float64], channels: list[NDArray[np.float64]], lines: NDArray[np.int64]
) -> NDArray[np.intp]:
    """Indices of the rows to keep, by rising time. Of rows that share a stamp, the last is kept."""
    rows = np.flatnonzero(np.isfinite(time))
    if (np.diff(time[rows]) > 0).all():
        return rows

    rows = _without_copies(rows[np.argsort(time[rows], kind="stable")], [time, *channels])
    restart = _restart(time, rows)
    if restart is not None:
        before, after = restart
        raise InputError(
            f"{name}, line {lines[after]}: the clock restarts, going back from {time[before]} to "
            f"{time[after]} s. Save each drive as a file of its own."
        )
    last = np.append(np.diff(time[rows]) > 0, True)
    if last.sum() < rows.size / 4:
        raise InputError(
            f"{name} has {rows.size:,} different rows but only {last.sum():,} different times. "
            "Save the time with more digits."
        )
    return rows[last]


def refuse_day_counts(name: str, time: NDArray[np.float64]) -> None:
    """A spreadsheet may save stamps as days since 1900, which as seconds would be a rate above 10 kHz."""
    if time.size > 1 and 30_000 < time[0] < 70_000 and np.median(np.diff(time)) < 1e-4:
        raise InputError(
            f"{name}: times such as {time[0]} look like a spreadsheet's count of days. "
            "Give the time a scale of 86400 in a mapping file."
        )


def _without_copies(rows: NDArray[np.intp], columns: list[NDArray[np.float64]]) -> NDArray[np.intp]:
    """Drop each row that equals the one before it."""
    same = np.ones(rows.size - 1, bool)
    for column in columns:
        values = column[rows]
        same &= (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    return rows[np.append(True, ~same)]


def _restart(time: NDArray[np.float64], by_time: NDArray[np.intp]) -> tuple[int, int] | None:
    """The rows before and after a step back that makes the clock cover the same time twice."""
    by_line = np.sort(by_time)
    falls = np.diff(time[by_line]) < 0
    # Number the stretches in which time does not fall, then see how they mix once sorted.
    stretch = np.append(0, np.cumsum(falls))[np.searchsorted(by_line, by_time)]
    change = np.diff(stretch)
    earlier = np.minimum(stretch[1:], stretch[:-1])

    culprits = earlier[(change != 0) & (np.diff(time[by_time]) == 0)]  # one time, two different rows
    if culprits.size == 0 and falls.sum() < _SHUFFLED * by_line.size:
        culprits = np.flatnonzero(np.bincount(earlier[np.abs(change) == 1]) >= _INTERLEAVED)
    if culprits.size == 0:
        return None
    fall = np.flatnonzero(falls)[culprits.min()]
    return int(by_line[fall]), int(by_line[fall + 1])
