"""The errors that beliefdrive raises on purpose."""


class BeliefdriveError(Exception):
    """Something that the user can put right. The command line prints the message and exits 2."""


class InputError(BeliefdriveError, ValueError):
    """A file, array or setting that cannot be used. The message names the cause."""


class TrainingError(BeliefdriveError):
    """Training produced no usable model."""
