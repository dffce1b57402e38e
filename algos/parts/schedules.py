"""Schedules over the course of training."""


def linear(start: float, end: float, progress: float, over: float = 1.0) -> float:
    """From `start` to `end` while `progress` goes from 0 to `over`, and `end` after that."""
    return end if progress >= over else start + (end - start) * progress / over


def times_due(every: int, before: int, after: int) -> int:
    """How many multiples of `every` a step count passes on its way from `before` to `after`."""
    return after // every - before // every
