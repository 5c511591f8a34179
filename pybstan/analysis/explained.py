"""The share of y's variance that the model explains."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pybstan.analysis.answers import stating
from pybstan.analysis.blocks import in_parts, summarise
from pybstan.analysis.options import interval_ends, known_options
from pybstan.analysis.pools import pools_of
from pybstan.analysis.query import query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.results.fitted import InferenceData, open_fit


@known_options
def r_squared(
    idata: InferenceData,
    new: Any = None,
    *,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The Bayesian R² of Gelman et al. (2019): Var(E[y]) / (Var(E[y]) + E[Var(y)]), over the rows.

    The groups' effects count as explained. With ``groups="average"`` they count as noise.

    Returns
    -------
    pandas.DataFrame
        One row with `r_squared`, the posterior median, and `lower` and `upper`.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> round(float(pb.r_squared(idata).loc["food_share", "r_squared"]), 1)
    0.2
    """
    ends, fit = interval_ends(prob), open_fit(idata)
    query = replace(query_of(fit, new, groups), pools=pools_of([], None, fit.model, new))
    centre = query.of_rows(query.parts[0][:1]).mean()

    def moments(block: Array) -> Array:
        dist, share = query.of_rows(block), query.shares[block]
        with np.errstate(invalid="ignore", over="ignore"):
            deviation = dist.mean() - centre
            return np.array(
                [(x * share).sum(axis=1) for x in (deviation, deviation**2, dist.var())]
            )

    blocks = in_parts(moments, query.blocks(query.parts[0]), "r_squared", progress)
    with np.errstate(invalid="ignore", over="ignore"):
        first, second, within = reduce(np.add, (own for _, own in blocks))
        between = np.maximum(second - first**2, 0)
        draws = np.where(np.isinf(within), 0, between / (between + within))
    if np.isinf(within).mean() > 0.5:
        raise InputError("y has no finite variance in most draws, so it has no R². Use loo.")
    found = [summarise(draws, ends, median=True)]
    table = pd.DataFrame(np.array(found), [fit.model.response], ["r_squared", "lower", "upper"])
    return stating(table, query.reading)
