"""The summary: which algorithm leads, by how much, with what verdict, and warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping

from bench.counts import format_count
from bench.reporting.render.blocks import Block, Text, plain_table
from bench.reporting.revisions import mixed_revisions
from bench.reporting.sections.lead import lead_of
from bench.reporting.sections.tuning import unequal_tuning
from bench.reporting.selection import OLDER_REVISION, OTHER_BEHAVIOUR
from bench.reporting.study import ReportTask
from bench.reporting.view import View, raw_name
from bench.stats.bootstrap import ENOUGH_SEEDS
from bench.store.csv_record import RESTORED
from bench.store.selection import grouped
from bench.text import counted, listed, span

FAR_MORE_STEPS, FAR_MORE_EVALUATIONS = 10, 4
"""Tasks that differ by these factors suggest that a smoke run is mixed with full runs."""


def leaders(suites: Mapping[str, View]) -> Iterator[Block]:
    yield Text("These suites compare different algorithms, so each is ranked alone.", "lead")
    mixed = dict.fromkeys(text for view in suites.values() for text in mixed_revisions(view))
    yield from (Text(text, "warning") for text in mixed)
    records = []
    for title, view in suites.items():
        if algos := view.ranking.algos:
            counts = len(algos), len(view.ranking.normalizers)
            records.append((title.removeprefix("Suite: "), *counts, lead_of(view)[0]))
    header = {"suite": "Suite", "algos": "Algorithms", "tasks": "Tasks", "lead": "Lead"}
    caption = "The algorithm with the highest mean in each suite, and its verdict against the next."
    yield plain_table("leaders", caption, header, records)


def caveats(view: View) -> Iterator[Block]:
    yield from (Text(text, "warning") for text in (*_failed_seeds(view), *_outdated(view)))
    if remarks := [*_imports(view), *_passed_over(view)]:
        yield Text(" ".join(remarks))


def verdict(view: View) -> Iterator[Block]:
    if not view.ranking.algos:
        has_scores = any(task.ranked for task in view.tasks)
        lack = "No run has a learning curve" if has_scores else "No seed finished with a score"
        yield Text(f"{lack}, so there is nothing to rank.", "lead")
        return
    headline, evidence = lead_of(view)
    yield Text(headline, "lead")
    yield from (Text(text, "warning") for text in mixed_revisions(view))
    yield Text(f"{evidence} {_basis(view)}")
    for text in (*_few_seeds(view), *_mixed_budgets(view), *_left_out(view), *unequal_tuning(view)):
        yield Text(text, "warning")


def _basis(view: View) -> str:
    ranking = view.ranking
    tasks = list(ranking.normalizers)
    seeds = span((count for algo in ranking.algos for count in ranking.seeds(algo)), "seed")
    budgets = [task.ranked[algo].budget for task in tasks for algo in ranking.algos]
    where = tasks[0].label if len(tasks) == 1 else counted(len(tasks), "task")
    scale = {
        "reference": "0 is the random policy and 1 is the task's reference.",
        "minmax": "0 is the worst run on a task and 1 is the best.",
        "none": "Scores are raw." if len(tasks) == 1 else "Raw scores are pooled over the tasks.",
    }[ranking.normalize]
    budget = f" of {span(filter(None, budgets), 'step')}" if any(budgets) else ""
    return (
        f"This covers {counted(len(ranking.algos), 'algorithm')} on {where}, "
        f"with {seeds}{budget}. {scale}"
    )


def _few_seeds(view: View) -> Iterator[str]:
    fewest = {algo: min(view.ranking.seeds(algo)) for algo in view.compared}

    def names(algos: list[str]) -> str:
        return "every algorithm" if len(algos) == len(fewest) > 1 else listed(algos)

    if single := [algo for algo, count in fewest.items() if count == 1]:
        yield f"One seed gives no confidence interval. Some task has just one of {names(single)}."
    if few := [algo for algo, count in fewest.items() if 1 < count < ENOUGH_SEEDS]:
        yield (
            f"Too few seeds: with fewer than {ENOUGH_SEEDS} on a task, the confidence intervals of "
            f"{names(few)} are much too narrow. Use 10 or more for a claim."
        )


def _mixed_budgets(view: View) -> Iterator[str]:
    tasks = list(view.ranking.normalizers)
    if not tasks[0].verified:
        uneven = []
        for task in tasks:
            ends = [c.steps[-1] for algo in view.compared for c in task.ranked[algo].curves]
            if min(ends) < 0.9 * max(ends):
                uneven.append(f"{span(map(int, ends), 'step')} on {task.label}")
        if uneven:
            yield f"The budgets are unequal: the imported runs end after {listed(uneven, 4)}."
        return
    budgets = [task.result.protocol.steps for task in tasks]
    evaluations = [task.result.protocol.evaluations for task in tasks]
    factors = (budgets, FAR_MORE_STEPS), (evaluations, FAR_MORE_EVALUATIONS)
    if any(max(counts) >= factor * min(counts) for counts, factor in factors):
        by_budget = sorted(grouped(tasks, lambda task: task.result.protocol.steps).items())
        parts = (f"{format_count(steps)} steps on {_names(some, 3)}" for steps, some in by_budget)
        yield (
            "These tasks have very different budgets or evaluation settings "
            f"({span(evaluations, 'evaluation')}), so a smoke run may be mixed with longer ones: "
            f"{'; '.join(parts)}. Select among them with --steps or --env."
        )


def _left_out(view: View) -> Iterator[str]:
    ranking = view.ranking
    present = {task: task.ranked_by(ranking.metric) for task in view.tasks}
    if flat := [algo for task in view.tasks for algo in task.ranked if algo not in present[task]]:
        yield f"Some runs of {listed(flat)} have no learning curve, and so no area under it."
    ran = {algo for task in ranking.eligible for algo in present[task]}
    if unranked := [algo for algo in view.algos if algo in ran and algo not in ranking.algos]:
        yield (
            f"The ranking leaves out {listed(unranked)}, for lack of scores on some of its tasks. "
            "Select algorithms with --algo."
        )
    if partial := [task for task in ranking.eligible if task not in ranking.common]:
        absent = (algo for algo in view.compared if any(algo not in present[t] for t in partial))
        yield (
            f"The ranking leaves out {_names(partial)}, for lack of scores from {listed(absent)}. "
            "Select algorithms with --algo."
        )
    if unscaled := [task for task in ranking.common if task not in ranking.normalizers]:
        yield (
            f"The ranking leaves out {_names(unscaled)}, for lack of a reference above the random "
            "policy's score. See the raw scores, and the probability of improvement."
        )
    if ranking.normalize != view.options.normalize and len(ranking.common) > 1:
        yield (
            "None of these tasks has a reference and a random score, so each is scaled from its "
            "worst run to its best. That scale depends on the algorithms in the report; the raw "
            "scores and the probability of improvement do not."
        )
    apart = [task for task in view.tasks if present[task] and task not in ranking.eligible]
    if others := [task for task in apart if task.verified == ranking.common[0].verified]:
        yield (
            f"The ranking leaves out {_names(others)}: scores of another measure "
            f"({listed(task.measure for task in others)}) are not averaged with "
            f"{raw_name(ranking.common)}."
        )


def _failed_seeds(view: View) -> Iterator[str]:
    effects = {
        "failed": "They are missing from every estimate, which may bias it upwards.",
        "diverged": "From there on they count at the random policy's score, or at the task's "
        "lowest score where that is unknown.",
    }
    for status, effect in effects.items():
        if hit := [(task, entry) for task, entry in view.entries if entry.count(status)]:
            count = counted(sum(entry.count(status) for _, entry in hit), "seed")
            where = listed((f"{entry.algo} on {task.label}" for task, entry in hit), 4)
            yield f"{count} {status}: {where}. {effect}"


def _outdated(view: View) -> Iterator[str]:
    shown = {task.env: task.label for task in view.tasks}
    rows = (row for row in view.study.outdated if row.env in shown)
    for reason, some in grouped(rows, lambda row: row.reason).items():
        names = listed((f"{row.algo} on {shown[row.env]}" for row in some), 4)
        yield (
            f"The shipped results of {names} no longer hold, since {reason}. They are left out: "
            "train them with `run` or `compare`."
        )


def _imports(view: View) -> Iterator[str]:
    results = [run.result for _, entry in view.entries for run in entry.runs]
    if restored := [result for result in results if RESTORED in result.notes]:
        yield f"{counted(len(restored), 'seed')} came from a table that Cohort exported."
    if not (tools := sorted({result.imported for result in results if result.imported})):
        return
    alone = all(result.imported for result in results)
    yield (
        f"{'All' if alone else 'Some'} of these results are imported ({listed(tools)}), and Cohort "
        "cannot verify how they were scored."
    )
    if not alone:
        yield "They are shown beside its own, and not ranked with them."
    elif apart := [e.algo for t, e in view.entries if e.curves and e.algo not in t.ranked]:
        yield f"Shown but not ranked, for another measure or budget: {listed(apart)}."


def _passed_over(view: View) -> Iterator[str]:
    passed = view.study.passed_over
    kinds = {
        OLDER_REVISION: "of older revisions",
        OTHER_BEHAVIOUR: "from when their task behaved differently",
        "": "under other budgets or protocols",
    }
    seeds = Counter[str]()
    for row in passed:
        seeds[row.reason if row.reason in kinds else ""] += row.seeds
    if parts := [f"{counted(seeds[key], 'seed')} {kinds[key]}" for key in kinds if seeds[key]]:
        yield f"Not used, and listed at the end: {listed(parts)}."
    shown = {(task.env, entry.result.algo) for task, entry in view.entries}
    label = view.options.label
    missing = (row for row in passed if row[:2] not in shown)
    for is_stale, rows in grouped(missing, lambda row: row.reason == OTHER_BEHAVIOUR).items():
        why = "before their task changed" if is_stale else "under another budget or protocol"
        names = listed((f"{label(row.algo)} on {label(row.env)}" for row in rows), 5)
        yield f"Missing, for having run only {why}: {names}."


def _names(tasks: list[ReportTask], most: int = 8) -> str:
    return listed((task.label for task in tasks), most)
