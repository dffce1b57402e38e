import math

import pytest
import torch

from algos.core import categorical, hierarchy
from tests.algos.core.helpers import assert_near, flags, gradient, ints, reals

PRODUCTIONS = {"root": ["left", "goal"], "goal": ["left", "right"]}


def token(gate, probs):
    return lambda hidden: (reals(gate).logit() + hidden, reals(probs).log())


def tokens():
    return {
        "root": token(0.9, [0.5, 0.5]),
        "goal": token(0.5, [0.25, 0.75]),
        "left": token(0.8, [1, 0.25]),
        "right": token(0.4, [1, 3]),
    }


def test_stop_is_a_choice_like_any_other():
    logits = reals([[9, 9, 9], [1, 1, 2]]).log().requires_grad_()
    log_probs = hierarchy.sketch_log_probs(logits, sketch=ints([0, 0, 1]), position=ints(2))
    assert_near(log_probs.exp(), [0.25, 0.25, 0.5])
    stopping = categorical.pick(log_probs, ints(2))
    assert_near(gradient(stopping, logits), [[0, 0, 0], [-0.25, -0.25, 0.5]])


def test_stop_hands_over_until_the_last_sub_policy():
    found = hierarchy.sketch_advance(ints([0, 0, 1]), ints([1, 2, 2]), length=ints(2), stop=2)
    assert found.tolist() == [0, 1, 1]


def test_the_grammar_by_hand():
    left, right = 0.8 * reals([0.8, 0.2]), 0.4 * reals([0.25, 0.75])
    root = 0.5 * left + 0.5 * 0.5 * (0.25 * left + 0.75 * right)
    found = hierarchy.grammar_log_probs(tokens(), PRODUCTIONS, "root", reals(0))
    assert_near(found.exp(), root / root.sum())


def test_closed_gates_still_give_a_policy():
    hidden = reals(-200, grad=True)
    found = hierarchy.grammar_log_probs(tokens(), PRODUCTIONS, "root", hidden)
    assert_near(found.exp(), [0.8, 0.2], 1e-4)
    assert math.isfinite(gradient(found, hidden))


def test_a_shared_network_and_a_cycle_are_refused():
    shared = dict.fromkeys(tokens(), token(0.5, [1, 1]))
    with pytest.raises(ValueError, match="share one network"):
        hierarchy.grammar_log_probs(shared, PRODUCTIONS, "root", reals(0))
    with pytest.raises(ValueError, match="cycle"):
        hierarchy.grammar_log_probs(tokens(), PRODUCTIONS | {"goal": ["root"]}, "root", reals(0))


def test_longer_recipes_open_once_all_open_ones_are_mastered():
    lengths, opened = ints([2, 2, 4, 5]), None
    for success, weights in (
        ([0.9, 0.7, 0, 0], [0.1, 0.3, 0, 0]),
        ([0.9, 0.8, 0, 0], [0.1, 0.2, 1, 0]),
        ([0.5, 0.8, 0.9, 0], [0.5, 0.2, 0.1, 0]),
        ([1, 1, 1, 1], [1, 1, 1, 1]),
        ([1, 1, 1, 1], [1, 1, 1, 1]),
    ):
        probs, opened = hierarchy.curriculum(reals(success), lengths, opened)
        assert_near(probs, reals(weights) / sum(weights))
        assert torch.equal(opened, flags(weights))
