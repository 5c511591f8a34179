"""The numbers behind a fitted curve: y's mean and range along one column, with the others held."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pybstan.analysis.inversion import Level, invert
from pybstan.analysis.options import interval_ends
from pybstan.analysis.prediction import predict
from pybstan.analysis.query import Query, query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.formula.cells import EmptyCellError
from pybstan.model.model import Model
from pybstan.plots.holding import At, held_values
from pybstan.results.fitted import Fitted, InferenceData, open_fit, thinned

GRID = 60
MOST_LEVELS = 24


@dataclass(frozen=True)
class Bands:
    """`table` is that of `predict`, indexed by x."""

    table: pd.DataFrame
    held: dict[str, Any]
    averaged: bool
    # Whether some values of x are left out, since they are in an empty cell.
    has_gaps: bool


def bands(idata: InferenceData, x: str, values: Any, at: At, prob: float) -> Bands:
    whole = open_fit(idata)
    model, (held, named_groups) = whole.model, held_values(whole.model, at, x)
    grid = pd.DataFrame({x: values, **held})
    lower, upper = (grid[b] if isinstance(b, str) else b for b in model.spec.bounds)
    if x in model.spec.bound_columns and lower is not None and upper is not None:
        grid = grid[np.less(lower, upper)]
    groups: Groups = "average" if model.groupings and not named_groups else None
    filled = _in_filled_cells(whole, grid, groups)
    table = predict(
        thinned(idata, 2000), filled, prob=prob, groups=groups, past=False, progress=False
    )
    query = query_of(whole.thinned(1000 if groups else 400), filled, groups)
    table["lower"], table["upper"] = _new_values(query, interval_ends(prob)[0])
    return Bands(table.set_axis(filled[x]), held, bool(groups), len(filled) < len(grid))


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


def values_of(model: Model, x: str) -> tuple[Any, bool, str]:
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
