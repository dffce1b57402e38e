"""What a section is given: some of the tasks, their comparison, and the report's look."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bench.reporting.options import Options
from bench.reporting.ranking import Comparison
from bench.reporting.render.blocks import Cell
from bench.reporting.render.style import DISTINCT_PENS, Pen, pens_for
from bench.reporting.study import Entry, Study, Task
from bench.store.baselines import MARK
from bench.store.result import RETURN


@dataclass(frozen=True)
class View:
    study: Study
    tasks: list[Task]
    """All of the study's, or one suite's."""
    suffix: str = ""
    """Sets a suite's files apart."""

    @property
    def options(self) -> Options:
        return self.study.options

    @property
    def entries(self) -> list[tuple[Task, Entry]]:
        return [(task, entry) for task in self.tasks for entry in self.entries_of(task)]

    def entries_of(self, task: Task) -> list[Entry]:
        """In the order of `algos`."""
        return [task.entries[algo] for algo in self.algos if algo in task.entries]

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.tasks, self.options.normalize)

    @cached_property
    def algos(self) -> list[str]:
        """Every row of these tasks: as --order has them, and otherwise the best first."""
        stored = {algo: e.result.algo for task in self.tasks for algo, e in task.entries.items()}
        rows = dict.fromkeys([*self.comparison.algos, *self.study.algos])
        present = [algo for algo in rows if algo in stored]
        return sorted(present, key=lambda algo: self.options.position(algo, stored[algo]))

    @property
    def compared(self) -> list[str]:
        return [algo for algo in self.algos if algo in self.comparison.estimates]

    @cached_property
    def pens(self) -> dict[str, Pen]:
        """The same in the whole report. If pens run out, the rarest rows borrow absent ones'."""
        random, everyone = self.options.label("random"), self.study.algos
        grey = random if random in everyone else random + MARK
        owners = [algo for algo in everyone if algo != grey][:DISTINCT_PENS]
        borrowers = (algo for algo in self.algos if algo != grey and algo not in owners)
        holders = [algo if algo in self.algos else next(borrowers, algo) for algo in owners]
        pens = pens_for([*holders, *borrowers], grey)
        return {algo: pens[algo] for algo in self.algos}

    @cached_property
    def machines(self) -> dict[str, str]:
        """The hardware that seconds were taken on, the most used first, with a mark for files."""
        curves = (curve for _, entry in self.entries for curve in entry.curves)
        counts = Counter(curve.machine for curve in curves if curve.seconds.any())
        names = sorted(counts, key=lambda name: (-counts[name], name))
        return {name: f"_{index + 1}" if index else "" for index, name in enumerate(names)}

    @property
    def score_name(self) -> str:
        """What the aggregates are in."""
        names = {"reference": "normalised score", "minmax": "min-max score"}
        return names.get(self.comparison.normalize) or raw_name(self.comparison.common)

    def file(self, name: str) -> str:
        return name + self.suffix

    def algo_cell(self, algo: str) -> Cell:
        return Cell(algo, colour=self.pens[algo].colour)


def raw_name(tasks: Iterable[Task]) -> str:
    measures = {task.measure for task in tasks}
    if measures == {RETURN}:
        return "return"
    return measures.pop() if len(measures) == 1 else "score"
