"""Scores a policy by how well its skills can be told apart, from single states.

A classifier of the harness's own is trained afresh at each evaluation. It is fitted on
some episodes, stopped where it does best on others, and scored on the rest. Without that stop it
would be confident on noise, and confidence is all that an inception score measures.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from algos.core import categorical
from algos.core.information import ml_estimate
from algos.core.skills import discrete_penalty, inception_score
from algos.parts.layers import MLP
from algos.parts.optimizer import Adam
from algos.parts.rollout import take_rows
from algos.parts.spec import parts_of
from algos.parts.streams import Streams
from algos.parts.weights import assign, flatten
from bench.store.result import INCEPTION_SCORE, MUTUAL_INFORMATION, SkillPath
from envs.batch import Array
from envs.task import Episodes, Judgement, Measure

FEWEST_EPISODES, FEWEST_PER_SKILL = 128, 4
SPLITS = ("fit", "score", "stop", "score", "fit", "score", "fit", "score")
"""What a skill's episodes are used for, in turn."""
DUMMY_SKILLS = 8
"""A policy without labels is judged as if it had so many skills, all alike."""
MOST_STATES = 50
"""Of an episode. A longer one is thinned evenly."""
ROUNDS, UPDATES, BATCH = 10, 15, 256
PATHS_PER_SKILL, MOST_PATHS, PATH_POINTS = 2, 40, 25


class States(NamedTuple):
    """`[1, B, …]`, as a cohort of one."""

    features: Tensor
    skills: Tensor


def judge(episodes: Episodes) -> Judgement:
    """The inception score, and the mutual information of skill and state in nats."""
    skills, features = _skills(episodes), _features(episodes)
    count = int(skills.max()) + 1
    if len(skills) < (least := FEWEST_PER_SKILL * count):
        raise ValueError(f"to judge {count} skills, set eval_episodes to {least} or more")
    uses = np.empty(len(skills), object)
    for skill in np.unique(skills):
        uses[skills == skill] = np.resize(SPLITS, np.count_nonzero(skills == skill))
    fitting, stopping, held_out = (
        _states(features, skills, uses == use) for use in ("fit", "stop", "score")
    )

    logits = _classifier(fitting, stopping, count)(held_out.features)
    prior = held_out.skills.flatten().bincount() / held_out.skills.numel()
    log_posterior = categorical.pick(categorical.log_softmax(logits), held_out.skills)
    information = ml_estimate(log_posterior, prior.log()[held_out.skills])
    return Judgement(inception_score(logits).item(), {MUTUAL_INFORMATION: information.item()})


DIVERSITY = Measure(INCEPTION_SCORE, judge)


def skill_paths(episodes: Episodes, positions: Array | None) -> list[SkillPath]:
    """A few episodes of each skill: their `positions` `[E, T, 2]`, or else two features."""
    if positions is None:
        positions = np.pad(_flat(episodes)[..., :2], [(0, 0), (0, 0), (0, 1)])[..., :2]
    skills, paths = _skills(episodes), []
    for skill in range(skills.max() + 1):
        for episode in np.flatnonzero(skills == skill)[:PATHS_PER_SKILL]:
            points = positions[episode, _spread(episodes.lengths[episode], PATH_POINTS)]
            paths.append(SkillPath(skill=skill, points=points.astype(float).round(2).tolist()))
    return paths[:MOST_PATHS]


def _skills(episodes: Episodes) -> Array:
    """`[E]`, counted from 0."""
    count, labels = len(episodes.lengths), episodes.labels
    if labels is None:
        return np.arange(count) % DUMMY_SKILLS
    return np.unique(labels.reshape(count, -1), axis=0, return_inverse=True)[1].ravel()


def _spread(length: int, most: int) -> Array:
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def _flat(episodes: Episodes) -> Array:
    parts = parts_of(episodes.obs).values()
    return np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=-1)


def _features(episodes: Episodes) -> list[Array]:
    """Each episode's states, standardised without a look at the skills."""
    pairs = zip(_flat(episodes), episodes.lengths, strict=True)
    states = [obs[_spread(length, MOST_STATES)].astype(np.float32) for obs, length in pairs]
    every = np.concatenate(states)
    mean, deviation = every.mean(axis=0), every.std(axis=0) + np.float32(1e-3)
    return [(each - mean) / deviation for each in states]


def _states(features: list[Array], skills: Array, chosen: Array) -> States:
    states = [features[episode] for episode in np.flatnonzero(chosen)]
    labels = skills[chosen].repeat([len(each) for each in states])
    return States(torch.from_numpy(np.concatenate(states))[None], torch.from_numpy(labels)[None])


def _classifier(fitting: States, stopping: States, skills: int) -> MLP:
    rng = Streams([0])
    network = MLP(fitting.features.shape[-1], [32], skills, rng, output_gain=0.01)
    optimizer = Adam(network.parameters(), lr=0.02)
    best, least = flatten(optimizer.parameters).detach(), math.log(skills)
    for _ in range(ROUNDS):
        for _ in range(UPDATES):
            batch = take_rows(fitting, rng.integers(fitting.skills.shape[1], (1, BATCH)))
            with torch.enable_grad():
                optimizer.minimize(discrete_penalty(network(batch.features), batch.skills))
        loss = discrete_penalty(network(stopping.features), stopping.skills).mean().item()
        if loss < least:
            best, least = flatten(optimizer.parameters).detach(), loss
    assign(optimizer.parameters, best)
    return network
