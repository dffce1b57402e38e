"""Figures that lie on a task's map: where training went, and where skills lead."""

from collections.abc import Mapping, Sequence

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from bench.reporting.render.style import INK, canvas, even_columns, fitted
from bench.stats.bootstrap import Floats
from bench.store.result import SkillPath
from bench.text import short

WALL = "#8d8d8d"
PANEL, GAP = 1.55, 0.12
"""The most that a panel is wide, and the room between two, in inches."""


def visit_maps(visits: Mapping[str, Floats], tiles: Sequence[str], width: float) -> Figure:
    """A map for each name, shaded on one logarithmic scale. An unvisited cell stays white."""
    figure, axes = _panels(list(visits), len(tiles) / len(tiles[0]), width, bottom=0.55)
    reached = np.concatenate([counts[counts > 0] for counts in visits.values()])
    least = reached.min(initial=reached.max(initial=1.0))
    scale = LogNorm(least, reached.max(initial=10 * least))
    shades = sns.color_palette("crest", as_cmap=True)
    for counts, each in zip(visits.values(), axes, strict=True):
        image = each.imshow(np.ma.masked_equal(counts, 0), cmap=shades, norm=scale)
        _draw_map(each, tiles)
    wide, high = figure.get_size_inches()
    bar = figure.add_axes((0.5 - 1 / wide, 0.38 / high, 2 / wide, 0.07 / high))
    ticks = FuncFormatter(lambda value, _: short(value))
    figure.colorbar(image, bar, orientation="horizontal", format=ticks, label="visits")
    bar.xaxis.set_minor_locator(NullLocator())
    return figure


def skill_maps(
    paths: Mapping[str, Sequence[SkillPath]], tiles: Sequence[str], width: float
) -> Figure:
    """A panel for each name, with a colour for each skill and a dot where a path ends."""
    figure, axes = _panels(list(paths), len(tiles) / len(tiles[0]) if tiles else 1, width, 0.1)
    points = np.concatenate([path.points for some in paths.values() for path in some])
    for some, each in zip(paths.values(), axes, strict=True):
        palette = sns.color_palette("husl", 1 + max(path.skill for path in some))
        colours = [palette[path.skill] for path in some]
        lines = [np.array(path.points) for path in some]
        each.add_collection(LineCollection(lines, colors=colours, linewidths=0.9, alpha=0.8))
        x, y = np.transpose([line[-1] for line in lines])
        each.scatter(x, y, s=9, c=colours, zorder=3)
        if tiles:
            _draw_map(each, tiles)
        else:
            each.update_datalim(points)
            each.autoscale_view()
    return figure


def _panels(
    names: Sequence[str], aspect: float, width: float, bottom: float
) -> tuple[Figure, list[Axes]]:
    columns = even_columns(len(names), width, PANEL)
    side = min((width - GAP * (columns + 1)) / columns, 1.4 * PANEL, 2 * PANEL / aspect)
    margin = (width - columns * side - GAP * (columns - 1)) / 2
    figure, axes = canvas(
        width, side * aspect, len(names), columns,
        left=margin, right=margin, top=0.24, bottom=bottom, gap=GAP,
    )  # fmt: skip
    for name, each in zip(names, axes, strict=True):
        each.set_title(fitted(name, side + GAP), fontsize=7.5)
        each.set(xticks=[], yticks=[])
        each.spines[:].set_visible(True)
    return figure, axes


def _draw_map(axes: Axes, tiles: Sequence[str]) -> None:
    """The walls, and the letters of all but the floor. Starts are marked if they are few."""
    letters = np.array([list(row) for row in tiles])
    walls = np.ma.masked_equal(letters == "#", False)
    axes.imshow(walls, cmap=ListedColormap([WALL]), vmin=0, vmax=1)
    unmarked = list("#." if (letters == "S").sum() < 5 else "#.S")
    halo = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.3}
    for row, column in np.argwhere(~np.isin(letters, unmarked))[:40]:
        font = {"size": min(6, 70 / len(tiles[0])), "color": INK, "bbox": halo}
        axes.text(column, row, letters[row, column], font, ha="center", va="center_baseline")
