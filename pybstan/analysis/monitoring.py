"""How surprising each new reading is, under the predictive distribution of its row."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pybstan.analysis.answers import as_table
from pybstan.analysis.options import known_options, number_between
from pybstan.analysis.population import Population
from pybstan.analysis.query import Query, query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.model.copula import score_ends
from pybstan.model.model import Model
from pybstan.model.new_rows import measured_rows
from pybstan.model.past import readings_past
from pybstan.results.fitted import Fitted, InferenceData, open_fit
from pybstan.table.columns import rows_named
from pybstan.table.response import recorded_ends


@dataclass(frozen=True)
class Readings:
    """Each true value lies in (low, high], or is y where the two are equal."""

    y: Array
    low: Array
    high: Array

    def take(self, rows: Array) -> Readings:
        return Readings(self.y[rows], self.low[rows], self.high[rows])


@known_options
def monitor(
    idata: InferenceData,
    rows: Any = None,
    *,
    risk: float = 0.0027,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame:
    """Each reading's place in its predictive distribution, and whether it is an alarm.

    Parameters
    ----------
    rows
        The readings with their predictors, and with any columns of censoring or resolution that
        the fit has. By default, the fitted rows. A row in an unseen group, or without a group
        column, is in the population of groups.
    risk
        The rate of false alarms, half on each side. The default is that of three-sigma limits.
    past
        Under ar(), each reading is scored given the fitted rows and the readings before it in its
        series. If this is False, or the columns of ar() are absent, the long-run distribution is
        used.

    Returns
    -------
    pandas.DataFrame
        `p_below` = P(Y <= y) and `p_above` = P(Y >= y), which both count the probability of the
        reading itself: a point mass, or a censored or rounded value's interval. `z` is the normal
        score of the smaller one, and 0 if both are over a half. `alarm` is true where that one is
        under `risk` / 2.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.monitor(idata, {"income": 1000, "food_share": [0.65, 0.2]})["alarm"].tolist()
    [False, True]
    """
    risk = number_between("risk", risk, 0, 1, 0.0027)
    return scored(*watched(open_fit(idata), rows, groups, past), risk, progress)


def watched(
    fit: Fitted, new: pd.DataFrame | None, groups: Groups, past: bool
) -> tuple[Query, Readings]:
    query = query_of(
        fit, new, groups, lenient=new is not None, past=past
    ).with_new_groups_averaged()
    seen = _readings(fit.model, new)
    if (impossible := (seen.high < query.rows.lower) | (seen.low > query.rows.upper)).any():
        warnings.warn(
            f'Column "{fit.model.response}" is outside its bounds in '
            f"{rows_named(query.rows.table.index, impossible)}. These count as alarms; check "
            "their units.",
            stacklevel=4,
        )
    if query.past is not None:
        ends = score_ends(fit.model, seen.low, seen.high, query.rows.lower, query.rows.upper)
        # A reading's score is unknown if the effect of its group is.
        usable = ~(impossible | query.averaged)
        query = query.given(readings_past(fit, query.rows, ends, usable))
    return query, seen


def _readings(model: Model, new: pd.DataFrame | None) -> Readings:
    table, spec = model.table, model.spec
    if new is not None:
        response = replace(spec, weights=None, bounds=(None, None))
        table = measured_rows(response, new, "Fill them in or remove the rows.")
    return Readings(
        table[model.response].to_numpy(float), *recorded_ends(spec, table, model.response)
    )


def scored(query: Query, seen: Readings, risk: float, progress: bool) -> pd.DataFrame:
    def work(part: Array) -> list[Array]:
        low, high, dist = seen.low[part], seen.high[part], query.of_rows(part)
        bounds = query.rows.lower[part], query.rows.upper[part]
        # An exact value inside the bounds has no probability of its own.
        plain = (low == high) & (low > bounds[0]) & (low < bounds[1])
        if isinstance(dist, Population) and plain.all():
            scores = replace(dist, only_mean=len(part) == 1).score(high)
            return [special.ndtr(sign * scores).mean(axis=0) for sign in (1, -1)]
        below = dist.cdf(high).mean(axis=0)
        above = np.where(plain, 1 - below, 0)
        if len(own := np.flatnonzero(above < 1e-4)):
            dist = dist if len(own) == len(part) else query.of_rows(part[own])
            above[own] = dist.sf(low[own]).mean(axis=0)
        if len(own := np.flatnonzero((low == high) & ((low == bounds[0]) | (low == bounds[1])))):
            above[own] = 1 - query.of_rows(part[own]).prob_below(low[own]).mean(axis=0)
        return [below, above]

    table = as_table(
        query.depending_on(seen.low, seen.high), work, ("p_below", "p_above"), progress
    )
    below, above = table.to_numpy()[:, :2].astype(float).T
    table.insert(
        2, "z", special.ndtri(np.minimum(below, 0.5)) - special.ndtri(np.minimum(above, 0.5))
    )
    table.insert(3, "alarm", np.minimum(below, above) < risk / 2)
    return table
