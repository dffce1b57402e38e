"""What `python -m bench time` measured."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from bench.reporting.render import plots
from bench.reporting.render.blocks import Block, Figure, plain_table
from bench.stats.scores import describe_hardware
from bench.store.timings import Duration, Timing, Timings

HEADER = {
    "group": "Group",
    "name": "Case",
    "size": "Size",
    "forward_us": "Forward",
    "forward_backward_us": "With backward",
    "stock": "Standard implementation",
    "stock_forward_us": "Its forward",
    "stock_forward_backward_us": "With backward",
}


def timings(records: Sequence[Timings], width: float) -> Iterator[Block]:
    """A figure and a table for each device of each machine. The newest time of a case counts."""
    places: dict[str, dict[tuple[str, str, str], Timing]] = {}
    for record in records:
        machine = describe_hardware(record.hardware) or "unrecorded hardware"
        for case in record.cases:
            cases = places.setdefault(f"{case.device} ({machine})", {})
            cases[case.group, case.name, case.size] = case
    for index, (place, cases) in enumerate(sorted(places.items())):
        name = f"timings_{index + 1}" if index else "timings"
        rows = dict.fromkeys((group, case) for group, case, _ in cases)
        series = {
            size: [_whole_call(cases.get((*row, size))) for row in rows]
            for size in dict.fromkeys(size for _, _, size in cases)
        }
        yield Figure(
            name,
            f"One call on {place}, at each size, with the backward pass where there is one.",
            partial(plots.dot_rows, [case for _, case in rows], series, width, "microseconds"),
        )
        caption = f"Median microseconds per call on {place}."
        yield plain_table(name, caption, HEADER, [_record(case) for case in cases.values()])


def _microseconds(duration: Duration | None) -> float:
    return math.nan if duration is None else duration.median * 1e6


def _whole_call(case: Timing | None) -> float:
    return math.nan if case is None else _microseconds(case.forward_backward or case.forward)


def _record(case: Timing) -> tuple[str | float | None, ...]:
    ours = map(_microseconds, (case.forward, case.forward_backward))
    stock = map(_microseconds, (case.stock_forward, case.stock_forward_backward))
    return case.group, case.name, case.size, *ours, case.stock, *stock
