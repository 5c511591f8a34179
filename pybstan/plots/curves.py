"""The fitted distribution of y along a predictor."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from pybstan.analysis.inversion import Level, invert
from pybstan.analysis.options import interval_ends
from pybstan.analysis.prediction import predict
from pybstan.analysis.query import Query, query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.errors import unknown
from pybstan.formula.cells import EmptyCellError
from pybstan.model.model import Model
from pybstan.plots.holding import At, held_text, held_values, inputs, value_text
from pybstan.plots.shape import fitted_density
from pybstan.plots.style import (
    ALERT,
    FAINT,
    INNER,
    MODEL,
    OUTER,
    canvas,
    dots,
    footnote,
    legend,
    percent,
    plain,
)
from pybstan.plots.subsets import thinned, written_out
from pybstan.results.fitted import Fitted, InferenceData, open_fit

GRID = 60
MOST_LEVELS = 24


def fit(idata: InferenceData, x: str | None = None, *, at: At = None, prob: float = 0.95) -> Figure:
    """The data against one predictor, with the mean of y, its interval and that of a new y.

    A model without a predictor gets a histogram with the fitted density.

    Parameters
    ----------
    x
        A predictor, or a column of groups or of bounds. By default, the first predictor.
    at
        Values for the other columns. By default a number is held at its median and a factor at
        its commonest level, and groups are averaged over. A footnote states them.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.fit(idata, "income").axes[0].get_ylabel()
    'food_share'
    """
    tail, whole = interval_ends(prob)[0], open_fit(idata)
    model, known = whole.model, inputs(whole.model)
    if x is not None and x not in known:
        raise unknown("predictor", x, known)
    x = next(iter(known), None) if x is None else x
    held, named_groups = held_values(model, at, x)
    if x is None:
        return fitted_density(whole, prob)
    values, discrete, left_out = _values_of(model, x)
    grid = pd.DataFrame({x: values, **held})
    lower, upper = (grid[b] if isinstance(b, str) else b for b in model.spec.bounds)
    if x in model.spec.bound_columns and lower is not None and upper is not None:
        grid = grid[np.less(lower, upper)]
    groups: Groups = "average" if model.groupings and not named_groups else None
    filled = _in_filled_cells(whole, grid, groups)
    left_out += " Levels with no fitted row at these values are left out." * (
        len(filled) < len(grid)
    )
    grid = filled
    table = predict(
        thinned(idata, 400 if groups else 2000), grid, prob=prob, groups=groups, progress=False
    )
    low, high = _new_values(query_of(whole.thinned(1000 if groups else 400), grid, groups), tail)

    figure, (axes,) = canvas()
    picked, subsample = written_out(whole)
    place, seen = grid[x].to_numpy(), model.table[x].to_numpy()[picked]
    labels = f"{percent(prob)} of new values", f"{percent(prob)} interval of the mean"
    if discrete:
        place, seen = np.arange(len(grid)), pd.Index(place).get_indexer(seen)
        picked, seen = picked[seen >= 0], seen[seen >= 0]
        seen = seen + whole.generator("jitter").uniform(-0.2, 0.2, len(seen))
        width = table["mean_upper"] - table["mean_lower"]
        axes.bar(place, high - low, 0.7, low, color=OUTER, label=labels[0])
        axes.bar(place, width, 0.7, table["mean_lower"], color=INNER, label=labels[1])
        axes.hlines(table["mean"], place - 0.35, place + 0.35, MODEL, label="mean", zorder=3)
        names = [plain(value_text(value), 20) for value in grid[x]]
        slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(place, names, **(slanted if len(names) * max(map(len, names)) > 50 else {}))
        axes.use_sticky_edges = False
    else:
        axes.fill_between(place, low, high, color=OUTER, linewidth=0, label=labels[0])
        mean_ends = table["mean_lower"], table["mean_upper"]
        axes.fill_between(place, *mean_ends, color=INNER, linewidth=0, label=labels[1])
        axes.plot(place, table["mean"], color=MODEL, linewidth=1.8, label="mean", zorder=3)
        if model.spec.types[x] == "date":
            axes.xaxis.set_major_formatter(
                dates.ConciseDateFormatter(axes.xaxis.get_major_locator())
            )
    _observations(axes, model, picked, seen)
    out_of_view = _keep_data_in_view(axes, model.observations.y[picked], model.spec.prior_only)
    _bounds_in_view(axes, model)
    axes.set(xlabel=plain(x), ylabel=plain(model.response))
    legend(axes)
    remarks = [
        f"The bands are for {held_text(held)}. The points have their own values of these, so "
        "they can scatter more widely."
        if held
        else "",
        "The bands average over the groups." if groups else "",
        "Darker points have more weight." * (model.spec.weights is not None),
        "The bands show the priors alone." * model.spec.prior_only,
    ]
    footnote(figure, [*remarks, left_out, subsample, out_of_view])
    return figure


def _in_filled_cells(fit: Fitted, grid: pd.DataFrame, groups: Groups) -> pd.DataFrame:
    try:
        query_of(fit, grid, groups)
    except EmptyCellError as error:
        if error.rows.all():
            raise
        return _in_filled_cells(fit, grid[~error.rows], groups)
    return grid


def _new_values(query: Query, tail: float) -> list[Array]:
    """The ends of a new y's interval by inverting the CDF, since simulated ones are ragged.

    An average over groups gives each draw one group, the same in every row.
    """
    fit, every = query.fit, np.arange(len(query.rows))
    scores, rng = ndtri((np.arange(fit.size) + 0.5) / fit.size), fit.generator("band")
    etas = query.drawn_predictors(every, lambda _: rng.permutation(scores)[:, None])
    etas = {name: np.broadcast_to(eta, (fit.size, len(every))) for name, eta in etas.items()}

    def dist(part: Array) -> Distribution:
        return fit.distribution(
            query.rows, part, {name: eta[:, part] for name, eta in etas.items()}
        )

    def end(level: Level) -> Array:
        each = np.broadcast_to(level.quantile(dist(every)), (fit.size, len(every)))
        return invert(
            lambda y, at: level.beyond(dist(at), y).mean(axis=0),
            level,
            each.min(axis=0),
            each.max(axis=0),
        )

    return [end(Level(tail, upper)) for upper in (False, True)]


def _values_of(model: Model, x: str) -> tuple[Any, bool, str]:
    """Values to draw at, whether they are levels, and a remark on levels left out."""
    column = model.table[x][model.observations.weight > 0]
    as_levels = x in model.groupings or model.fixed_levels(x)
    if as_levels or model.spec.types[x] in ("label", "flag"):
        levels = column.drop_duplicates().sort_values().to_numpy()
        remark = f"The first {MOST_LEVELS} of {len(levels):,} levels are shown."
        return levels[:MOST_LEVELS], True, remark * (len(levels) > MOST_LEVELS)
    values = np.sort(column.to_numpy())
    even = values[0] + (values[-1] - values[0]) * np.linspace(0, 1, GRID // 2, endpoint=False)
    # Values that occur put detail where the data are, which a curve in log(x) needs.
    return (
        np.union1d(even, values[np.linspace(0, len(values) - 1, GRID // 2).astype(int)]),
        False,
        "",
    )


def _observations(axes: Axes, model: Model, picked: Array, x: Array) -> None:
    rows = model.observations.take(picked)
    left, right = np.isinf(rows.low), np.isinf(rows.high)
    dots(axes, x[~(left | right)], rows.y[~(left | right)], label="data")
    for own, marker, words in ((left, "v", "censored: at most"), (right, "^", "censored: above")):
        if own.any():
            dots(axes, x[own], rows.y[own], marker=marker, color=ALERT, markersize=5, label=words)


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
