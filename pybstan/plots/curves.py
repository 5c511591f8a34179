"""The fitted distribution of y along a predictor."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pybstan.analysis.levels import levels_of_column
from pybstan.analysis.options import interval_ends
from pybstan.analysis.overall import checked_specification
from pybstan.arrays import Array
from pybstan.errors import InputError, unknown
from pybstan.model.model import Model
from pybstan.plots.bands import bands, values_of
from pybstan.plots.holding import At, held_text, held_values, value_text
from pybstan.plots.picture import plot
from pybstan.plots.shape import fitted_density
from pybstan.plots.style import (
    ALERT,
    CHAINS,
    FAINT,
    INNER,
    MODEL,
    OUTER,
    canvas,
    date_ticks,
    dots,
    footnote,
    legend,
    level_ticks,
    percent,
    plain,
    specification_lines,
)
from pybstan.plots.subsets import written_out
from pybstan.results.fitted import Fitted, InferenceData, open_fit

MOST_CURVES = len(CHAINS)


@plot
def fit(
    idata: InferenceData,
    x: str | None = None,
    *,
    by: str | None = None,
    at: At = None,
    lsl: float | None = None,
    usl: float | None = None,
    prob: float = 0.95,
) -> Figure:
    """The data against one predictor, with the mean of y, its interval and that of a new y.

    A model without a predictor gets a histogram with the fitted density.

    Parameters
    ----------
    x
        A predictor, or a column of groups or of bounds. By default, the first predictor.
    by
        Another such column. Each of its first six levels gets a curve; a number gets three.
    at
        Values for the other columns. By default a number is held at its median and a factor at
        its commonest level, and groups are averaged over. A footnote states them.
    lsl, usl
        Specification limits to draw.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.fit(idata, "income").axes[0].get_ylabel()
    'food_share'
    """
    interval_ends(prob)
    limits, whole = checked_specification(lsl, usl), open_fit(idata)
    model, known = whole.model, whole.model.needed()
    if x is not None and x not in known:
        raise unknown("predictor", x, known)
    x = next((name for name in known if name != by), next(iter(known), None)) if x is None else x
    if by is not None and (not isinstance(by, str) or by not in known or by == x):
        raise unknown("column to draw curves by:", by, (name for name in known if name != x))
    held_values(model, at, x)
    if x is None:
        figure = fitted_density(whole, prob)
        specification_lines(figure.axes[0], limits, upright=True)
        return figure
    if by is not None and by in (at or {}):
        raise InputError(f'"{by}" is in both by= and at=. Remove one.')
    values, discrete, left_out = values_of(model, x)
    levels, of_row, more = (
        ([None], np.zeros(len(model.table)), "") if by is None else _curves_by(whole, by)
    )
    curves = [
        bands(idata, x, values, at if by is None else {**(at or {}), by: v}, prob) for v in levels
    ]

    figure, (axes,) = canvas()
    picked, subsample = written_out(whole)
    seen, width = model.table[x].to_numpy()[picked], 0.7 / len(curves)
    shifts = (np.arange(len(curves)) - (len(curves) - 1) / 2) * 1.15 * width
    if discrete:
        shown = pd.Index([v for v in values if any(v in own.table.index for own in curves)])
        picked, seen = picked[pd.Index(seen).isin(shown)], shown.get_indexer(seen)
        seen = seen[seen >= 0] + whole.generator("jitter").uniform(-0.3, 0.3, len(picked)) * width
        level_ticks(axes, [plain(value_text(value), 20) for value in shown])
        axes.use_sticky_edges = False
    for j, (level, curve) in enumerate(zip(levels, curves, strict=True)):
        place = shown.get_indexer(curve.table.index) + shifts[j] if discrete else curve.table.index
        own = of_row[picked] == j
        look = None if by is None else (CHAINS[j], plain(f"{by} = {value_text(level)}", 28))
        _draw(axes, place, curve.table, width * discrete, percent(prob), look)
        where = seen[own] + shifts[j] if discrete else seen[own]
        _observations(axes, model, picked[own], where, look and look[0])
    if not discrete and model.spec.types[x] == "date":
        date_ticks(axes)
    specification_lines(axes, limits, upright=False)
    y = np.r_[model.observations.y[picked], [limit for limit in limits if limit is not None]]
    out_of_view = _keep_data_in_view(axes, y, model.spec.prior_only)
    _bounds_in_view(axes, model)
    axes.set(xlabel=plain(x), ylabel=plain(model.response))
    legend(axes, 2 if by is None else 3)
    held = {name: value for name, value in curves[0].held.items() if name != by}
    remarks = [
        f"Around each mean, the dark band is its {percent(prob)} interval, and the pale one holds "
        f"{percent(prob)} of new values." * (by is not None),
        f"The bands are for {held_text(held)}. The points have their own values of these, so "
        "they can scatter more widely."
        if held
        else "",
        "The bands average over the groups." * curves[0].averaged,
        "Darker points have more weight." * (model.spec.weights is not None),
        "The bands show the priors alone." * model.spec.prior_only,
        "Levels with no fitted row at these values are left out." * any(c.has_gaps for c in curves),
    ]
    footnote(figure, [*remarks, left_out, more, subsample, out_of_view])
    return figure


def _curves_by(fit: Fitted, by: str) -> tuple[list[Any], Array, str]:
    """The values that get a curve, the place among them of each row, and a remark."""
    column = fit.model.table[by]
    if levels := levels_of_column(fit, by):
        remark = f"The first {MOST_CURVES} of {len(levels):,} levels of {by} are shown."
        places = pd.Index(levels[:MOST_CURVES]).get_indexer(column.to_numpy())
        return levels[:MOST_CURVES], places, remark * (len(levels) > MOST_CURVES)
    values, remark = np.unique(column), ""
    if len(values) > MOST_CURVES:
        values = np.unique(np.sort(column)[(np.array([0.1, 0.5, 0.9]) * len(column)).astype(int)])
        remark = f"Each point has the colour of the nearest {by}."
    places = np.abs(column.to_numpy()[:, None] - values).argmin(axis=1)
    return list(pd.Index(values)), places, remark


def _draw(
    axes: Axes,
    place: Any,
    table: pd.DataFrame,
    width: float,
    share: str,
    look: tuple[str, str] | None,
) -> None:
    """Bars of some `width`, or else bands. `look` is the colour and name of one of several."""
    colour, name = look or (MODEL, "mean")
    styles: list[dict[str, Any]] = [
        {"color": OUTER, "label": f"{share} of new values"},
        {"color": INNER, "label": f"{share} interval of the mean"},
    ]
    if look:
        styles = [{"color": colour, "alpha": alpha} for alpha in (0.1, 0.35)]
    for prefix, style in zip(("", "mean_"), styles, strict=True):
        low, high = table[f"{prefix}lower"].to_numpy(), table[f"{prefix}upper"].to_numpy()
        if width:
            axes.bar(place, high - low, width, low, **style)
        else:
            axes.fill_between(place, low, high, linewidth=0, **style)
    if width:
        axes.hlines(
            table["mean"], place - width / 2, place + width / 2, colour, label=name, zorder=3
        )
    else:
        axes.plot(place, table["mean"], color=colour, linewidth=1.8, label=name, zorder=3)


def _observations(axes: Axes, model: Model, picked: Array, x: Array, colour: str | None) -> None:
    rows = model.observations.take(picked)
    left, right = np.isinf(rows.low), np.isinf(rows.high)
    look = {"color": colour} if colour else {"label": "data"}
    dots(axes, x[~(left | right)], rows.y[~(left | right)], **look)
    for own, marker, words in ((left, "v", "censored: at most"), (right, "^", "censored: above")):
        if own.any():
            label = None if words in axes.get_legend_handles_labels()[1] else words
            dots(
                axes,
                x[own],
                rows.y[own],
                marker=marker,
                color=colour or ALERT,
                markersize=5,
                label=label,
            )


def _keep_data_in_view(axes: Axes, y: Array, prior_only: bool) -> str:
    """Bands far wider than the data would squash them to a line."""
    reach = (10 if prior_only else 2) * np.ptp(y)
    bottom, top = axes.dataLim.intervaly
    if reach == 0 or (bottom >= y.min() - reach and top <= y.max() + reach):
        return ""
    margin = 0.03 * reach
    axes.set_ylim(max(bottom - margin, y.min() - reach), min(top + margin, y.max() + reach))
    return "The bands go beyond the picture."


def _bounds_in_view(axes: Axes, model: Model) -> None:
    bottom, top = axes.get_ylim()
    for bound in model.spec.bounds:
        if isinstance(bound, float) and bottom <= bound <= top:
            axes.axhline(bound, color=FAINT, linewidth=0.9, linestyle="--", zorder=1)
