"""The expected y and new values of y, from one fit or a weighted set of fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
import xarray as xr

from pybstan.analysis.answers import as_draws, as_table, gathered, labelled
from pybstan.analysis.blocks import in_blocks, point_value, sorted_quantile
from pybstan.analysis.comparison import compare, is_named_fits, named_fits
from pybstan.analysis.inversion import Level
from pybstan.analysis.options import interval_ends, known_options
from pybstan.analysis.pools import By
from pybstan.analysis.query import Query, predictive_quantile, query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.distributions.conditioned import at_score
from pybstan.distributions.elementwise import column
from pybstan.errors import InputError
from pybstan.model.past import is_timed
from pybstan.model.paths import path_scores
from pybstan.results.fitted import InferenceData, open_fit
from pybstan.results.pointwise import SEED_BLOCK, simulated_block
from pybstan.results.stored_table import row_labels

SIMULATIONS = 4000
"""The least number of simulated values behind a row's interval."""
LEAST_IN_TAIL = 50
"""With fewer simulated values beyond an interval's end, the CDF is inverted instead."""
COLUMNS = ("mean", "mean_lower", "mean_upper", "lower", "upper")


@overload
def predict(
    idata: InferenceData | Mapping[str, InferenceData],
    new: Any = None,
    *,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[False] = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame: ...
@overload
def predict(
    idata: InferenceData | Mapping[str, InferenceData],
    new: Any = None,
    *,
    by: By = None,
    weights: Any = None,
    per_draw: Literal[True],
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> xr.DataArray: ...
@known_options
def predict(
    idata: InferenceData | Mapping[str, InferenceData],
    new: Any = None,
    *,
    by: By = None,
    weights: Any = None,
    per_draw: bool = False,
    prob: float = 0.95,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame | xr.DataArray:
    """The expected y with its credible interval, and an interval for a new y.

    Parameters
    ----------
    idata
        A fit, or a dict of fits to average by the stacking weights of `compare`.
    new
        A table of predictors. By default, the fitted rows.
    by
        Pool the rows, into one result for each value of a column, of a list of columns or of a
        Series. True pools them all. Each draw's result is that of the mixture of its rows.
    weights
        How much each row counts in its pool: a column's name or a number per row. By default,
        the fit's weights, if the rows have them.
    per_draw
        Give the draws, as a DataArray of (chain, draw, row or pool), in place of their summary.
    prob
        The mass of the equal-tailed intervals.
    groups
        "fitted" uses a known group's effect and draws a new group's. "typical" sets the effects
        to zero, and "average" mixes over the population of groups; neither needs the group
        column. None means "fitted", but pooled rows are in the population of every grouping that
        neither `new` nor `by` names. The result's ``attrs["groups"]`` says which it is.
    past
        Under ar(), a row after the last fitted time of its series is a forecast from that series.
        Any other row, one without the columns of ar(), and every row if this is False, has the
        long-run distribution. ``attrs["past"]`` says which it is.

    Returns
    -------
    pandas.DataFrame
        `mean`, `mean_lower` and `mean_upper` of E[y], and `lower` and `upper` of a new y. `mean`
        is the posterior median where E[y] may have no posterior mean. If some row is in a
        `new_group`, or is `extrapolated`, a column of that name marks it.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> round(float(pb.predict(idata, {"income": 1000}).loc[0, "mean"]), 1)
    0.6
    """
    ends, several = interval_ends(prob), is_named_fits(idata)
    if several and per_draw:
        raise InputError("per_draw=True takes one fit, since several have no draws in common.")
    fits = named_fits(idata)
    queries = {
        name: query_of(open_fit(one), new, groups, by, weights, past=past)
        for name, one in fits.items()
    }
    if per_draw:
        (query,) = queries.values()
        return as_draws(query, lambda part: [query.distribution(part).mean()], "mean", progress)
    stacking = compare(fits, progress=progress)["weight"].to_dict() if several else {"": 1.0}
    used = {name: query for name, query in queries.items() if stacking[name] > 0}
    keys = [key for query in used.values() for key in query.keys]
    models = [(stacking[name], query.depending_on(*keys)) for name, query in used.items()]
    marks: dict[str, Array] = {}
    for query in used.values():
        marks |= {name: marks.get(name, False) | x for name, x in query.marks.items()}
    # A model with groups says which reading it is.
    shown = replace(
        max((query for _, query in models), key=lambda q: (q.reading.words, q.reading.past)),
        marks=marks,
    )
    return as_table(shown, partial(_predict_block, models, ends), COLUMNS, progress)


def expected(idata: InferenceData, new: pd.DataFrame) -> Array:
    """The column `mean` of `predict`, without the cost of its intervals."""
    query = query_of(open_fit(idata), new, past=True)

    def work(part: Array) -> list[Array]:
        ordered = np.sort(query.distribution(part).mean(), axis=0)
        return [point_value(ordered, query.mean_may_not_exist)]

    return gathered(query, work, (1,), "mean", progress=False)[0]


def _predict_block(
    models: Sequence[tuple[float, Query]], ends: tuple[float, float], part: Array
) -> list[Array]:
    width = models[0][1].width(part)
    weights, means, point = [weight for weight, _ in models], [], np.zeros(width)
    for weight, query in models:
        ordered = np.sort(query.distribution(part).mean(), axis=0)
        means.append(np.broadcast_to(ordered, (len(ordered), width)))
        point += weight * point_value(ordered, query.mean_may_not_exist)
    pooled = _pooled(weights, means)
    columns = [
        np.clip(point, pooled[0], pooled[-1]),
        *(sorted_quantile(pooled, end) for end in ends),
    ]
    if ends[0] * SIMULATIONS < LEAST_IN_TAIL:
        levels = (Level(ends[0], upper) for upper in (False, True))
        return columns + [predictive_quantile(models, level, part) for level in levels]
    simulated = _sorted_simulations if width == len(part) else _sorted_mixture
    values = _pooled(weights, [simulated(query, part) for _, query in models])
    # Order statistics, since interpolating would leave a point mass.
    outside = round(ends[0] * (len(values) + 1)) - 1
    return [*columns, values[outside], values[-1 - outside]]


def _pooled(weights: Sequence[float], samples: Sequence[Array]) -> Array:
    """A sorted sample of a mixture: evenly spaced values of each sorted sample, by its weight."""
    if len(samples) == 1:
        return samples[0]
    total, taken = sum(map(len, samples)), []
    for weight, sample in zip(weights, samples, strict=True):
        count = round(weight * total)
        taken.append(sample[((np.arange(count) + 0.5) * len(sample) / max(count, 1)).astype(int)])
    return np.sort(np.concatenate(taken), axis=0)


def _sorted_simulations(query: Query, part: Array) -> Array:
    """Every row restarts one random stream, so its values do not depend on the other rows."""
    fit, rng = query.fit, query.fit.generator("interval")
    repeats = -(-SIMULATIONS // fit.size)
    etas = query.drawn_predictors(part, lambda _: rng.standard_normal((repeats, fit.size, 1)))
    dist = query.at_predictors(part, etas)
    start, values = rng.bit_generator.state, np.empty((len(part), repeats * fit.size))
    for i in range(len(part)):
        rng.bit_generator.state = start
        values[i] = column(dist, i).rvs((repeats, fit.size, 1), rng).ravel()
    values.sort()
    return values.T


def _sorted_mixture(query: Query, part: Array) -> Array:
    rng = query.fit.generator("interval")
    values = [dist.rvs(count, rng) for count, dist in sampled_pool(query, part, rng)]
    return np.sort(np.concatenate(values))[:, None]


def sampled_pool(
    query: Query, part: Array, rng: np.random.Generator
) -> Iterator[tuple[int, Distribution]]:
    """Distributions, in batches with their sizes, that together make a pool's predictive one.

    Each is that of one draw, a row that is picked by its share, and a group.
    """
    size, ends = query.fit.size, np.cumsum(query.shares[part])
    count = size * -(-SIMULATIONS // size)
    picked = part[np.searchsorted(ends, (rng.permutation(count) + 0.5) / count * ends[-1])]
    for block in query.blocks(np.unique(picked), large=True):
        own = np.flatnonzero(np.isin(picked, block))
        places = own % size * len(block) + np.searchsorted(block, picked[own])
        cells = query.cells(block).take(places)
        yield len(own), cells.given(*rng.standard_normal((len(cells.spreads), len(own))))


@known_options
def simulate(
    idata: InferenceData,
    new: Any = None,
    *,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> xr.DataArray:
    """One new y per draw and row. The fit's seed sets the values.

    The options are as in `predict`. With ``groups="average"`` each row is in a new group of its
    own. Under ar(), each draw is a path: the rows of a series are correlated, and its forecasts go
    on from its past.

    Returns
    -------
    xarray.DataArray
        Dimensions (chain, draw, row), with the rows labelled by their index.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.simulate(idata, {"income": [500, 1000]}).shape
    (4, 1000, 2)
    """
    query = query_of(open_fit(idata), new, groups, past=past, timed=True)
    fit, rows, every = query.fit, query.rows, np.arange(len(query.rows))
    values, timed = np.empty((fit.size, len(rows))), is_timed(fit, rows)
    for part, scores in path_scores(fit, rows, every, query.past) if timed else ():
        values[:, part] = scores

    def work(part: Array) -> Array:
        block = int(part[0]) // SEED_BLOCK
        noise = fit.generator("groups", block).standard_normal
        etas = query.drawn_predictors(part, noise) if query.reading.average else None
        if timed:
            return np.asarray(at_score(fit.distribution(rows, part, etas), values[:, part]))
        return simulated_block(fit, rows, block, etas)

    for part, block in in_blocks(work, every, SEED_BLOCK, "simulate", progress):
        values[:, part[0] : part[-1] + 1] = block
    draws = labelled(fit, values, fit.model.response, query.reading, row_labels(rows.table.index))
    return draws.assign_coords({name: ("row", marked) for name, marked in query.marks.items()})
