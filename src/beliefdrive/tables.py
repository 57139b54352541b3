"""A table of results, which the terminal and the reports both show."""

from typing import NamedTuple


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        """Plain text, with the first column on the left and the others on the right."""
        grid = [self.headings, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
        lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in grid)
        return "\n  ".join([self.title, *lines])
