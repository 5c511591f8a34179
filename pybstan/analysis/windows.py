"""The operating window: the settings of one predictor at which the risk is small enough."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize.elementwise import find_minimum, find_root

from pybstan.analysis.answers import gathered, stating
from pybstan.analysis.levels import levels_of_column
from pybstan.analysis.limits import limits_of
from pybstan.analysis.options import known_options, number_between
from pybstan.analysis.query import query_of
from pybstan.analysis.readings import Groups
from pybstan.arrays import Array
from pybstan.errors import InputError, listing, unknown
from pybstan.progress import progress_bar
from pybstan.results.fitted import InferenceData, open_fit

GRID = 65
"""The settings that are tried first. Half are evenly spaced, and half follow the data."""


@known_options
def window(
    idata: InferenceData,
    column: str,
    new: Any = None,
    *,
    below: Any = None,
    above: Any = None,
    risk: float = 0.0027,
    groups: Groups = None,
    past: bool = True,
    progress: bool = True,
) -> pd.DataFrame:
    """The values of `column`, within its fitted range, at which the risk is at most `risk`.

    The risk is the predictive probability that y < `below` or y > `above`, as `probability` gives
    it. `new` holds the other predictors, if there are any. Without a group column, the risk is
    that in the population of groups. `past` is as in `predict`.

    Returns
    -------
    pandas.DataFrame
        `lower` and `upper` of each range, under the index of its row of `new`. A row with no safe
        setting has none.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> len(pb.window(idata, "income", above=0.8, risk=0.01))
    1
    """
    fit, risk = open_fit(idata), number_between("risk", risk, 0, 1, 0.001)
    model, known = fit.model, fit.model.predictors(grouping=False)
    if not isinstance(column, str) or column not in known:
        raise unknown("predictor", column, known)
    if levels_of_column(fit, column):
        raise InputError(f'"{column}" has levels, not a range. Use probability with by="{column}".')
    others = [name for name in model.needed(model.group_columns) if name != column]
    if new is None and others:
        raise InputError(f"The risk also depends on {listing(others)}. Give their values as new.")
    past = past and column not in model.series_columns
    table = pd.DataFrame(index=[0]) if new is None else new
    limits = limits_of(model, table, below=below, above=above)
    seen = np.sort(model.table[column].to_numpy()[model.observations.weight > 0])

    def setting(share: Array) -> Array:
        return np.where(share < 1, seen[0] + (seen[-1] - seen[0]) * share, seen[-1])

    whole = query_of(
        fit, table.assign(**{column: seen[len(seen) // 2]}), groups, lenient=True, past=past
    )
    usual = (seen[np.linspace(0, len(seen) - 1, GRID // 2).astype(int)] - seen[0]) / np.ptp(seen)
    grid = np.union1d(np.linspace(0, 1, GRID - GRID // 2), usual)
    places: list[int] = []
    ranges: list[Array] = []

    def tails(share: Array, place: int) -> Array:
        """The predictive probabilities below and above, as (2, settings)."""
        rows = table.iloc[[place] * len(share)].assign(**{column: setting(share)})
        query, (low, high) = (
            query_of(fit, rows, groups, lenient=True, past=past).with_new_groups_averaged(),
            limits,
        )

        def work(part: Array) -> list[Array]:
            dist, none = query.of_rows(part), np.zeros(1)
            return [
                none if low is None else dist.prob_below(low[place]).mean(axis=0),
                none if high is None else dist.sf(high[place]).mean(axis=0),
            ]

        return gathered(query, work, (2,), "window", False)

    with progress_bar(progress, "window", len(table)) as bar:
        for place in range(len(table)):
            found = _safe_ranges(partial(tails, place=place), grid, risk)
            places, ranges = places + [place] * len(found), ranges + list(found)
            bar.advance()
    result = pd.DataFrame(
        setting(np.reshape(ranges, (-1, 2))), table.index[places], ["lower", "upper"]
    )
    result = result.assign(**{name: x[places] for name, x in whole.marks.items()})
    return stating(result, whole.with_new_groups_averaged().reading)


def _safe_ranges(tails: Callable[[Array], Array], grid: Array, risk: float) -> Array:
    """The ends of each range in [0, 1], as (ranges, 2)."""

    def scores(p: Array) -> Array:
        return np.asarray(special.ndtri(np.clip(p, 1e-300, 1 - 2.0**-53)))

    def excess(x: Array) -> Array:
        return np.asarray(scores(tails(x).sum(axis=0)) - special.ndtri(risk))

    def roots(function: Callable[[Array], Array], x: Array, positive: Array) -> Array:
        if not len(at := np.flatnonzero(np.diff(positive))):
            return np.empty(0)
        found = find_root(function, (x[at], x[at + 1]), tolerances={"xatol": 1e-9, "fatol": 1e-4})
        # Without a bracket, the root is so near one end that rounding has moved it across.
        nearer = np.where(np.less(*np.abs(found.f_bracket)), x[at], x[at + 1])
        return np.where(found.status == -1, nearer, found.x)

    # A range can lie between two settings: where y passes from one limit to the other, or at a
    # turning point of the risk.
    below, above = tails(grid)
    values, extra = scores(below + above) - special.ndtri(risk), [np.empty(0)]
    if below.any() and above.any():
        extra.append(roots(lambda x: np.subtract(*scores(tails(x))), grid, below > above))
    for sign in (1, -1):
        left, middle, right = sign * values[:-2], sign * values[1:-1], sign * values[2:]
        if len(at := np.flatnonzero((middle > 0) & (left > middle + 1e-3) & (right >= middle))):
            start = (grid[at], grid[at + 1], grid[at + 2])
            turn = find_minimum(lambda x, sign: sign * excess(x), start, args=(sign,), maxiter=8)
            extra.append(turn.x[np.isfinite(turn.x)])
    if len(more := np.setdiff1d(np.concatenate(extra), grid)):
        grid, order = np.unique(np.r_[grid, more], return_index=True)
        values = np.r_[values, excess(more)][order]
    first, last = grid[:1][values[:1] <= 0], grid[-1:][values[-1:] <= 0]
    return np.concatenate([first, roots(excess, grid, values > 0), last]).reshape(-1, 2)
