"""Probabilities of passing limits, quantiles and process capability, from each draw's CDF."""

from typing import Any

import numpy as np
import pandas as pd

from pybstan.analysis.blocks import summarise
from pybstan.analysis.inversion import Level
from pybstan.analysis.options import interval_ends, known_options, number_between, per_row
from pybstan.analysis.query import Groups, Query, ask, predictive_quantile
from pybstan.arrays import Array
from pybstan.errors import InputError, advice
from pybstan.results.fitted import InferenceData
from pybstan.table.columns import rows_named

PPK_TAIL = 0.00135
"""A normal's tail beyond three sds, which the percentile method takes for any distribution."""
Limits = tuple[Array | None, Array | None]


def _limits(query: Query, new: Any, **given: Any) -> Limits:
    """The lower and the upper limit of each row, or None for a side without one."""
    first, second = given
    low, high = (
        None if value is None else per_row(name, value, query.rows, new)
        for name, value in given.items()
    )
    if low is None and high is None:
        raise InputError(advice(f"Give a limit in y's units: {{{first}}}, {{{second}}} or both."))
    if low is not None and high is not None and (crossed := low > high).any():
        raise InputError(
            f"{first} is greater than {second} in {rows_named(query.rows.table.index, crossed)}. "
            f"With both, the result is for y < {first} or y > {second}, so swap them."
        )
    return low, high


def _outside(dist: Any, limits: Limits, part: Array) -> Array:
    low, high = limits
    below = 0 if low is None else dist.prob_below(low[part])
    above = 0 if high is None else dist.sf(high[part])
    return np.asarray(np.minimum(below + above, 1))


@known_options
def probability(
    idata: InferenceData,
    new: Any = None,
    *,
    below: Any = None,
    above: Any = None,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The probability that y < `below` or y > `above`. A mass exactly on a limit is not counted.

    A limit is a number, a column's name or one number per row. The other options are as in
    `predict`.

    Returns
    -------
    pandas.DataFrame
        `probability`, the posterior mean, with the `lower` and `upper` ends of its interval.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> bool(pb.probability(idata, {"income": 1000}, above=0.9).loc[0, "upper"] < 0.01)
    True
    """
    ends, query = interval_ends(prob), ask(idata, new, groups)
    limits = _limits(query, new, below=below, above=above)

    def work(part: Array) -> list[Array]:
        return summarise(_outside(query.distribution(part), limits, part), ends)

    given = [limit for limit in limits if limit is not None]
    return query.table(work, ("probability", "lower", "upper"), progress, given)


@known_options
def quantile(
    idata: InferenceData,
    new: Any = None,
    *,
    q: float | None = None,
    return_period: float | None = None,
    predictive: bool = False,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The value that y stays under with probability `q`, or passes once in `return_period` rows.

    Parameters
    ----------
    predictive
        Give the quantile of a new y, which inverts the CDF averaged over the draws, in place of
        the posterior median of the quantile. The interval is the same either way.

    Returns
    -------
    pandas.DataFrame
        `quantile`, `lower` and `upper`. Each end is a one-sided tolerance limit of credibility
        (1 + prob) / 2.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("volume ~ 1", pb.datasets.load("nile"), family="ln3", seed=1)
    >>> round(float(pb.quantile(idata, return_period=100).loc[0, "quantile"]), -2)
    1400.0
    """
    if (q is None) == (return_period is None):
        raise InputError(advice("Give either {q}, such as 0.99, or {return_period}, such as 100."))
    if return_period is None:
        q = number_between("q", q, 0, 1, 0.99)
        level = Level.of(q, 1 - q)
    else:
        period = number_between("return_period", return_period, 1, np.inf, 100)
        level = Level.of((period - 1) / period, 1 / period)
    ends, query = interval_ends(prob), ask(idata, new, groups)

    def work(part: Array) -> list[Array]:
        point, *interval = summarise(level.quantile(query.distribution(part)), ends, median=True)
        if predictive:
            point = predictive_quantile([(1.0, query)], level, part)
        return [point, *interval]

    return query.table(work, ("quantile", "lower", "upper"), progress)


@known_options
def capability(
    idata: InferenceData,
    new: Any = None,
    *,
    lsl: Any = None,
    usl: Any = None,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Parts per million outside the specification limits, and the percentile Ppk.

    Ppk is the smaller of (usl - median) / (Q99.865% - median) and its like for `lsl`. A value
    exactly on a limit is in specification. The limits are given as in `probability`.

    Returns
    -------
    pandas.DataFrame
        `ppm` (a posterior mean) and `ppk` (a posterior median), each with `_lower` and `_upper`.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> list(pb.capability(idata, {"income": 1000}, lsl=0.3, usl=0.9))
    ['ppm', 'ppm_lower', 'ppm_upper', 'ppk', 'ppk_lower', 'ppk_upper']
    """
    ends, query = interval_ends(prob), ask(idata, new, groups)
    limits = _limits(query, new, lsl=lsl, usl=usl)

    def work(part: Array) -> list[Array]:
        dist = query.distribution(part)
        median, sides = Level(0.5, False).quantile(dist), []
        for upper, limit in zip((False, True), limits, strict=True):
            if limit is not None:
                room = limit[part] - median if upper else median - limit[part]
                reach = np.abs(Level(PPK_TAIL, upper).quantile(dist) - median)
                # A point mass can hold both quantiles: that side then has no spread at all.
                with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                    sides.append(np.where((reach == 0) & (room == 0), np.inf, room / reach))
        ppm = summarise(1e6 * _outside(dist, limits, part), ends)
        return ppm + summarise(np.min(sides, axis=0), ends, median=True)

    columns = [f"{name}{end}" for name in ("ppm", "ppk") for end in ("", "_lower", "_upper")]
    return query.table(work, columns, progress, [limit for limit in limits if limit is not None])
