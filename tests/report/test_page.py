import base64
import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from beliefdrive.errors import InputError
from beliefdrive.learning.evaluation import Evaluation, Miss, Scores
from beliefdrive.logs import Log
from beliefdrive.report import overview_figure, style, write_report
from beliefdrive.sim.course import Course
from beliefdrive.sim.ground import FIRM, MUD, Ground
from beliefdrive.sim.run import Run, Tube

X0, Y0 = 564_000.0, 5_146_000.0
NAME = '<script src="x"></script> & $\\frac$.csv'
OFFSET = np.arange(1, 21) / 4
EVALUATION = Evaluation(
    logs=(NAME,),
    offset=OFFSET,
    curves=Scores(OFFSET / 4, 1 - OFFSET / 50, np.log(OFFSET), OFFSET / 2, OFFSET / 3, OFFSET),
    final=Scores(*np.ones((6, 120))),
    speed=np.linspace(2, 9, 120),
    unfamiliar=0.0,
    worst=(Miss(NAME, 12.0, 3.0, np.c_[OFFSET, OFFSET], np.c_[OFFSET, 0.4 * OFFSET], np.eye(2)),),
)


def northward_run(seconds=10.0):
    """At 8 m/s between two trees, with mud to the east, in UTM coordinates."""
    friction = np.full((240, 120), FIRM)
    friction[120:, 80:] = MUD
    trees = np.array([(X0 + 27, Y0 + 50, 0.5), (X0 + 33, Y0 + 50, 0.5)])
    ground = Ground(np.zeros(friction.shape), friction, 0.5, (X0, Y0), trees)
    course = Course.on(ground, NAME, [(X0 + 30, Y0 + 20), (X0 + 30, Y0 + 100)])

    def pose(time):
        return np.column_stack([X0 + 30 + 0 * time, Y0 + 20 + 8 * time, np.pi / 2 + 0 * time])

    time = np.arange(0, seconds + 0.01, 0.1)
    x, y, _ = pose(time).T
    log = Log("run", time, {"x": x, "y": y, "vx": 8 + 0 * time, "vy": 0 * time})
    cov = OFFSET[:, None, None] * np.eye(3) / 10
    tubes = [Tube(start, OFFSET, pose(start + OFFSET), cov) for start in np.arange(seconds)]
    return Run(course, "goal", 8 * seconds, seconds, "cpu", 20.0, 30.0, log, tubes)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        if text.strip() and "h1" in self.tags:
            self.texts.append(text)


def test_the_page_leads_with_verdicts_needs_no_other_file_and_keeps_names_as_text(tmp_path):
    write_report(tmp_path / "new/report.html", title=NAME, run=northward_run(), evaluation=EVALUATION)
    page = Page(tmp_path / "new/report.html")
    assert page.texts[:3] == [
        NAME,
        "Reached the goal after 80 m and 10 s, at a mean of 8.0 m/s.",
        EVALUATION.verdict,
    ]
    assert sum(NAME in text for text in page.texts) == 4
    assert "script" not in page.tags
    icon, *images = page.links
    assert icon == "data:,"
    starts = [base64.b64decode(image.split(";base64,")[1])[:4] for image in images]
    assert starts == [b"\x89PNG", b"<?xm", b"<?xm", b"<?xm"]


def test_an_evaluation_alone_has_no_map(tmp_path):
    write_report(tmp_path / "report.html", title="log \udcff.csv", evaluation=EVALUATION)
    page = Page(tmp_path / "report.html")
    assert page.tags.count("img") == 2
    assert {"1.25", "5.00", "90", "2.50", "1.61"} <= set(page.texts)


@pytest.mark.filterwarnings("error")
def test_a_run_that_fails_at_once_still_gets_its_page(tmp_path):
    write_report(tmp_path / "report.html", title="", run=replace(northward_run(0), outcome="rollover"))
    assert Page(tmp_path / "report.html").texts[0].startswith("Rolled over after 0 m")


def test_nothing_to_report_leaves_the_file_alone(tmp_path):
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(InputError, match="needs a run"):
        write_report(tmp_path / "report.html", title="")
    assert (tmp_path / "report.html").read_text() == "old"


@pytest.mark.filterwarnings("error")
def test_the_overview_puts_things_where_they_are_and_units_on_every_axis():
    figure, content = overview_figure(northward_run(), EVALUATION), io.BytesIO()
    figure.savefig(content, format="png")
    pixels = imread(io.BytesIO(content.getvalue()))[::-1, :, :3]
    panels = {axes.get_title("left"): axes for axes in figure.get_axes()}

    whole, passage = (
        panels["The course and the path driven"],
        panels["B  Narrowest passage: 5.0 m at 8.0 m/s"],
    )
    for axes, x, y, colour in [
        (whole, 42, 62, style.MUD),
        (whole, 42, 58, style.FIRM),
        (whole, 38, 70, style.FIRM),
        (passage, 33.1, 50, style.TREE),
    ]:
        column, row = axes.transData.transform((X0 + x, Y0 + y)).astype(int)
        np.testing.assert_allclose(pixels[row, column], to_rgb(colour), atol=0.05)
    assert "5146060" in [label.get_text() for label in whole.get_yticklabels()]
    np.testing.assert_allclose(panels["Coverage"].lines[0].get_ydata(), 100 - 2 * OFFSET)

    for axes in figure.get_axes():
        for axis in (axes.xaxis, axes.yaxis):
            assert not axis.get_ticklabels() or re.search(r"\(.+\)$", axis.get_label_text())
