"""Probabilities of passing limits, quantiles and process capability, from each draw's CDF."""

from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
import xarray as xr

from pybstan.analysis.answers import as_draws, as_table, gathered, index_of, marks_of, stating
from pybstan.analysis.blocks import summarise
from pybstan.analysis.inversion import Level
from pybstan.analysis.limits import Limits, levels_of, limits_of, outside
from pybstan.analysis.options import interval_ends, known_options
from pybstan.analysis.pools import By
from pybstan.analysis.query import Query, predictive_quantile, query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.errors import InputError, listing
from pybstan.results.fitted import InferenceData, open_fit

PPK_TAIL = 0.00135
"""A normal's tail beyond three sds, which the percentile method takes for any distribution."""


def share_outside(query: Query, limits: Limits, part: Array) -> Array:
    return query.pooled(lambda block: outside(query.of_rows(block), limits, block), part)


@overload
def probability(
    idata: InferenceData,
    new: Any = None,
    *,
    below: Any = None,
    above: Any = None,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[False] = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame: ...
@overload
def probability(
    idata: InferenceData,
    new: Any = None,
    *,
    below: Any = None,
    above: Any = None,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[True],
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> xr.DataArray: ...
@known_options
def probability(
    idata: InferenceData,
    new: Any = None,
    *,
    below: Any = None,
    above: Any = None,
    by: By = None,
    weights: Any = None,
    per_draw: bool = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame | xr.DataArray:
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
    ends, fit = interval_ends(prob), open_fit(idata)
    query = query_of(fit, new, groups, by, weights, past=past)
    limits = limits_of(fit.model, new, below=below, above=above)
    query = query.depending_on(*limits)
    if per_draw:
        return as_draws(
            query, lambda part: [share_outside(query, limits, part)], "probability", progress
        )

    def work(part: Array) -> list[Array]:
        return summarise(share_outside(query, limits, part), ends)

    return as_table(query, work, ("probability", "lower", "upper"), progress)


@overload
def quantile(
    idata: InferenceData,
    new: Any = None,
    *,
    q: float | Sequence[float] | None = None,
    return_period: float | Sequence[float] | None = None,
    predictive: bool = False,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[False] = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame: ...
@overload
def quantile(
    idata: InferenceData,
    new: Any = None,
    *,
    q: float | Sequence[float] | None = None,
    return_period: float | Sequence[float] | None = None,
    predictive: bool = False,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[True],
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> xr.DataArray: ...
@known_options
def quantile(
    idata: InferenceData,
    new: Any = None,
    *,
    q: float | Sequence[float] | None = None,
    return_period: float | Sequence[float] | None = None,
    predictive: bool = False,
    by: By = None,
    weights: Any = None,
    per_draw: bool = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame | xr.DataArray:
    """The value that y stays under with probability `q`, or passes once in `return_period` rows.

    Parameters
    ----------
    q, return_period
        A list gives a row for each, in a further level of the index.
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
    (levels, labels), ends = levels_of(q, return_period), interval_ends(prob)
    query = query_of(open_fit(idata), new, groups, by, weights, past=past)

    def draws(part: Array) -> list[Array]:
        dist = query.distribution(part)
        return [level.quantile(dist) for level in levels]

    if per_draw and predictive:
        raise InputError("A predictive quantile has no draws. Remove predictive= or per_draw=.")
    if per_draw:
        return as_draws(query, draws, "quantile", progress, labels)

    def work(part: Array) -> list[Array]:
        found = []
        for level, own in zip(levels, draws(part), strict=True):
            point, *interval = summarise(own, ends, median=True)
            found += [predictive_quantile([(1.0, query)], level, part) if predictive else point]
            found += interval
        return found

    values = gathered(query, work, (3 * len(levels),), "quantile", progress)
    index = index_of(query).repeat(len(levels))
    table = pd.DataFrame(values.T.reshape(-1, 3), index, ["quantile", "lower", "upper"])
    table = table.assign(**{name: x.repeat(len(levels)) for name, x in marks_of(query).items()})
    if labels is not None:
        table = table.set_index(labels[np.arange(len(table)) % len(levels)], append=True)
    return stating(table, query.reading)


@overload
def capability(
    idata: InferenceData,
    new: Any = None,
    *,
    lsl: Any = None,
    usl: Any = None,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[False] = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame: ...
@overload
def capability(
    idata: InferenceData,
    new: Any = None,
    *,
    lsl: Any = None,
    usl: Any = None,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[True],
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> xr.DataArray: ...
@known_options
def capability(
    idata: InferenceData,
    new: Any = None,
    *,
    lsl: Any = None,
    usl: Any = None,
    by: By = None,
    weights: Any = None,
    per_draw: bool = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame | xr.DataArray:
    """Parts per million outside the specification limits, and the percentile Ppk.

    Ppk is the smaller of (usl - median) / (Q99.865% - median) and its like for `lsl`. A value
    exactly on a limit is in specification. The limits are given as in `probability`. A row in a
    group that the fit has not seen is in the population of groups. ``by=True`` gives the overall
    figures.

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
    ends, fit = interval_ends(prob), open_fit(idata)
    query = query_of(fit, new, groups, by, weights, past=past)
    limits = limits_of(fit.model, new, lsl=lsl, usl=usl)
    query = query.with_new_groups_averaged().depending_on(*limits)
    _check_one_specification(query, limits)

    def draws(part: Array) -> list[Array]:
        return [1e6 * share_outside(query, limits, part), _ppk(query, limits, part)]

    if per_draw:
        return as_draws(
            query, draws, "capability", progress, pd.Index(["ppm", "ppk"], name="quantity")
        )

    def work(part: Array) -> list[Array]:
        ppm, ppk = draws(part)
        return summarise(ppm, ends) + summarise(ppk, ends, median=True)

    columns = [f"{name}{end}" for name in ("ppm", "ppk") for end in ("", "_lower", "_upper")]
    return as_table(query, work, columns, progress)


def _ppk(query: Query, limits: Limits, part: Array) -> Array:
    dist, sides = query.distribution(part), []
    median = Level(0.5, False).quantile(dist)
    for upper, limit in zip((False, True), limits, strict=True):
        if limit is not None:
            own = limit[part[: query.width(part)]]
            room = own - median if upper else median - own
            reach = np.abs(Level(PPK_TAIL, upper).quantile(dist) - median)
            # A point mass can hold both quantiles: that side then has no spread at all.
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                sides.append(np.where((reach == 0) & (room == 0), np.inf, room / reach))
    return np.asarray(np.min(sides, axis=0))


def _check_one_specification(query: Query, limits: Limits) -> None:
    for limit in (x for x in limits if x is not None and query.pools is not None):
        if (
            mixed := np.array([(limit[part] != limit[part[0]]).any() for part in query.parts])
        ).any():
            raise InputError(
                f"The limits differ between the rows of {listing(index_of(query)[mixed])}, so "
                "they have no one Ppk. Pool by the limits too, or use probability."
            )
