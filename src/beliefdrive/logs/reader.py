"""From a user's file to a Log: columns are read, mapped to channels and put in order of time."""

import numpy as np

from beliefdrive.errors import InputError
from beliefdrive.files import PathLike
from beliefdrive.logs.clock import refuse_day_counts, rows_in_order
from beliefdrive.logs.log import Channels, Log, describe_missing, fold
from beliefdrive.logs.mapping import Source, read_mapping


def read_log(path: PathLike, mapping: PathLike | None = None) -> Log:
    """Read a CSV or TSV log. Only `time` is required here: `Log.require` checks for the rest.

    Columns that the `mapping` file neither uses nor replaces become channels under their own names.
    """
    from beliefdrive.logs.delimited import read_columns  # imports Polars, which the planner does without

    name = str(path)
    sources = {"time": Source("time"), **(read_mapping(mapping) if mapping is not None else {})}
    columns, lines = read_columns(path, sources["time"].column)
    if missing := [source.column for source in sources.values() if source.column not in columns]:
        raise InputError(describe_missing(name, missing, list(columns)))

    used = {*sources, *(fold(source.column) for source in sources.values())}
    arrays = {key: columns[source.column] * source.scale + source.offset for key, source in sources.items()}
    arrays |= {key: values for key, values in columns.items() if key not in used}
    faults = {key: message for key, message in columns.faults.items() if key not in used}

    time = arrays.pop("time")
    if not np.isfinite(time).any():
        raise InputError(f"{name}: the column '{sources['time'].column}' is empty.")
    rows = rows_in_order(name, time, list(arrays.values()), lines)
    refuse_day_counts(name, time[rows])
    return Log(name, time[rows], Channels({key: values[rows] for key, values in arrays.items()}, faults))
