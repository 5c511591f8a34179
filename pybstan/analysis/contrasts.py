"""Average effects of a column on E[y], in y's units."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pybstan.analysis.blocks import in_blocks, summarise
from pybstan.analysis.options import interval_ends, known_options, per_row
from pybstan.analysis.query import Groups, Query, query_of
from pybstan.analysis.slopes import either_side
from pybstan.arrays import Array, distinct
from pybstan.errors import InputError, unknown
from pybstan.formula.cells import EmptyCellError
from pybstan.model.model import Model
from pybstan.results.fitted import Fitted, InferenceData, open_fit
from pybstan.table.columns import as_frame, label_of, rows_named


@known_options
def effects(
    idata: InferenceData,
    column: str,
    new: Any = None,
    *,
    prob: float = 0.95,
    groups: Groups = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The change in E[y] per unit of a number, per day of a date, or between a factor's levels.

    The change runs through every sub-model and transform, and is averaged over the rows with
    their frequency weights. The other options are as in `predict`.

    Returns
    -------
    pandas.DataFrame
        `effect`, `lower` and `upper`: one row for a number or a date, and one for each level of
        a factor or flag against its first, labelled like ``shift[night]``.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> bool(pb.effects(idata, "income").loc["income", "upper"] < 0)
    True
    """
    ends, fit = interval_ends(prob), open_fit(idata)
    model, known = fit.model, fit.model.predictors(grouping=False)
    if not isinstance(column, str) or column not in known:
        raise unknown("predictor", column, known)
    new = None if new is None else as_frame(new, "new")
    if not (levels := _levels(model, column)):
        query = query_of(fit, new, groups)
        weight = _weights(query, new)
        down, up, distance = either_side(model, query.rows, column)
        pair = replace(query, rows=down), replace(query, rows=up)
        changes = {column: _summed_change(*pair, weight / distance, progress)}
    else:
        table = model.table if new is None else new
        reference, *others = levels
        query = _at_level(fit, table, column, reference, groups)
        weight, changes = _weights(query, table), {}
        for level in others:
            other = _at_level(fit, table, column, level, groups)
            changes[f"{column}[{label_of(level)}]"] = _summed_change(query, other, weight, progress)
    found = [summarise(draws, ends, query.mean_may_not_exist) for draws in changes.values()]
    result = pd.DataFrame(np.array(found), list(changes), ["effect", "lower", "upper"])
    return result.assign(extrapolated=True) if "extrapolated" in query.marks else result


def _at_level(fit: Fitted, table: pd.DataFrame, column: str, level: Any, groups: Groups) -> Query:
    try:
        return query_of(fit, table.assign(**{column: level}), groups)
    except EmptyCellError as error:
        raise InputError(
            f'The effect of "{column}" sets it to each level in every row, and with '
            f'"{label_of(level)}", {rows_named(table.index, error.rows)} are in a cell that has no '
            "fitted row. Pass the other rows as new."
        ) from None


def _levels(model: Model, column: str) -> list[Any]:
    """A column's levels, or none for a number or a date that no formula takes as a factor."""
    kind = model.spec.types[column]
    if kind == "flag":
        return [False, True]
    if levels := model.fixed_levels(column):
        values = {label_of(value): value for value in model.table[column].drop_duplicates()}
        return [values.get(level, level) for level in levels]
    return list(model.table[column].cat.categories) if kind == "label" else []


def _weights(query: Query, new: pd.DataFrame | None) -> Array:
    """Each row's share. New rows count once each, unless they have the fit's weight column."""
    name, weight = query.fit.model.spec.weights, np.ones(len(query.rows))
    if name is not None and (new is None or name in map(str, new.columns)):
        weight = per_row("weights", name, query.rows, new)
    if (weight < 0).any() or not weight.any():
        raise InputError("An average needs at least one row in new, and no negative weight.")
    return np.asarray(weight / weight.sum())


def _summed_change(before: Query, after: Query, weight: Array, progress: bool) -> Array:
    """The weighted sum of the rows' changes in E[y], for the draws in which it is defined."""
    first, kind = distinct(before.keys, len(weight))
    summed = np.bincount(kind, weight)

    def work(part: Array) -> Array:
        with np.errstate(invalid="ignore"):
            change = after.distribution(part).mean() - before.distribution(part).mean()
            return np.asarray((change * summed[kind[part]]).sum(axis=1))

    total = np.zeros(before.fit.size)
    with np.errstate(invalid="ignore"):
        for _, change in in_blocks(work, first[summed > 0], before.step, "effects", progress):
            total += change
    if np.isnan(total).mean() > 0.5:
        raise InputError(
            "E[y] is infinite in most draws, so it has no change to average. Compare rows with "
            "quantile(q=0.5) instead."
        )
    return total[~np.isnan(total)]
