"""Driving logs: in memory, and in files."""

from beliefdrive.logs.log import Log
from beliefdrive.logs.reader import read_log
from beliefdrive.logs.writer import write_log

__all__ = ["Log", "read_log", "write_log"]
