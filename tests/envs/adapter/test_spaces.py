"""Every fixed-size space works, for observations and for actions."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from algos.dqn import DQN
from envs.adapter.collector import Collector
from envs.batch import stacked
from envs.space_codecs import ActionCodec, ObservationCodec, unstacked
from envs.space_data import space_from_data, space_to_data
from tests.envs.adapter.toys import counter, probed, task_of
from tests.helpers import small_trial

shapes = array_shapes(min_dims=0, max_dims=4, max_side=3)
filled = array_shapes(max_dims=3, max_side=3)
integers = st.sampled_from([np.int8, np.int32, np.int64])
starts, counts = st.integers(-100, 100), st.integers(1, 5)
bounds = st.sampled_from([(-1, 1), (3, 3), (0.1, 70), (-np.inf, np.inf), (5, np.inf), (-np.inf, 0)])
leaf_spaces = st.one_of(
    st.builds(spaces.Discrete, counts, start=starts),
    st.builds(spaces.MultiBinary, filled | counts),
    st.builds(
        lambda shape, n, start, dtype: spaces.MultiDiscrete(
            np.full(shape, n), dtype, start=np.full(shape, start)
        ),
        filled, counts, starts, integers,
    ),
    st.builds(lambda s, a, n, t: spaces.Box(a, a + n, s, t), shapes, starts, counts, integers),
    st.builds(lambda s, t: spaces.Box(0, 1, s, t), shapes, st.sampled_from([np.uint8, np.bool_])),
    st.builds(
        lambda shape, ends, dtype: spaces.Box(*ends, shape, dtype),
        shapes, bounds, st.sampled_from([np.float32, np.float64]),
    ),
)  # fmt: skip
any_space = st.recursive(
    leaf_spaces,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("cab"), inner, min_size=1).map(spaces.Dict)
    ),
    max_leaves=4,
)
briefly = settings(max_examples=60, deadline=None, derandomize=True)


@briefly
@given(any_space)
def test_every_canonical_action_decodes_into_the_space_and_back(space):
    codec, rng = ActionCodec(space), np.random.default_rng(0)
    choices = rng.integers(codec.choices, size=(5, len(codec.choices))) if codec.choices else None
    reals = rng.normal(0, 2, (5, len(codec.bounded))).astype(np.float32) if codec.bounded else None
    native = codec.decode(np.hstack([part for part in (choices, reals) if part is not None]))
    assert all(action in space for action in unstacked(space, native))
    if choices is not None:
        assert np.array_equal(codec.encode(native)[:, : len(codec.choices)], choices)


@briefly
@given(any_space)
def test_every_action_of_the_space_can_be_reached(space):
    space.seed(0)
    codec, actions = ActionCodec(space), [space.sample() for _ in range(3)]
    again = unstacked(space, codec.decode(codec.encode(stacked(space, actions))))
    for one, other in zip(actions, again, strict=True):
        assert np.allclose(spaces.flatten(space, one), spaces.flatten(space, other), atol=1e-5)


@briefly
@given(any_space)
def test_observations_lose_nothing_and_have_their_stated_form(space):
    space.seed(0)
    samples, collector = [space.sample() for _ in range(5)], Collector(space, 5)
    for index, sample in enumerate(samples):
        collector.put(index, sample)
    codec = ObservationCodec(space)
    canonical = codec(collector.take())
    parts = canonical if isinstance(canonical, dict) else {"": canonical}
    for key, feature in codec.features.items():
        assert (parts[key].shape, parts[key].dtype) == ((5, *feature.shape), feature.dtype)
    for index, sample in enumerate(samples):
        values = np.concatenate([part[index].ravel() for part in parts.values()])
        assert np.allclose(np.sort(values), np.sort(spaces.flatten(space, sample)))


@briefly
@given(any_space)
def test_a_space_survives_being_stored(space):
    restored = space_from_data(json.loads(json.dumps(space_to_data(space))))
    assert space_to_data(restored) == space_to_data(space)
    space.seed(0)
    restored.seed(0)
    assert data_equivalence(space.sample(), restored.sample(), exact=True)


@pytest.mark.parametrize(
    ("shape", "canonical", "marked"),
    [
        ((3, 20, 30), (3, 20, 30), (0, 1, 2)),
        ((20, 30, 3), (3, 20, 30), (2, 0, 1)),
        ((7, 7, 20), (20, 7, 7), (2, 0, 1)),
        ((20, 7, 7), (20, 7, 7), (0, 1, 2)),
        ((10, 10, 10), (10, 10, 10), (2, 0, 1)),
        ((20, 30), (1, 20, 30), (0, 0, 1)),
        ((4, 20, 30, 5), (20, 20, 30), (3, 1, 2)),
        ((4, 5, 20, 30), (20, 20, 30), (1, 2, 3)),
    ],
)
def test_images_get_their_channels_first_and_stay_bytes(shape, canonical, marked):
    image = np.zeros(shape, np.uint8)
    image[tuple(range(len(shape)))] = 255
    codec = ObservationCodec(spaces.Box(0, 255, shape, np.uint8))
    (encoded,) = codec(image[np.newaxis])
    assert (encoded.shape, encoded.dtype) == (canonical, np.uint8)
    assert encoded[marked] * codec.features[""].scale == 1


def test_the_largest_float_stands_for_no_bound():
    top = np.finfo(np.float32).max
    codec = ActionCodec(spaces.Box(-top, top, (1,)))
    assert codec.decode(np.array([[0.5]], np.float32)).item() == 0.5


KINDS = {
    "discrete": spaces.Discrete(3, start=-1),
    "multi-discrete": spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, -1], [5, 7]]),
    "multi-binary": spaces.MultiBinary([2, 3]),
    "scalar": spaces.Box(-3, 5, ()),
    "matrix": spaces.Box(0, np.inf, (2, 3), np.float64),
    "integers": spaces.Box(-2, 2, (2,), np.int16),
    "nested": spaces.Dict(
        b=spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 2, (2,))]), a=spaces.MultiBinary(2)
    ),
}
SCREENS = {
    "channels last": spaces.Box(0, 255, (6, 9, 3), np.uint8),
    "large": spaces.Box(0, 255, (1, 36, 40), np.uint8),
    "mixed": spaces.Dict(eye=spaces.Box(0, 1, (2, 5, 5)), state=KINDS["nested"]),
}


def demanding(observations, actions):
    def pay(env, action):
        assert action in actions
        return float(env.np_random.random())

    members = {"observation_space": observations, "action_space": actions, "pay": pay}
    return counter(observe=lambda env: env.observation_space.sample(), **members)


@pytest.mark.parametrize("algo", ["random", "a2c", "ppo"])
@pytest.mark.parametrize("kind", KINDS | SCREENS)
def test_policy_learners_run_on_every_kind_of_space(algo, kind):
    make = demanding((KINDS | SCREENS)[kind], KINDS.get(kind, KINDS["discrete"]))
    trial = small_trial(algo, task_of(make), [0, 1], budget=12, num_envs=2)
    updates = [metrics for _, metrics in trial.run() if metrics]
    assert len(updates) == (algo != "random")
    assert np.isfinite(trial.scores).all()


@pytest.mark.parametrize("kind", KINDS | SCREENS)
def test_dqn_learns_from_every_kind_of_observation(kind):
    make = demanding((KINDS | SCREENS)[kind], KINDS["discrete"])
    trial = small_trial("dqn", task_of(make), [0], budget=24)
    assert any(metrics for _, metrics in trial.run())
    assert np.isfinite(trial.scores).all()


@pytest.mark.parametrize("kind", KINDS)
def test_dqn_fits_only_a_single_choice(kind):
    spec, _ = probed(demanding(KINDS["scalar"], KINDS[kind]))
    assert (DQN.misfit(spec) is None) == (kind == "discrete")
