"""The expected y and new values of y, from one fit or a weighted set of fits."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pybstan.analysis.blocks import in_blocks, point_value, row_table, sorted_quantile
from pybstan.analysis.comparison import compare, is_named_fits
from pybstan.analysis.inversion import Level
from pybstan.analysis.options import interval_ends, known_options
from pybstan.analysis.query import Groups, Query, ask, predictive_quantile
from pybstan.arrays import Array
from pybstan.distributions.elementwise import column
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.results.fitted import InferenceData
from pybstan.results.pointwise import SEED_BLOCK, simulated_block
from pybstan.results.stored_table import row_labels

SIMULATIONS = 4000
"""The least number of simulated values behind a row's interval."""
LEAST_IN_TAIL = 50
"""With fewer simulated values beyond an interval's end, the CDF is inverted instead."""
COLUMNS = ("mean", "mean_lower", "mean_upper", "lower", "upper")


@known_options
def predict(
    idata: InferenceData | Mapping[str, InferenceData],
    new: Any = None,
    *,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The expected y with its credible interval, and an interval for a new y.

    Parameters
    ----------
    idata
        A fit, or a dict of fits to average by the stacking weights of `compare`.
    new
        A table of predictors. By default, the fitted rows.
    prob
        The mass of the equal-tailed intervals.
    groups
        None uses a known group's effect and draws a new group's. "typical" sets the effects to
        zero, and "average" mixes over them; neither needs the group column.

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
    ends = interval_ends(prob)
    if is_named_fits(idata):
        queries = {name: ask(one, new, groups) for name, one in idata.items()}
        weights = compare(idata, progress=progress)["weight"].to_dict()
        models = [(weights[name], query) for name, query in queries.items() if weights[name] > 0]
    else:
        models = [(1.0, ask(idata, new, groups))]
    keys = [key for _, query in models for key in query.keys]
    index, step = models[0][1].rows.table.index, min(query.step for _, query in models)
    work = partial(_predict_block, models, ends)
    table = row_table(work, COLUMNS, index, keys, step, "predict", progress)
    for _, query in models:
        table = table.assign(**{k: table.get(k, False) | v for k, v in query.marks.items()})
    return table


def _predict_block(
    models: Sequence[tuple[float, Query]], ends: tuple[float, float], part: Array
) -> list[Array]:
    weights, means, point = [weight for weight, _ in models], [], np.zeros(len(part))
    for weight, query in models:
        ordered = np.sort(query.distribution(part).mean(), axis=0)
        means.append(np.broadcast_to(ordered, (len(ordered), len(part))))
        point += weight * point_value(ordered, query.mean_may_not_exist)
    pooled = _pooled(weights, means)
    columns = [
        np.clip(point, pooled[0], pooled[-1]),
        *(sorted_quantile(pooled, end) for end in ends),
    ]
    if ends[0] * SIMULATIONS < LEAST_IN_TAIL:
        levels = (Level(ends[0], upper) for upper in (False, True))
        return columns + [predictive_quantile(models, level, part) for level in levels]
    values = _pooled(weights, [_sorted_simulations(query, part) for _, query in models])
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
    dist = fit.distribution(query.rows, part, etas)
    start, values = rng.bit_generator.state, np.empty((len(part), repeats * fit.size))
    for i in range(len(part)):
        rng.bit_generator.state = start
        values[i] = column(dist, i).rvs((repeats, fit.size, 1), rng).ravel()
    values.sort()
    return values.T


@known_options
def simulate(
    idata: InferenceData, new: Any = None, *, groups: Groups = None, progress: bool = True
) -> xr.DataArray:
    """One new y per draw and row. The fit's seed sets the values.

    `new` and `groups` are as in `predict`. With ``groups="average"`` each row is in a new group
    of its own.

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
    query = ask(idata, new, groups)
    fit, rows = query.fit, query.rows

    def work(part: Array) -> Array:
        block = int(part[0]) // SEED_BLOCK
        noise = fit.generator("groups", block).standard_normal
        etas = query.drawn_predictors(part, noise) if query.average else None
        return simulated_block(fit, rows, block, etas)

    values = np.empty((fit.size, len(rows)))
    for part, block in in_blocks(work, np.arange(len(rows)), SEED_BLOCK, "simulate", progress):
        values[:, part[0] : part[-1] + 1] = block
    coords = {dim: fit.posterior[dim].values for dim in SAMPLE_DIMS}
    marks = {name: ("row", marked) for name, marked in query.marks.items()}
    return xr.DataArray(
        values.reshape(*map(len, coords.values()), len(rows)),
        coords | {"row": row_labels(rows.table.index)} | marks,
        (*SAMPLE_DIMS, "row"),
        fit.model.response,
    )
