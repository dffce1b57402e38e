"""Timings as a table of text."""

from collections.abc import Iterable

from bench.store.timings import Duration, Timing
from bench.timing.inputs import SIZES

LEGEND = (
    "The median time of a call on one thread, ± half the interquartile range.\n"
    "gain: the standard implementation's time over ours, so above 1× ours is faster."
)


def header(size: str, device: str, width: int) -> str:
    """What precedes the rows of one size on one device. `width` is that of the longest name."""
    rows, _, steps, choices, reals = SIZES[size]
    about = f"{rows[0]} seeds × {rows[1]} rows, {choices} choices, {reals} reals, {steps} steps"
    columns = _line(
        width, ["case", "forward", "gain", "with backward", "gain", "standard implementation"]
    )
    return f"\n{device}, {size}: {about}\n{columns}"


def row(timing: Timing, width: int) -> str:
    cells = [
        f"{timing.group}.{timing.name}",
        _duration(timing.forward),
        _gain(timing.forward, timing.stock_forward),
        _duration(timing.forward_backward),
        _gain(timing.forward_backward, timing.stock_forward_backward),
        timing.stock or "",
    ]
    return _line(width, cells)


def _line(width: int, cells: Iterable[str]) -> str:
    return "{:{width}}  {:>14} {:>6}  {:>14} {:>6}  {}".format(*cells, width=width).rstrip()


def _duration(duration: Duration | None) -> str:
    if duration is None:
        return ""
    value, unit = (1e6, "µs") if duration.median < 1e-3 else (1e3, "ms")
    spread = f"±{duration.spread / duration.median / 2:.0%}"
    return f"{value * duration.median:.1f} {unit} {spread:>4}"


def _gain(ours: Duration | None, stock: Duration | None) -> str:
    return f"{stock.median / ours.median:.2f}×" if ours and stock else ""
