"""CSV and TSV files as people save them, read into columns of numbers."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from beliefdrive.errors import InputError
from beliefdrive.files import PathLike
from beliefdrive.logs.cells import decimal_mark, to_numbers, to_seconds
from beliefdrive.logs.log import Channels, describe_missing, fold

MAX_BYTES = 500_000_000
MAX_HEADER_LINE = 200
_COMMENT = r"^\s*#(\s|#|$)|^\s*#[^N]"  # a spreadsheet's #N/A is a missing value
_UNFINISHED_NUMBER = re.compile(r"\s*([-+]|[-+]?[\d.,]+[eE][-+]?)")


class Header(NamedTuple):
    line: int  # counted from 1
    separator: str
    names: list[str]


def read_columns(path: PathLike, clock: str) -> tuple[Channels, NDArray[np.int64]]:
    """The named columns of the table whose header holds `clock`, and each row's line in the file."""
    text = _read_text(path)
    header = _find_header(path, text, clock)
    cells, lines = _split_cells(path, text, header)
    mark = decimal_mark(cells)

    arrays, faults = {}, {}
    for name, column in zip(header.names, cells, strict=True):
        if not name:
            continue
        is_clock = fold(name) == fold(clock)
        values, bad = (to_seconds if is_clock else to_numbers)(column, mark)
        if bad is None:
            arrays[fold(name)] = values
            continue
        wanted = "a number" + " with a decimal comma, as elsewhere in the file" * (mark == ",")
        wanted += " or a date and time such as 2025-03-31 14:05:09.25" * is_clock
        faults[name] = f"{path}, line {lines[bad]}: '{name}' holds {column[bad][:60]!r}, not {wanted}."
    return Channels(arrays, faults), lines


def _read_text(path: PathLike) -> str:
    try:
        size = Path(path).stat().st_size
        if size > MAX_BYTES:
            raise InputError(
                f"{path} has {size / 1e6:,.0f} MB, and the limit for a log is {MAX_BYTES / 1e6:,.0f} MB. "
                "Split it, or leave out columns."
            )
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save the log as CSV in UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it holds zero bytes. Save the log as CSV in UTF-8.")
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    return text


def _find_header(path: PathLike, text: str, clock: str) -> Header:
    """The line and separator that give the most names, among those that name the clock."""
    top = text[:1_000_000].split("\n", MAX_HEADER_LINE)[:MAX_HEADER_LINE]
    candidates = [
        Header(number, separator, [name.strip() for name in _fields(line.lstrip("# "), separator)])
        for number, line in enumerate(top, start=1)
        for separator in ",;\t"
    ]

    def merit(header: Header) -> tuple[bool, int]:
        words = sum(any(map(str.isalpha, name)) for name in header.names)
        return fold(clock) in map(fold, header.names), words

    header = max(candidates, key=merit)
    has_clock, words = merit(header)
    if not words and not has_clock:
        raise InputError(f"{path} has no header. Put a line with the columns' names above the numbers.")
    if not has_clock:
        raise InputError(describe_missing(str(path), [clock], header.names))
    seen = set()
    for name in filter(None, map(fold, header.names)):
        if name in seen:
            raise InputError(f"{path}, line {header.line}: two columns are named '{name}'. Rename one.")
        seen.add(name)
    return header


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))


def _split_cells(path: PathLike, text: str, header: Header) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """The rows below the header as text, one column for each of its names, and their line numbers."""
    separator, width = header.separator, len(header.names)
    line = pl.col("line")
    rows = (
        pl.Series("line", [text])
        .str.split("\n")
        .explode()
        .to_frame()
        .with_row_index("number", offset=1)
        .slice(header.line)
        .filter(line.str.contains(r'[^\s,;"]') & ~line.str.contains(_COMMENT))
    )
    # Polars pads a short row in silence, but a lost cell may have shifted the others: count them here.
    unquoted = line.str.replace_all(r'"[^"]*"', "q") if '"' in text else line
    rows = rows.with_columns(cells=unquoted.str.count_matches(separator, literal=True) + 1, unquoted=unquoted)
    named = max(index for index, name in enumerate(header.names, start=1) if name)
    if rows.height and not text.endswith("\n"):
        last = rows.row(-1, named=True)
        if last["cells"] < named or _UNFINISHED_NUMBER.fullmatch(last["line"].split(separator)[-1]):
            rows = rows.head(-1)  # the logger stopped in mid-line
    if rows.is_empty():
        raise InputError(f"{path} has a header but no rows.")

    filled = (
        pl.col("unquoted").str.strip_chars_end(f"{separator} ").str.count_matches(separator, literal=True)
    )
    ragged = rows.filter(pl.col("cells") != width).filter((pl.col("cells") < named) | (filled >= width))
    if ragged.height:
        row = ragged.row(0, named=True)
        raise InputError(
            f"{path}, line {row['number']}: {row['cells']} cells, where the header has {width}: "
            f"{row['line'][:80]!r}."
        )
    try:
        cells = pl.read_csv(
            rows["line"].str.join("\n").cast(pl.Binary).item(),
            has_header=False,
            separator=separator,
            schema={str(index): pl.String for index in range(width)},
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not valid CSV: {str(error).splitlines()[0][:200]}") from error
    return cells, rows["number"].to_numpy().astype(np.int64)
