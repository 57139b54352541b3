"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from beliefdrive.cli import collecting, driving, inspecting, learning, studies, vehicle
from beliefdrive.errors import BeliefdriveError

_EXTRAS = {
    "cuda": "cuda",
    "dask": "cluster",
    "distributed": "cluster",
    "jinja2": "report",
    "matplotlib": "report",
    "mujoco": "sim",
    "rosbags": "bags",
    "viser": "view",
}
_YOUNG_OBJECTS = 10_000

app = App(
    name="beliefdrive",
    help="Learn a vehicle's dynamics and uncertainty from driving logs, and plan with both.",
    version=lambda: version("beliefdrive"),
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_GROUPS = (driving, collecting, inspecting, learning, studies, vehicle)
for order, command in enumerate(command for group in _GROUPS for command in group.COMMANDS):
    app.command(command, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. A user's mistake prints one message and gives 2."""
    # Scanning JAX's objects for garbage would take a third of a second at the start, and again at the end.
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except (BeliefdriveError, CycloptsError) as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        message = f"This needs {error.name}. Run: pip install 'beliefdrive[{_EXTRAS[error.name]}]'"
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    else:
        return 0
    print(f"Error: {message}", file=sys.stderr)
    return 2
