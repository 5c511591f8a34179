"""The look that every picture shares, in Okabe and Ito's colours for the colour-blind."""

import textwrap
from collections.abc import Iterable
from typing import Any

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pybstan.arrays import Array
from pybstan.plots.picture import Picture

MODEL, ALERT, DATA, FAINT, INK = "#0072B2", "#D55E00", "#3d4651", "#b9c0c8", "#1f2933"
INNER, OUTER = "#8fc1de", "#dcecf5"
CHAINS = (MODEL, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", ALERT)
WIDTH, HEIGHT = 5.6, 3.7
"""In inches. Text stays legible when a figure this wide is shrunk to a phone's screen."""
_LINE = 0.15


def canvas(
    count: int = 1, columns: int = 1, height: float = HEIGHT, width: float = WIDTH
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, with `height` inches for each line of them."""
    columns = min(columns, count)
    lines = -(-count // columns)
    figure = Picture((width, max(2.0, lines * height)), layout="constrained", facecolor="white")
    panels = [figure.add_subplot(lines, columns, i + 1) for i in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(FAINT)
        axes.tick_params(color=FAINT, labelcolor=INK, labelsize=9)
        axes.locator_params(nbins=6 if columns == 1 else 4)
    return figure, panels


def plain(text: object, most: int = 60) -> str:
    """Text that Matplotlib draws as it is written, shortened in the middle if it is long."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    if len(shown) > most:
        shown = f"{shown[: most // 2]}…{shown[-((most - 1) // 2) :]}"
    return shown.replace("$", r"\$")


def footnote(figure: Figure, remarks: Iterable[str]) -> None:
    """State under the picture what it leaves out or holds fixed."""
    words, width = " ".join(filter(None, remarks)).strip(), int(figure.get_figwidth() * 15)
    lines = textwrap.wrap(words, width, break_on_hyphens=False)
    if lines:
        figure.set_figheight(figure.get_figheight() + _LINE * len(lines))
        text = "\n".join(plain(line, len(line)) for line in lines)
        figure.supxlabel(text, x=0.01, ha="left", fontsize=8, color=DATA)


def take_footnote(figure: Figure) -> str:
    """Remove the footnote, and return its words."""
    lines = figure.get_supxlabel().splitlines()
    if lines:
        figure.supxlabel("")
        figure.set_figheight(figure.get_figheight() - _LINE * len(lines))
    return " ".join(lines).replace(r"\$", "$")


def legend(axes: Axes, columns: int = 2) -> None:
    """A key above the panels, where it hides no data."""
    figure = axes.get_figure()
    assert figure is not None
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=9
    )


def dots(axes: Axes, x: Array, y: Array, **style: Any) -> None:
    """One point a row, smaller and paler the more there are."""
    crowd = min(1.0, 150 / max(len(x), 1)) ** 0.35
    usual = {"color": DATA, "marker": "o", "markersize": 4.2 * crowd, "alpha": 0.75 * crowd}
    look: dict[str, Any] = usual | {"zorder": 2.5, "rasterized": len(x) > 300} | style
    axes.plot(x, y, linestyle="none", markeredgewidth=0, **look)


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"


def specification_lines(
    axes: Axes, limits: tuple[float | None, float | None], upright: bool
) -> None:
    """Each limit as a named line, which the axes take into view."""
    line = axes.axvline if upright else axes.axhline
    for name, limit in zip(("LSL", "USL"), limits, strict=True):
        if limit is not None:
            line(limit, color=ALERT, linewidth=1.3, zorder=4)
            place = (
                ((limit, 1), ("data", "axes fraction"))
                if upright
                else ((1, limit), ("axes fraction", "data"))
            )
            words = f"{name} {limit:.12g}"
            axes.annotate(
                words,
                place[0],
                (0, 2),
                place[1],
                "offset points",
                ha="center" if upright else "right",
                va="bottom",
                color=ALERT,
                fontsize=9,
            )


def level_ticks(axes: Axes, names: list[str]) -> None:
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(names) * max(map(len, names)) > 50
    axes.set_xticks(range(len(names)), names, **(slanted if crowded else {}))


def date_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
