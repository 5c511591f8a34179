"""Two-sided Bayesian tolerance intervals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize.elementwise import find_root

from pybstan.analysis.answers import as_table
from pybstan.analysis.inversion import Level
from pybstan.analysis.options import known_options, number_between
from pybstan.analysis.pools import By
from pybstan.analysis.query import Query, query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.results.fitted import InferenceData, open_fit


@known_options
def tolerance(
    idata: InferenceData,
    new: Any = None,
    *,
    content: float = 0.99,
    prob: float = 0.95,
    by: By = None,
    weights: Any = None,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame:
    """An interval that holds at least the share `content` of y, with probability `prob`.

    Each end is a credible limit of the quantile that leaves (1 - content) / 2 beyond it. Their
    common level is solved for. The other options are as in `predict`.

    Returns
    -------
    pandas.DataFrame
        `lower` and `upper`. A value exactly on an end is inside.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.tolerance(idata, {"income": 1000}, content=0.9).round(1).loc[0].tolist()
    [0.5, 0.8]
    """
    missed = 1 - number_between("content", content, 0, 1, 0.99)
    prob = number_between("prob", prob, 0, 1, 0.95)
    query = query_of(open_fit(idata), new, groups, by, weights, past=past)
    return as_table(
        query, lambda part: _ends(query, missed, prob, part), ("lower", "upper"), progress
    )


def _ends(query: Query, missed: float, prob: float, part: Array) -> list[Array]:
    dist, shape = query.distribution(part), (query.fit.size, query.width(part))
    lows, highs = (
        np.sort(np.broadcast_to(Level(missed / 2, upper).quantile(dist), shape), axis=0)
        for upper in (False, True)
    )

    def ends(level: Array, at: Array) -> list[Array]:
        """They widen as `level`, a normal score, rises."""
        place = special.ndtr(level) * (shape[0] - 1)
        first, last = np.floor(place).astype(int), np.ceil(place).astype(int)
        return [
            x[first, at] + (place - first) * (x[last, at] - x[first, at])
            for x in (lows[::-1], highs)
        ]

    def excess(level: Array, at: Array) -> Array:
        own, (low, high) = query.distribution(query.narrowed(part, at)), ends(level, at)
        beyond = np.quantile(own.prob_below(low) + own.sf(high), prob, axis=0)
        return np.asarray(np.log(np.maximum(beyond, 1e-300) / missed))

    every, reach = np.arange(shape[1]), np.full(shape[1], 4.0)
    found = find_root(
        excess, (-reach, reach), args=(every,), tolerances={"xatol": 1e-3, "fatol": 1e-4}
    )
    # Where a point mass makes the content jump, the wider end of the last bracket holds it.
    level = np.where(np.abs(found.f_x) <= 1e-4, found.x, found.bracket[1])
    return ends(np.where((found.status == -1) & (found.f_bracket[0] < 0), -reach, level), every)
