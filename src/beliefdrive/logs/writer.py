"""Writing a log as CSV."""

from beliefdrive.files import PathLike, write_atomically
from beliefdrive.logs.log import Log


def write_log(log: Log, path: PathLike) -> None:
    """Write `log` with the fewest digits that read back to the same float64. NaN is an empty cell."""
    import polars as pl

    table = pl.DataFrame({"time": log.time, **log.channels}, nan_to_null=True)
    write_atomically(path, table.write_csv().encode())
