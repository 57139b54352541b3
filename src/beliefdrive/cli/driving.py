"""The commands that use the simulator: demo and simulate."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

import beliefdrive as bd
from beliefdrive.cli.terminal import Json, Seed, check_output, show, showing_progress
from beliefdrive.errors import InputError

if TYPE_CHECKING:
    from beliefdrive.live import LiveView
    from beliefdrive.sim.run import Run

_DEMO_TEST_MINUTES = 5
_TUBE_PERIOD = 0.1
"""Often enough for the tube to move smoothly in a report's playback or an animation."""


def demo(*, out: Path = Path("demo"), seed: Seed = 0, json: Json = False) -> None:
    """Collect simulated logs, train on them, drive a course, and write one page about it.

    Parameters
    ----------
    out
        A folder for report.html, the model, the drive's log and a picture.
    """
    import io

    import mujoco  # noqa: F401 (first, since its extra brings the report's too)

    from beliefdrive.files import write_atomically
    from beliefdrive.report import overview_figure, write_report

    check_output(out / "report.html")
    with showing_progress() as progress:
        model = bd.train(bd.collect(seed=seed, progress=progress), "rzr", seed=seed, progress=progress)
        model.save(out / "rzr.safetensors")
        unseen = bd.collect(
            _DEMO_TEST_MINUTES, seed + 1, progress=lambda _, done: progress("Collecting test logs", done)
        )
        scores = bd.evaluate(model, unseen, progress=progress)
        run = bd.simulate("demo", model, seed=seed, progress=progress, tube_period=_TUBE_PERIOD)
    bd.write_log(run.log, out / "log.csv")
    write_report(out / "report.html", title="beliefdrive demo", run=run, evaluation=scores)
    picture = io.BytesIO()
    overview_figure(run, scores).savefig(picture, format="png", dpi=110)
    write_atomically(out / "overview.png", picture.getvalue())
    result = {"report": str(out / "report.html"), **_result(run), "evaluation": scores.summary()}
    show(json, result, scores.verdict, _describe(run), f"Open {out / 'report.html'} in a browser.")


def simulate(
    course: str,
    /,
    *,
    model: str,
    vehicle: str | None = None,
    conditions: Literal["ice", "load", "bent", "late"] | None = None,
    sigma_scale: float = 1.0,
    max_speed: float | None = None,
    samples: int = 1024,
    engine: Literal["auto", "cpu", "cuda", "xla"] = "auto",
    out: Path | None = None,
    animate: Path | None = None,
    view: bool = False,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**16))] = 8080,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Let the planner drive the simulated vehicle along a course.

    Parameters
    ----------
    course
        demo, gaps, ditches, mud, trail, slopes, forest, mud_trees, or a TOML file with terrain and route.
    model
        A model file, or rzr for the simulated RZR's.
    vehicle
        The vehicle to simulate: rzr, or a vehicle file. By default the one that the model was trained for.
    conditions
        What the planner is not told of: ice, a heavy load, a bent steering link, or late and lost messages.
    sigma_scale
        The factor on the uncertainty. Higher is more cautious.
    max_speed
        In m/s. By default just inside the speeds that the model was trained on.
    samples
        Control sequences tried in each planning step.
    engine
        What runs the rollouts.
    out
        A folder for log.csv and report.html.
    animate
        A GIF file for the drive from above: up to its last 30 s, in real time and within 1.5 MB.
    view
        Show the drive live in a browser, with a slider for the sigma scale and a click to set the goal.
    port
        Of the live view, on 127.0.0.1. If it is taken, the next free one is used.
    """
    import mujoco  # noqa: F401 (first, since its extra brings the report's too)

    from beliefdrive.sim.conditions import CONDITIONS, ORDINARY
    from beliefdrive.systems.vehicle import read_vehicle

    if animate is not None and animate.suffix.lower() != ".gif":
        raise InputError(f"--animate writes a GIF, so give a name that ends in .gif, not {animate}.")
    files = [out / "log.csv", out / "report.html"] if out else []
    files += [animate] if animate else []
    if files:  # Matplotlib is slow to import, but its absence must not cost a drive
        from beliefdrive.report import write_animation, write_report
    for file in files:
        check_output(file)
    config = bd.PlannerConfig(
        sigma_scale=sigma_scale, max_speed=max_speed, samples=samples, engine=engine, seed=seed
    )
    loaded, simulated = bd.load(model), None if vehicle is None else read_vehicle(vehicle)
    with showing_progress() as progress, _live_view(port) if view else contextlib.nullcontext() as watcher:
        run = bd.simulate(
            course,
            loaded,
            vehicle=simulated,
            config=config,
            seed=seed,
            progress=progress,
            conditions=CONDITIONS[conditions] if conditions else ORDINARY,
            tube_period=_TUBE_PERIOD,
            watcher=watcher,
        )
        if out is not None:
            bd.write_log(run.log, out / "log.csv")
            write_report(out / "report.html", title=f"Simulated run: {run.course.name}", run=run)
        if animate is not None:
            write_animation(animate, run, progress)
    wrote = [f"Wrote {', '.join(map(str, files))}."] if files else []
    show(json, _result(run), _describe(run), run.main_limits, *wrote)


def _live_view(port: int) -> "LiveView":
    import viser  # noqa: F401 (first, so that a missing extra is named by it)

    from beliefdrive.live import LiveView

    return LiveView(port, lambda line: print(line, file=sys.stderr, flush=True))


def _result(run: "Run") -> dict[str, Any]:
    return {**run.summary(), "limits": run.limit_shares}


def _describe(run: "Run") -> str:
    return (
        f"Outcome: {run.outcome}, after {run.distance:.0f} m in {run.duration:.1f} s, a mean of "
        f"{run.mean_speed:.1f} m/s (simulated). A plan took {run.plan_ms_p50:.1f} ms on {run.engine}."
    )


COMMANDS = (demo, simulate)
