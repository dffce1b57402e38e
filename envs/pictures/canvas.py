"""A smooth canvas in an environment's own units, and the palette that all pictures share."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from envs.batch import Array
from envs.compiled import CompiledEnv, State

Point: TypeAlias = tuple[float, float]

NIGHT, FLOOR, WALL, WHITE = "#161b26", "#252c3b", "#66718a", "#eef1f7"
BLUE, GREEN, YELLOW, ORANGE, RED, PURPLE = (
    "#56b4f5", "#4fd69c", "#f7d154", "#f59b4c", "#f0605d", "#b48cf2",
)  # fmt: skip

LONGER_SIDE = 400
"""In pixels."""
OVERSAMPLING = 3


class Canvas:
    """Shows x from `left` to `right`, and y from `top` to `bottom`, whichever way that runs."""

    def __init__(self, left: float, top: float, right: float, bottom: float) -> None:
        spans = abs(right - left), abs(bottom - top)
        # Video encoders need even sides.
        width, height = (2 * max(round(LONGER_SIDE / 2 * s / max(spans)), 1) for s in spans)
        self._image = Image.new("RGB", (width * OVERSAMPLING, height * OVERSAMPLING), NIGHT)
        self._pen = ImageDraw.Draw(self._image)
        self._origin = left, top
        self._scale = self._image.width / (right - left), self._image.height / (bottom - top)

    def box(
        self, centre: Point, width: float, height: float, colour: str, rounding: float = 0.2
    ) -> None:
        """`rounding` is the corners' radius, as a share of the shorter side."""
        (x, y), (across, down) = self._at(centre), (self._length(width), self._length(height))
        corners = x - across / 2, y - down / 2, x + across / 2, y + down / 2
        self._pen.rounded_rectangle(corners, int(rounding * min(across, down)), colour)

    def disc(self, centre: Point, radius: float, colour: str) -> None:
        (x, y), reach = self._at(centre), self._length(radius)
        self._pen.ellipse((x - reach, y - reach, x + reach, y + reach), colour)

    def line(self, points: Sequence[Point], width: float, colour: str) -> None:
        """With round ends."""
        path = [self._at(point) for point in points]
        self._pen.line(path, colour, round(self._length(width)), joint="curve")
        for end in (points[0], points[-1]):
            self.disc(end, width / 2, colour)

    def polygon(self, points: Sequence[Point], colour: str) -> None:
        self._pen.polygon([self._at(point) for point in points], colour)

    def pixels(self) -> Array:
        return np.array(self._image.reduce(OVERSAMPLING))

    def _at(self, point: Point) -> Point:
        (x, y), (left, top) = point, self._origin
        return (x - left) * self._scale[0], (y - top) * self._scale[1]

    def _length(self, length: float) -> float:
        return length * self._scale[0]


def board(rows: int, columns: int, margin: float = 0.25) -> Canvas:
    """A canvas on which the point (column, row) is the centre of that cell."""
    edge = 0.5 + margin
    return Canvas(-edge, -edge, columns - 1 + edge, rows - 1 + edge)


def observation_of(env: CompiledEnv, s: State) -> Any:
    """What the agent sees of a state: an array or, for a dict, a record."""
    obs = env.blank_observations(1)
    seen = (obs.view(np.recarray) if obs.dtype.names else obs)[0]
    env.observe(s, seen, env.rules)
    return seen


@singledispatch
def draw(env: CompiledEnv, s: State) -> Canvas:
    """The picture of one state. An environment without its own shows its observation as dots."""
    seen = observation_of(env, s)
    parts = [seen[key] for key in seen.dtype.names] if seen.dtype.names else [seen]
    values = np.concatenate([np.ravel(part).astype(float) for part in parts])
    columns = int(np.ceil(np.sqrt(len(values))))
    canvas = board(-(-len(values) // columns), columns)
    for index, value in enumerate(values):
        cell = index % columns, index // columns
        canvas.box(cell, 0.94, 0.94, FLOOR)
        if value:
            canvas.disc(cell, 0.4 * np.tanh(abs(value)), BLUE if value > 0 else ORANGE)
    return canvas
