"""What must hold of every registered cohort agent, on a task of each kind that it accepts."""

import io
from dataclasses import asdict
from functools import cache
from itertools import islice
from types import SimpleNamespace

import pytest
import torch

from algos.parts.nest import map_nest, tensors_in
from bench.playback.policy import restored
from bench.registry.algorithms import find_algorithm
from bench.training.policy_file import policy_bytes
from bench.training.torch_env import spec_of
from bench.variant_syntax import parse_variant
from benchmarks.gpu_check.agreement import CONDITIONED
from envs.catalog import built_in
from tests.helpers import cohort_agents, same_bits, small_trial

TASKS = ["cartpole", "pendulum"]
VARIANTS = [
    "a2c[recurrence=lstm,memory_size=5,one_step_advantage=true]",
    "reinforce[flip=0.2,baseline=false,horizon=4]",
    "trpo[recurrence=gru,memory_size=5]",
    "softq[double=true,prioritized=true,stickiness=2]",
    "ppo[normalize_obs=false,normalize_reward=false,clip_value=true,eval_greedy=false]",
    "dqn[dueling=true,double=true,n_step=1,normalize_obs=false,eval_greedy=false]",
]
SPECIAL = [
    ("ppo-rnd[frozen_encoder=true,averager=window,averager_span=2]", "courier"),
    ("ppo-icm[features=random,averager=exponential,episodic_bonus=true]", "catch"),
    ("diayn[skills=2,skill_reals=2]", "plane"),
    (
        "a2c-latent[forward=1,smoothness=1,contrastive=1,policy_match=1,action_match=1,vae=1,"
        "learned_prior=true,train_source=true,latent_size=6]",
        "cartpole",
    ),
    ("sketch[memory_size=6]", "crafting"),
    ("grammar[memory_size=6]", "crafting"),
    ("selfplay[policy_target=upgo,value_target=vtrace,recurrence=gru,memory_size=5]", "tictactoe"),
    ("bc[demonstrators=[1,0.2],outcome_coef=1]", "fourrooms"),
    ("bc[prior_coef=1]", "fourrooms"),
    ("bc", "reacher"),
    ("dqn", "forage"),
    ("mrq[eval_greedy=false,n_step=1,prioritized=false]", "tictactoe"),
    ("dqn-her", "bitflip"),
    ("sac-her", "sparse-goal"),
    ("bc-attention[memory_size=6]", "forage"),
    ("planner[memory_size=6]", "pointmaze"),
]
CASES = SPECIAL + [
    (algo, task)
    for algo in cohort_agents() + VARIANTS
    for task in TASKS
    if find_algorithm(parse_variant(algo)[0]).misfit(spec_of(built_in()[task]())) is None
]
assert {parse_variant(algo)[0] for algo, _ in CASES} == set(cohort_agents())
SECOND_TASKS = {(algo, "pendulum") for algo, task in CASES if task == "cartpole"}
DRILLS = SECOND_TASKS | {case for case in CASES if case[0] in VARIANTS}
pytestmark = pytest.mark.parametrize(
    ("algo", "task"),
    [pytest.param(*case, marks=[pytest.mark.drill] * (case in DRILLS)) for case in CASES],
)


def trial_of(algo, task, **options):
    name, settings = parse_variant(algo)
    return small_trial(name, task, **options, **settings)


@cache
def finished(algo, task):
    """The run that the others are held to."""
    return trial_of(algo, task, evaluations=2).finish()


def weights_of(trial):
    """The floating tensors that have a row for each seed."""
    tensors = tensors_in(trial.agent.policy_state())
    return [t for t in tensors if t.is_floating_point() and t.shape[:1] == (len(trial.seeds),)]


def row(trial, index):
    return [t[index] for t in weights_of(trial)], [scores[index] for scores in trial.scores]


def test_a_seed_poisoned_with_nan_leaves_the_others_every_bit(algo, task):
    healthy, poisoned = finished(algo, task), trial_of(algo, task, evaluations=2)
    for tensor in weights_of(poisoned):
        tensor[1] = torch.nan
    poisoned.finish()
    assert same_bits(row(healthy, 0), row(poisoned, 0))
    assert same_bits(row(healthy, 2), row(poisoned, 2))
    assert not healthy.diverged.any()
    assert poisoned.diverged.tolist() == [False, algo != "random", False]


def test_a_seed_keeps_every_bit_among_other_neighbours(algo, task):
    other = trial_of(algo, task, seeds=(7, 1, 9), evaluations=2).finish()
    assert same_bits(row(finished(algo, task), 1), row(other, 1))


def test_a_seed_alone_and_in_a_cohort_agree_over_the_first_updates(algo, task):
    options = {"budget": 72, **CONDITIONED.get(algo, {})}
    alone, cohort = trial_of(algo, task, seeds=[1], **options), trial_of(algo, task, **options)
    updates, before = 0, [tensor.clone() for tensor in weights_of(alone)]
    for (own_step, metrics), (step, _) in zip(alone.run(), cohort.run(), strict=True):
        torch.testing.assert_close(own_step.action[0], step.action[1], atol=1e-4, rtol=0)
        updates += bool(metrics)
    torch.testing.assert_close(row(alone, 0)[0], row(cohort, 1)[0], atol=1e-4, rtol=1e-4)
    assert algo == "random" or (updates >= 3 and not same_bits(before, weights_of(alone)))


def test_saving_and_restoring_changes_no_bit(algo, task):
    unbroken, first_half, second_half = (trial_of(algo, task, evaluations=4) for _ in range(3))
    running = first_half.run()
    list(islice(running, 27))  # Within a rollout, an episode and an evaluation interval.
    file = io.BytesIO()
    torch.save(first_half.state_dict(), file)
    running.close()
    second_half.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    unbroken.finish(), second_half.finish()
    assert same_bits(unbroken.agent.state_dict(), second_half.agent.state_dict())
    assert same_bits((unbroken.scores, unbroken.points), (second_half.scores, second_half.points))


def test_evaluation_changes_nothing_in_training(algo, task):
    rarely, often = (trial_of(algo, task, evaluations=count).finish() for count in (1, 7))
    assert same_bits(rarely.agent.state_dict(), often.agent.state_dict())
    assert rarely.scores[-1] == often.scores[-1]


def test_every_tensor_is_made_on_the_agents_device(algo, task):
    # A tensor made without a device lands on `meta`, which stands in for a missing GPU.
    with torch.device("meta"):
        elsewhere = trial_of(algo, task).finish()
    assert same_bits(elsewhere.agent.state_dict(), finished(algo, task).agent.state_dict())


def test_one_seed_of_a_saved_policy_acts_as_it_did_in_its_cohort(algo, task):
    trial, name = finished(algo, task), parse_variant(algo)[0]
    result = SimpleNamespace(settings=asdict(trial.agent.config), seeds=trial.seeds, env=task)
    saved = torch.load(io.BytesIO(policy_bytes(trial)), weights_only=True)
    loaded = restored(find_algorithm(name), SimpleNamespace(result=result, seed=1, row=1), saved)
    with torch.no_grad():
        alone = loaded.agent.policy()(map_nest(lambda part: part[1:2], trial.env.obs))
        torch.testing.assert_close(
            alone, trial.agent.policy()(trial.env.obs)[1:2], atol=1e-3, rtol=0
        )
