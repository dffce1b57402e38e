import io
import random
from collections import deque
from typing import NamedTuple

import numpy as np
import pytest
import torch
from scipy import stats

from algos.parts.state import Stateful
from algos.parts.streams import POOL, Streams


def draws(rng):
    count = len(rng)
    return [
        rng.uniform((count, 3, 2)),
        rng.normal((count, POOL + 1)),
        rng.uniform((count, POOL - 1)),
        rng.integers(7, (count, 5)),
        rng.permutation(9),
        rng.normal((count,)),
    ]


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def test_a_seeds_draws_depend_on_its_number_alone():
    for alone, together in zip(draws(Streams([7])), draws(Streams([3, 7, 8])), strict=True):
        assert torch.equal(alone[0], together[1])
        assert not torch.equal(together[1], together[2])


def test_a_fork_is_an_rng_of_its_own_and_leaves_the_parent_alone():
    parent = Streams([0, 1])
    forked = parent.fork("policy").uniform((2, 8))
    assert not torch.equal(forked, parent.fork("other").uniform((2, 8)))
    drawn = parent.uniform((2, 8))
    assert torch.equal(drawn, Streams([0, 1]).uniform((2, 8)))
    assert not torch.equal(drawn, forked)
    assert torch.equal(forked, parent.fork("policy").uniform((2, 8)))


def test_small_draws_follow_their_distributions_across_refills():
    rng = Streams([0])
    normal = torch.cat([rng.normal((1, 100)) for _ in range(200)], dim=1)[0]
    assert stats.kstest(normal, "norm").pvalue > 0.01
    assert stats.kstest(rng.gumbel((1, 3000))[0], "gumbel_r").pvalue > 0.01
    assert len(normal.unique()) > 19_900
    assert stats.chisquare(rng.integers(5, (1, 3000))[0].bincount()).pvalue > 0.01


def test_a_draw_without_the_seed_axis_is_refused():
    with pytest.raises(ValueError, match="first axis is the 2 seeds"):
        Streams([0, 1]).uniform((5, 2))


class Moment(NamedTuple):
    output: torch.Tensor


class Everything(Stateful):
    def __init__(self):
        self.streams = Streams([0, 1])
        self.layer = torch.nn.Linear(2, 1)
        self.optimizer = torch.optim.Adam(self.layer.parameters())
        self.generators = np.random.default_rng(0), random.Random(0), torch.Generator()
        self.window = deque(maxlen=2)
        self.table = {"counts": np.zeros(3), "best": None}
        self.infos = np.array([{}], object)
        self.function = lambda: None

    def advance(self):
        numpy, python, generator = self.generators
        noise = numpy.random() + python.random() + torch.rand((), generator=generator).item()
        self.optimizer.zero_grad()
        output = self.layer(self.streams.normal((2, 2))).sum()
        (output * noise).backward()
        self.optimizer.step()
        self.window.append(Moment(output.detach()))
        self.table["counts"] += noise
        self.table["best"] = np.float32(noise)
        return [*(moment.output.item() for moment in self.window), *self.table["counts"]]


def test_every_kind_of_attribute_is_saved_without_pickled_code():
    original, restored = Everything(), Everything()
    for _ in range(3):
        original.advance()
    restored.load_state_dict(through_a_file(original.state_dict()))
    assert [restored.advance() for _ in range(3)] == [original.advance() for _ in range(3)]


def test_a_restored_object_shares_nothing_with_its_source():
    original, restored = Everything(), Everything()
    original.advance()
    restored.load_state_dict(original.state_dict())
    assert [restored.advance() for _ in range(3)] == [original.advance() for _ in range(3)]
