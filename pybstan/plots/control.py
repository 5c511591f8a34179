"""The control chart of `monitor`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure
from scipy import special

from pybstan.analysis.answers import gathered
from pybstan.analysis.inversion import Level
from pybstan.analysis.monitoring import scored, watched
from pybstan.analysis.options import number_between
from pybstan.analysis.query import predictive_quantile
from pybstan.analysis.readings import Groups, in_words
from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.plots.picture import plot
from pybstan.plots.style import (
    ALERT,
    FAINT,
    MODEL,
    OUTER,
    canvas,
    date_ticks,
    dots,
    footnote,
    legend,
    plain,
)
from pybstan.results.fitted import InferenceData, open_fit
from pybstan.table.columns import column_of

MOST_READINGS = 2000
LIMIT_CELLS = 200_000
LEAST_DRAWS = 200


@plot
def control_chart(
    idata: InferenceData,
    rows: Any = None,
    *,
    x: str | None = None,
    risk: float = 0.0027,
    groups: Groups = None,
    past: bool = True,
) -> Figure:
    """Each reading within the control limits of its own row, and under that its z of `monitor`.

    Parameters
    ----------
    x
        A column of times or numbers for the horizontal axis. By default, the time of ar(), or the
        index if it holds rising times or numbers, and else the readings' order.

    Examples
    --------
    >>> import pybstan as pb
    >>> households = pb.datasets.load("engel")
    >>> idata = pb.fit("food_share ~ log(income)", households[:200], seed=1)
    >>> pb.plots.control_chart(idata, households[200:]).axes[1].get_ylabel()
    'z'
    """
    fit, risk = open_fit(idata), number_between("risk", risk, 0, 1, 0.0027)
    table = fit.model.table if rows is None else rows
    if not len(table):
        raise InputError("A control chart needs at least one reading in rows.")
    x = x or next((name for name in fit.model.series_columns[:1] if name in table), None)
    place, name = _places(table, x)
    order = np.argsort(place, kind="stable")[-MOST_READINGS:]
    query, seen = watched(fit, rows, groups, past)
    query, seen, place = query.taking(order), seen.take(order), place[order]
    found = scored(query, seen, risk, progress=False)
    few = replace(query, fit=fit.thinned(max(LEAST_DRAWS, LIMIT_CELLS // len(query.kinds[0]))))
    levels = Level(risk / 2, False), Level(0.5, False), Level(risk / 2, True)
    low, centre, high = gathered(
        few,
        lambda part: [predictive_quantile([(1, few)], level, part) for level in levels],
        (3,),
        "",
        False,
    )

    figure, (top, bottom) = canvas(2, height=2.3)
    top.get_gridspec().set_height_ratios([2, 1])  # type: ignore[union-attr]
    top.sharex(bottom)
    top.fill_between(place, low, high, step="mid", color=OUTER, linewidth=0, label="control limits")
    top.step(place, centre, where="mid", color=MODEL, linewidth=1, label="median")
    if len(place) == 1:
        top.vlines(place, low, high, OUTER, linewidth=20)
    limit, alarm = -special.ndtri(risk / 2), found["alarm"].to_numpy()
    z = np.clip(found["z"].to_numpy(), -2 * limit, 2 * limit)
    bottom.axhspan(-limit, limit, color=OUTER, linewidth=0)
    bottom.axhline(0, color=MODEL, linewidth=1)
    bottom.plot(place, z, color=FAINT, linewidth=0.7)
    markers = np.select([np.isinf(seen.low), np.isinf(seen.high)], ["v", "^"], "o")
    for axes, y in ((top, seen.y), (bottom, z)):
        for marker, label in {
            "o": "reading",
            "v": "censored: at most",
            "^": "censored: above",
        }.items():
            if (own := markers == marker).any():
                dots(axes, place[own], y[own], marker=marker, label=label)
        ring: dict[str, Any] = {
            "color": ALERT,
            "markersize": 8,
            "fillstyle": "none",
            "markeredgewidth": 1.5,
        }
        axes.plot(place[alarm], y[alarm], "o", label="alarm", zorder=4, **ring)
        axes.use_sticky_edges = False
    top.set_ylabel(plain(fit.model.response))
    top.tick_params(labelbottom=False)
    bottom.set(xlabel=plain(name), ylabel="z")
    if place.dtype.kind == "M":
        date_ticks(bottom)
    elif place.dtype.kind in "iu":
        bottom.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    legend(top, 4 if len(set(markers)) == 1 else 3)
    remarks = [
        f"Alarms: {alarm.sum():,} of {len(alarm):,} readings.",
        f"By chance, up to {risk * len(alarm):.2g} are expected.",
        f"These are the last of {len(table):,}." * (len(order) < len(table)),
        in_words(query.reading.words),
        "The limits follow the earlier readings." * query.reading.past.startswith("given"),
        f"z is drawn no further out than {2 * limit:.1f}." * bool((z != found["z"]).any()),
        f"The upper panel's limits use {few.fit.size:,} draws." * (few.fit.size < fit.size),
    ]
    footnote(figure, remarks)
    return figure


def _places(table: pd.DataFrame, x: str | None) -> tuple[Array, str]:
    values = table.index if x is None else pd.Index(column_of(table, x))
    usable = values.dtype.kind in "iufM" and not values.hasnans
    if x is not None and not usable:
        raise InputError(f'Column "{x}" must hold times or numbers, with none missing.')
    if x is None and not (usable and values.is_monotonic_increasing and values.is_unique):
        return np.arange(1, len(table) + 1), "reading"
    if isinstance(values, pd.DatetimeIndex) and values.tz is not None:
        values = values.tz_convert(None)
    return values.to_numpy(), str(values.name or "reading")
