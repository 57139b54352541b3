import math

import numpy as np
import pytest

from beliefdrive.planning.history import History, Reading
from beliefdrive.planning.schedule import CommandRules, Schedule
from beliefdrive.systems.car import Car
from beliefdrive.systems.vehicle import RZR

EPOCH, DT, SPAN = 1.8e9, 0.1, np.full(3, 2.0)
RULES = CommandRules(-np.ones(3), np.ones(3), np.full(3, math.inf), np.zeros(3), tuple)


def reading(time, applied=None):
    yaw = math.remainder(2.9 + time, math.tau)
    state = np.array([5e5 + 10 * time, 4e6, yaw, 10, 0, 1])
    return Reading(EPOCH + time, state, np.array([0.1, math.nan]), np.zeros(0), applied)


def holding(value):
    return Schedule(EPOCH, math.inf, np.zeros((1, 3)), np.full((1, 3), value), np.zeros(3), RULES)


def started():
    return History(Car(RZR), DT, reading(0), np.zeros(3), EPOCH)


def test_uneven_readings_are_put_on_the_models_steps_relative_to_the_newest():
    history = started()
    for time in (0.03, 0.21, 0.25, 0.2, 0.48, 0.55):
        history.observe(reading(time), SPAN)
    past, _, _ = history.inputs(5, np.zeros(3))
    assert past.known.tolist() == [0] * 5 + [1] * 5
    np.testing.assert_allclose(past.states[5:, 0], np.arange(-5, 1), atol=1e-4)
    np.testing.assert_allclose(np.diff(past.states[5:, 2]), DT, atol=1e-5)
    np.testing.assert_allclose(past.ground, [[0.1, math.nan]] * 10, atol=1e-6)


def test_commands_on_their_way_are_committed_by_each_channels_delay():
    history = started()
    history.followed(holding(0.2), EPOCH + 0.9)
    history.observe(reading(1.0), SPAN)
    history.followed(holding(0.8), EPOCH + 1.05)
    past, committed, free = history.inputs(4, np.array([0.0, 0.1, 0.25]))
    np.testing.assert_allclose(past.commands[-1], [0.8, 0.2, 0.2], atol=1e-4)
    np.testing.assert_allclose(free.T, [[0.5, 1, 1, 1], [0, 0.5, 1, 1], [0, 0, 0, 1]], atol=1e-4)
    np.testing.assert_allclose(committed.T, [[0.4, 0, 0, 0], [0.8, 0.4, 0, 0], [0.2, 0.5, 0.8, 0]], atol=1e-4)


def test_an_applied_command_replaces_only_the_channels_that_were_overridden():
    history = started()
    history.followed(holding(0.2), EPOCH + 0.1)
    history.observe(reading(0.1, applied=np.array([0.21, 0.2, -0.7])), SPAN)
    assert history.inputs(1, np.zeros(3))[0].commands[-1, 1:] == pytest.approx([0.2, -0.7], abs=1e-4)
    assert history.last_sent.tolist() == [0.2, 0.2, -0.7]
