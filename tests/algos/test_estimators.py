import pytest
import torch

from algos.parts.estimators import MutualInformation
from algos.parts.streams import Streams
from benchmarks.information import PROBLEMS, measure, pair, standard

PAIR = PROBLEMS["I(x; y)"]


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problems_truth_is_the_mean_of_its_pointwise_information(name):
    problem = PROBLEMS[name]
    assert problem.truth == pytest.approx(0.581356 if "z" in name else 0.446287, abs=1e-6)
    pointwise = problem.draw(100_000, Streams([0])).pointwise
    assert pointwise.mean().item() == pytest.approx(problem.truth, abs=0.01)


@pytest.mark.parametrize(
    ("method", "negatives"),
    [("dv", "shuffle"), ("dv", "buffers"), ("kld", "shift"), ("jsd", "buffer"), ("ml", "prior")],
)
def test_each_finds_the_information_of_a_pair_and_none_if_independent(method, negatives):
    def draw(count):
        x, y, _, truth = pair(count, rng)
        return x, torch.stack([y[0], y[1].roll(7, 0)]), truth[0]

    rng = Streams([0, 1])
    options = {"negatives": negatives, "prior": standard, "hidden": [32], "buffer_size": 1000}
    estimator = MutualInformation(method, rng, 2, 2, **options)
    for update in range(200):
        estimator.optimizer.lr = 0.03 * (1 - update / 200)
        estimator.fit(*draw(256)[:2])
    x, y, truth = draw(20_000)
    assert estimator.estimate(x, y).tolist() == pytest.approx([PAIR.truth, 0], abs=0.06)
    assert (estimator.pointwise(x, y)[0] - truth).abs().mean() < 0.15


@pytest.mark.parametrize(
    ("method", "options"),
    [("dv", {"prior": standard}), ("jsd", {}), ("kld", {"prior": standard, "negatives": "shift"})],
)
def test_a_conditional_estimate_that_would_be_wrong_is_refused(method, options):
    with pytest.raises(ValueError, match="prior"):
        MutualInformation(method, Streams([0]), 2, 2, 2, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["I(x; y | z)", "I(y; x | z)"])
@pytest.mark.parametrize(("method", "tolerance"), [("ml", 0.03), ("jsd", 0.2)])
def test_the_conditional_information_is_found_within_its_tolerance(name, method, tolerance):
    estimates, _ = measure(PROBLEMS[name], method, seeds=3, updates=3000)
    assert estimates.tolist() == pytest.approx([0.581356] * 3, abs=tolerance)
