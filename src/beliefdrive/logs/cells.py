"""Columns of text cells as numbers and times.

The converters return the values, and the row of the first cell that they could not read, if any.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Converted = tuple[NDArray[np.float64], int | None]

_MISSING = ["", "na", "n/a", "#n/a", "null", "none"]


def decimal_mark(cells: pl.DataFrame) -> str:
    """The mark that most numbers use. A file has one, so that 1.234 among decimal commas is not guessed at."""
    sample = pl.concat(cells.gather_every(cells.height // 1000 + 1).get_columns())
    commas, points = (sample.str.contains(rf"^\s*[-+]?\d*[{m}]\d+([eE][-+]?\d+)?\s*$").sum() for m in ",.")
    return "," if commas > points else "."


def to_numbers(cells: pl.Series, mark: str) -> Converted:
    """Numbers, with NaN for empty cells."""
    if mark == ",":
        cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers.to_numpy(), None
    cells = cells.str.strip_chars()
    return _checked(cells.cast(pl.Float64, strict=False), cells)


def to_seconds(cells: pl.Series, mark: str) -> Converted:
    """Numbers, or else ISO 8601 stamps as Unix time. A stamp without a zone is taken as UTC."""
    if not cells.drop_nulls().head(1).str.contains(r"^\s*\d{4}-\d\d-\d\d[T ]").any():
        return to_numbers(cells, mark)
    cells = cells.str.strip_chars()
    stamps = cells.str.replace(" ", "T", literal=True).str.replace(",", ".", literal=True)
    stamps = stamps.str.replace(r"\s*(Z|UTC)$", "")
    stamps = stamps.zip_with(stamps.str.contains(r"[-+]\d\d(:?\d\d)?$").fill_null(False), stamps + "+00:00")
    times = stamps.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False)
    return _checked(times.dt.epoch("us") / 1e6, cells)


def _checked(numbers: pl.Series, cells: pl.Series) -> Converted:
    bad = (numbers.is_null() & ~cells.str.to_lowercase().is_in(_MISSING)).arg_true()
    return numbers.to_numpy(), bad[0] if len(bad) else None
