"""Other causes of a difference: hyperparameters, unequal tuning, and repeated attempts."""

from collections.abc import Collection, Iterable, Iterator

from bench.comparing.result import SettingDifference
from bench.stats.summary import are_tuned_alike, tuning_budget
from bench.store.records import agree
from bench.store.result import Result, RunKey
from bench.store.selection import grouped
from bench.text import listed


def differences(pairs: Iterable[tuple[RunKey, RunKey]]) -> list[SettingDifference]:
    """The hyperparameters that differ, given the two algorithms' run keys on each task."""
    found = [
        (ours.env, (key, ours.settings.get(key), theirs.settings.get(key)))
        for ours, theirs in pairs
        for key in ours.settings.keys() | theirs.settings.keys()
        if ours.settings.get(key) != theirs.settings.get(key)
    ]
    rows = []
    for _, same in sorted(grouped(found, lambda item: repr(item[1])).items()):
        (key, value, other), envs = same[0][1], [env for env, _ in same]
        rows.append(SettingDifference(setting=key, value=value, baseline_value=other, envs=envs))
    return rows


def unequal_tuning(pairs: Iterable[tuple[RunKey, RunKey]]) -> Iterator[str]:
    """Warnings, given the two algorithms' run keys on each task."""
    unequal = (pair for pair in pairs if not are_tuned_alike(pair[0].tuning, pair[1].tuning))

    def contrast(pair: tuple[RunKey, RunKey]) -> str:
        return ", and ".join(f"{each.algo} is {tuning_budget(each.tuning)}" for each in pair)

    for text, same in grouped(unequal, contrast).items():
        yield f"Unequal tuning on {listed(ours.env for ours, _ in same)}: {text}."


def revisions_tried(
    name: str, envs: Collection[str], seeds: Collection[int], stored: Iterable[Result]
) -> int:
    """The most revisions and variants of an algorithm that have scores on one of the tasks."""
    tried = (
        result
        for result in stored
        if result.algo.partition("[")[0] == name and result.env in envs and result.error is None
        if any(seed in seeds for seed in result.seeds)
    )
    by_task = grouped(tried, lambda result: result.env).values()
    return max(map(_distinct_revisions, by_task), default=0)


def _distinct_revisions(results: list[Result]) -> int:
    """Of results on one task."""
    distinct: list[Result] = []
    for same in grouped(results, lambda result: result.revision).values():
        first = min(same, key=lambda result: result.seeds[0])
        if not any(_is_same_try(first, other) for other in distinct):
            distinct.append(first)
    return len(distinct)


def _is_same_try(one: Result, other: Result) -> bool:
    """Only the task changed, or other code gave the very same runs."""
    if one.settings != other.settings:
        return False
    if not agree(one.task_record, other.task_record):
        return one.algo_code is not None and one.algo_code == other.algo_code
    return one.scores[0] == other.scores[0] and agree(one.algo_record, other.algo_record)
