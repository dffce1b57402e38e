"""Users' environments and suite files, from their text to a plan."""

import json
import shutil
import sys

import numpy as np
import pytest

import bench
from bench.execution.run_job import build_trial
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.playback.policy import TrainedPolicy
from bench.registry.tasks import find_task
from bench.suites.layers import Layers
from bench.suites.model import TaskSpec
from bench.suites.reading import built_in_suites, read_suite

MINE = """
import gymnasium as gym
import numpy as np
from envs.adapter import GymnasiumBatch
from envs.control.cartpole import CartPole
from envs.task import Reference, Task

class Walk(gym.Env):
    observation_space = gym.spaces.Box(0, 99, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=3, table=None):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(1), {}

    def step(self, action):
        self.count += 1
        return np.array([self.count]), 1.0, self.count == self.length, False, {}

class Pole(CartPole):
    max_episode_steps = 3

def make():
    return Walk()

def make_many(num_envs):
    return gym.vector.SyncVectorEnv([Walk] * num_envs)

def batch(copies):
    return GymnasiumBatch(Walk, copies)

task = Task("walking", batch, batch, lambda: Reference(3, "counting"))
instance = Walk()
gym.registry.pop("Walk-v2", None)
gym.register("Walk-v2", Walk)
"""
SHAPING = """
import gymnasium as gym

def bonus(env, size):
    return gym.wrappers.TransformReward(env, lambda reward: reward + size)
"""
SUITE = """
algos = ["random"]
steps = 64
seeds = 1
evaluations = 1
eval_episodes = 2

[env.walk]
source = "mine.py:Walk"
kwargs = { length = 4 }
reference = 8
wrappers = [{ source = "shaping.py:bonus", kwargs = { size = 10 } }]
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in {"mine.py": MINE, "shaping.py": SHAPING, "suite.toml": SUITE}.items():
        (folder / name).write_text(text)
    yield folder
    sys.modules.pop("mine", None)  # `new` refuses the name of an imported module.


def job_of(project, suite=None):
    if suite is not None:
        (project / "suite.toml").write_text(suite)
    return make_plan(Request(project / "suite.toml")).jobs[0]


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("mine.py:Walk", "mine.py:Walk"),
        ("mine.py:make", "mine.py:make"),
        ("mine.py:make_many", "mine.py:make_many"),
        ("mine.py:Pole", "mine.py:Pole"),
        ("mine.py:task", "walking"),
        ("mine.py", "walking"),
        ("mine.py:Walk-v2", "mine.py:Walk-v2"),
        ("mine:Walk-v2", "mine:Walk-v2"),
        ("mine:make", "mine:make"),
    ],
)
def test_each_way_to_name_an_environment(project, monkeypatch, reference, name):
    monkeypatch.chdir(project)
    monkeypatch.syspath_prepend(project)
    (job,) = make_plan(Request(None, ["random"], [reference], "smoke", 1, 8)).jobs
    assert job.run_key.env == name
    assert "code" in job.run_key.protocol.task
    assert build_trial(job).finish().scores[-1] == [3]


def test_an_id_without_a_version_is_the_newest():
    found = find_task(TaskSpec(source="CartPole"))
    assert (found.task.name, found.origin) == ("CartPole-v1", {"gymnasium": "CartPole-v1"})


def test_a_longer_limit_replaces_that_of_the_id():
    task = find_task(TaskSpec(source="Pendulum-v1", max_episode_steps=203)).task
    env = task.evaluate(1)
    env.reset([0])
    ends = [env.step(np.zeros((1, 1))).truncated.item() for _ in range(203)]
    assert ends.index(True) == 202


def test_a_shaped_reward_is_learned_from_and_never_scored(project):
    summary = bench.run(project / "suite.toml", debug=True, quiet=True)
    result = summary.runs[0].result
    assert result.scores == [[4, 4]]
    assert [44] in [curves[0][1:] for curves in result.metrics.values()]
    assert (result.scale.random, result.scale.reference) == (4, 8)


def test_evaluation_wrappers_apply_to_scores(project):
    more = 'eval_wrappers = [{ source = "shaping.py:bonus", kwargs = { size = 1 } }]'
    assert build_trial(job_of(project, SUITE + more)).finish().scores[-1] == [8]


def test_the_protocol_follows_all_that_changes_the_task_and_nothing_else(project, tmp_path):
    def protocol(suite=SUITE, folder=project):
        table = f"length = 4, table = {json.dumps(str(folder / 'table.csv'))}"
        return job_of(folder, suite.replace("length = 4", table)).run_key.protocol

    (project / "table.csv").write_text("1")
    first = protocol()
    assert str(tmp_path) not in first.model_dump_json()
    assert protocol(folder=shutil.copytree(project, tmp_path / "moved")) == first
    assert protocol(SUITE.replace("reference = 8", "reference = 9")) == first

    changed = [
        protocol(SUITE.replace("size = 10", "size = 11")),
        protocol(SUITE.replace("length = 4", "length = 5")),
        protocol(SUITE.replace("wrappers", "eval_wrappers")),
        protocol(SUITE + "max_episode_steps = 2"),
    ]
    for name, text in ("table.csv", "2"), ("shaping.py", SHAPING.replace("+", "-")):
        (project / name).write_text(text)
        changed.append(protocol())
    assert len({each.id for each in (first, *changed)}) == 1 + len(changed)


def test_observations_that_differ_within_one_space_are_remarked_on(project, caplog):
    shift = "def shift(env):\n    return gym.wrappers.TransformObservation(env, np.exp, None)"
    (project / "mine.py").write_text(MINE + shift)
    job_of(project, '[env."mine.py:Walk"]\nwrappers = ["mine.py:shift"]')
    assert "training and evaluation see different observations" in caplog.text


STACK = '[{ source = "FrameStackObservation", kwargs = { stack_size = 2 } }]'
WALK = '[env.walk]\nsource = "mine.py:Walk"\n'


def test_a_policy_makes_the_environment_that_it_was_scored_in(project):
    trial = build_trial(job_of(project, f"{WALK}wrappers = {STACK}\neval_wrappers = {STACK}"))
    batch = trial.env.env
    policy = TrainedPolicy(trial.agent, batch.observation_space, batch.action_space, "walk")
    obs, _ = policy.make_env(project / "suite.toml").reset(seed=0)
    assert obs.shape == (2, 1)
    with pytest.raises(bench.UsageError, match=r"has shape \(1,\).*make_env"):
        policy(obs[0])


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        (f"{WALK}wrappers = {STACK}", "walk cannot be used: its observations are .* in training"),
        (f'{WALK}wrappers = ["NormalizeObservation"]\neval_wrappers = ["NormalizeObservation"]',
         "NormalizeObservation keeps running statistics"),
        (f'{WALK}eval_wrappers = ["gymnasium.wrappers.NormalizeReward"]', "rescales its rewards"),
        (f'{WALK}wrappers = ["ClipRewad"]', "Did you mean 'ClipReward'"),
        (f'{WALK}wrappers = ["shaping.py:bonus"]', "walk cannot be used: TypeError.*'size'"),
        (f"{WALK}wrappers = [{{ source = 'ClipReward', max_reward = 1 }}]", "key 'max_reward'"),
        (f"{WALK}wrappers = [{{ kwargs = {{}} }}]", "`source` is missing"),
        (f"{WALK}kwargs = {{ lenght = 2 }}", "walk cannot be used: TypeError.*'lenght'"),
        (f'{WALK}algos = ["ppo"]', "`algos` in .env.walk. belongs at the top"),
        (f"wrappers = []\n{WALK}", "`wrappers` belongs in a task's table"),
        ('envs = ["mine.py:instance"]', "is an instance of Walk"),
        ('envs = ["mine.py:Walk-v3"]', "Did you mean 'Walk-v2'"),
        ('envs = ["no_such_module:Walk-v2"]', "No module named 'no_such_module'"),
        ('[env."mine.py:task"]\nkwargs = { a = 1 }', "is a Task.*drop `kwargs`"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_suite_is_named(project, suite, message):
    with pytest.raises(bench.UsageError, match=message):
        job_of(project, suite)


def test_dqn_is_refused_by_name_where_it_cannot_run():
    with pytest.raises(bench.UsageError, match="dqn cannot run on Pendulum-v1: it needs an action"):
        make_plan(Request(algos=["dqn"], envs=["Pendulum-v1"]))


def test_a_renamed_task_keeps_its_terms_and_a_changed_one_loses_its_reference(tmp_path):
    (tmp_path / "s.toml").write_text(
        '[env.same]\nsource = "Hopper-v5"\n'
        '[env.changed]\nsource = "Hopper-v5"\nkwargs = { healthy_reward = 0 }'
    )
    suite = read_suite(tmp_path / "s.toml")
    same, changed = (Layers.of(name, suite, "standard") for name in suite.envs)
    assert same.count("steps") == changed.count("steps") == built_in_suites()["mujoco"].steps
    assert (same.task_spec().reference, changed.task_spec().reference) == (3800, None)


def test_a_built_in_takes_wrappers_and_keeps_its_reference(project):
    job = job_of(project, SUITE.replace("mine.py:Walk", "cartpole").replace("length = 4", ""))
    trial = build_trial(job)
    assert next(trial.run())[0].reward.unique().tolist() == [11]
    plain = find_task(TaskSpec(source="cartpole")).task
    wrapped = find_task(job.located_task.model_copy(update={"reference": None})).task
    assert wrapped.reference() == plain.reference()


def test_a_built_ins_gymnasium_id_is_the_built_in():
    assert find_task(TaskSpec(source="Cohort/DoorKey-v0")).origin["built_in"] == "doorkey"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_suite_file_is_read_as_other_systems_save_it(project, encoding, newline):
    plain = read_suite(project / "suite.toml")
    (project / "suite.toml").write_text(SUITE, encoding, newline=newline)
    assert read_suite(project / "suite.toml") == plain


def test_a_line_that_is_not_toml_is_quoted(project):
    with pytest.raises(bench.UsageError, match=r"line 3.*'steps =\\xa064'"):
        job_of(project, SUITE.replace("= 64", "=\N{NO-BREAK SPACE}64"))
