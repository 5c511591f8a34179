"""Which component of a mixture each row came from."""

from dataclasses import replace
from typing import Any

import pandas as pd

from pybstan.analysis.answers import as_table
from pybstan.analysis.options import known_options
from pybstan.analysis.query import query_of
from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.families import FAMILIES
from pybstan.model.new_rows import measured_rows
from pybstan.model.predictive import memberships
from pybstan.results.fitted import InferenceData, open_fit
from pybstan.table.response import observe


@known_options
def membership(idata: InferenceData, new: Any = None, *, progress: bool = True) -> pd.DataFrame:
    """Each row's posterior probability of each component of a mixture. New rows need their y.

    Returns
    -------
    pandas.DataFrame
        `component1`, `component2`, ... for a beta mixture, and `beta` and `outlier` for a
        beta-rectangular fit.

    Examples
    --------
    >>> import pybstan as pb
    >>> data = pb.datasets.load("engel")
    >>> idata = pb.fit("food_share ~ log(income)", data, family="beta_rectangular", seed=1)
    >>> list(pb.membership(idata))
    ['beta', 'outlier']
    """
    fit = open_fit(idata)
    model = fit.model
    if not model.family.components:
        mixtures = " or ".join(f'"{one.name}"' for one in FAMILIES.values() if one.components)
        raise InputError(
            f'Family "{model.family.name}" has no components to belong to. Fit with '
            f"family={mixtures}."
        )
    query, seen = query_of(fit, new), model.observations
    if new is not None:
        spec = replace(model.spec, weights=None)
        table = measured_rows(spec, new, "Fill them in.")
        seen = observe(spec, model.family, table, model.response)

    def work(part: Array) -> list[Array]:
        return list(memberships(seen.take(part), query.of_rows(part))[1].mean(axis=0).T)

    return as_table(
        query.depending_on(seen.low, seen.high), work, model.family.components, progress
    )
