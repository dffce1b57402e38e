"""C51 says when returns lie outside its support."""

from functools import partial

import pytest
import torch

from algos.parts import return_range
from algos.parts.return_range import ReturnRange
from algos.parts.spec import Actions, Feature, Spec, Step
from tests.envs.adapter.toys import counter, task_of
from tests.helpers import small_trial


def extremes(rewards, low, high, terminated=(), first=()):
    """Of one environment with γ = ½, beside others that earn nothing."""
    seen = ReturnRange(Spec(Feature((1,)), Actions((2,)), seeds=2, num_envs=3), 0.5, low, high)
    for at, reward in enumerate(rewards):
        paid, ends, starts = torch.zeros(3, 2, 3)
        paid[1, 2], ends[:], starts[:] = reward, at in terminated, at in first
        seen.add(Step(None, None, paid, None, ends.bool(), None, starts.bool()))
    return seen.extremes()


def test_the_return_from_every_step_counts():
    assert extremes([-8, 4, 4, 0], -1, 1, terminated=[3]) == (-5, 6)


def test_an_episode_ends_where_the_next_begins():
    assert extremes([4, 4, 4], -1, 1, terminated=[2], first=[1, 2]) == (0, 4)


def test_a_cost_that_a_later_window_repays_is_not_out_of_bounds(monkeypatch):
    monkeypatch.setattr(return_range, "WINDOW", 2)
    assert extremes([0, -4, 10], 0, 10, terminated=[2]) == (0, 10)
    assert extremes([0, -6, 10], 0, 10, terminated=[2]) == (-1, 10)


@pytest.mark.parametrize(
    ("pay", "settings", "expected"),
    [
        (8, {}, "up to 23.8 lie outside v_min..v_max (-10..10)"),
        (-1, {"v_min": 0}, "down to -2.97 lie outside v_min..v_max (0..10)"),
        (8, {"v_max": 24}, None),
        (8, {"gamma": 0.1}, None),
    ],
)
def test_c51_notes_the_returns_that_it_clips(pay, settings, expected):
    task = task_of(partial(counter(pay=lambda *_: pay), length=3))
    notes = small_trial("c51", task, [0, 1], budget=16, **settings).finish().notes
    assert [expected in note for note in notes] == ([True] if expected else [])
