"""Specification limits and quantile levels, as users give them."""

from typing import Any

import numpy as np
import pandas as pd

from pybstan.analysis.inversion import Level
from pybstan.analysis.options import number_between, per_row
from pybstan.arrays import Array
from pybstan.errors import InputError, advice
from pybstan.model.model import Model
from pybstan.table.columns import as_frame, rows_named

Limits = tuple[Array | None, Array | None]


def limits_of(model: Model, new: Any, **given: Any) -> Limits:
    """The lower and the upper limit of each row, or None for a side without one."""
    first, second = given
    low, high = (None if x is None else per_row(name, x, model, new) for name, x in given.items())
    if low is None and high is None:
        raise InputError(advice(f"Give a limit in y's units: {{{first}}}, {{{second}}} or both."))
    if low is not None and high is not None and (crossed := low > high).any():
        index = (model.table if new is None else as_frame(new, "new")).index
        raise InputError(
            advice(f"{{{first}!s}} is greater than {{{second}!s}} in ")
            + f"{rows_named(index, crossed)}. With both, the result is for y under the first or "
            "over the second, so swap them."
        )
    return low, high


def outside(dist: Any, limits: Limits, block: Array) -> Array:
    """P(y < lower limit) + P(y > upper limit), at some rows."""
    low, high = limits
    below = 0 if low is None else dist.prob_below(low[block])
    above = 0 if high is None else dist.sf(high[block])
    return np.asarray(np.minimum(below + above, 1))


def levels_of(q: Any, return_period: Any) -> tuple[list[Level], pd.Index | None]:
    """The levels asked for and, if they came as a list, their labels."""
    if (q is None) == (return_period is None):
        raise InputError(advice("Give either {q}, such as 0.99, or {return_period}, such as 100."))
    name, given = ("q", q) if return_period is None else ("return_period", return_period)
    several = isinstance(given, list | tuple | range | pd.Series | pd.Index) or np.ndim(given) > 0
    values = list(given) if several else [given]
    if not values:
        raise InputError(advice(f"{{{name}}} is an empty list. Give one number or more."))
    if name == "q":
        levels = [Level.of(p, 1 - p) for p in (number_between(name, x, 0, 1, 0.99) for x in values)]
    else:
        periods = (number_between(name, x, 1, np.inf, 100) for x in values)
        levels = [Level.of((period - 1) / period, 1 / period) for period in periods]
    return levels, pd.Index(values, name=name) if several else None
