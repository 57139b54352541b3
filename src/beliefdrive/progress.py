"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the present stage and the share of it that is done, from 0 to 1."""


def silent(stage: str, done: float) -> None:
    """Report nothing."""
