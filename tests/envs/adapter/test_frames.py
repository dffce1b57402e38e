"""Replay keeps a stacked frame once, and gives back exactly what it was given."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation, TransformObservation

from algos.parts.nest import map_nest, tensors_in
from algos.parts.replay import Replay
from algos.parts.streams import Streams
from tests.envs.adapter.toys import Counter, task_of
from tests.helpers import same_bits, small_trial


class Static(Counter):
    """Shows noise, for up to `longest` steps."""

    def __init__(self, space, longest=9):
        self.observation_space, self.longest = space, longest

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.length = self.np_random.integers(1, self.longest + 1)
        return start

    def observe(self):
        return self.observation_space.sample()


def colour():
    return spaces.Box(0, 255, (8, 9, 3), np.uint8)


def screen():
    return spaces.Box(0, 255, (8, 9), np.uint8)


def scrambled():
    """It looks like a stack, but no frame comes twice."""
    env = FrameStackObservation(Static(screen()), 4)
    return TransformObservation(env, lambda _: env.observation_space.sample(), None)


STACKS = {
    "zero padding": lambda: FrameStackObservation(Static(screen()), 4, padding_type="zero"),
    "repeated padding": lambda: FrameStackObservation(Static(colour()), 3),
    "one-step episodes": lambda: FrameStackObservation(Static(screen(), longest=1), 4),
    "in a dict": lambda: FrameStackObservation(
        Static(spaces.Dict(eye=screen(), speed=spaces.Box(0, 1, (2,)))), 4
    ),
    "scrambled": scrambled,
}


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("n_step", [1, 3])
@pytest.mark.parametrize("make", STACKS.values(), ids=STACKS)
def test_every_window_is_as_in_a_plain_buffer_across_wraps_and_a_resume(make, n_step):
    trial = small_trial("random", task_of(make), [0, 1], budget=150, num_envs=3)
    spec = trial.agent.spec
    unstacked = replace(spec, obs=map_nest(lambda feature: replace(feature, frames=1), spec.obs))
    packed, plain = (Replay(each, 33, 0.9, n_step) for each in (spec, unstacked))
    assert packed.frames.rings
    for index, (step, _) in enumerate(trial.run()):
        packed.add(step)
        plain.add(step)
        if len(plain):
            oldest = max(plain.added - plain.slots, 0)
            slots = (oldest + torch.arange(len(plain)).expand(2, -1)) % plain.slots
            assert same_bits(packed.transitions(slots), plain.transitions(slots))
        if index == 20:  # Episodes begin anew in the middle.
            trial.load_state_dict(trial.state_dict())
            saved, packed = through_a_file(packed.state_dict()), Replay(spec, 33, 0.9, n_step)
            packed.load_state_dict(saved)
    assert trial.restarts
    assert same_bits(packed.sample(7, Streams([0, 1])), plain.sample(7, Streams([0, 1])))


def test_a_step_costs_under_two_frames():
    space = spaces.Box(0, 255, (32, 32), np.uint8)
    task = task_of(lambda: FrameStackObservation(Static(space, longest=80), 4))
    trial = small_trial("random", task, [0], budget=900, num_envs=2)
    replay = Replay(trial.agent.spec, 400, 0.9)
    for step, _ in trial.run():
        replay.add(step)
    state = replay.state_dict()
    assert sum(tensor.nbytes for tensor in tensors_in(state)) < 2 * 400 * np.prod(space.shape)
