"""`by=` and `weights=`: which rows are pooled, and how much each counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybstan.analysis.options import aligned, per_row
from pybstan.arrays import Array
from pybstan.errors import InputError, advice, listing
from pybstan.model.model import Model
from pybstan.results.fitted import Fitted
from pybstan.table.columns import column_of, rows_named
from pybstan.table.labels import check_spellings

type By = bool | str | list[str] | tuple[str, ...] | pd.Series | None
ALL = "all"


@dataclass(frozen=True)
class Pools:
    """The pools' labels, and each row's pool and share of it."""

    index: pd.Index
    codes: Array
    shares: Array


def by_columns(by: By, fit: Fitted, new: pd.DataFrame | None) -> list[pd.Series] | None:
    """The columns whose values name the pools: none for one pool, and None for no pooling."""
    if by is None or isinstance(by, bool | np.bool_):
        return [] if by else None
    table, columns = fit.model.table if new is None else new, []
    for item in by if isinstance(by, list | tuple) else [by]:
        if isinstance(item, pd.Series):
            name = "by" if item.name is None else str(item.name)
            column = aligned("by", item, table.index).rename(name)
        elif not isinstance(item, str):
            raise InputError(
                advice("{by} takes a column's name, a list of names, a Series, or True for all ")
                + f"rows, not {item!r:.80}."
            )
        elif new is None and item not in table:
            raise InputError(
                f'The fit does not hold the column "{item}"; it has {listing(list(table), 40)}. '
                "Pass that column of your table, as a Series, or a table that has it as new."
            )
        else:
            column = _as_given(fit, item) if new is None else column_of(table, item)
        if (missing := column.isna().to_numpy()).any():
            raise InputError(
                f'Column "{column.name}" is missing in {rows_named(table.index, missing)}, so '
                "they belong to no pool. Fill them in or remove the rows."
            )
        if not isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.kind == "O":
            check_spellings(column)
        columns.append(column)
    return list({column.name: column for column in columns}.values())


def _as_given(fit: Fitted, name: str) -> pd.Series:
    """A fit holds its labels as sorted text, also those that were whole numbers."""
    column = fit.model.table[name]
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    labels = pd.Index(fit.levels(name)).append(column.cat.categories).unique()
    column = column.cat.set_categories(labels)
    whole = labels.astype(str).str.fullmatch("0|-?[1-9][0-9]{0,14}").all()
    return column.cat.rename_categories(labels.astype(int)) if whole else column


def pools_of(
    columns: list[pd.Series], weights: Any, model: Model, new: pd.DataFrame | None
) -> Pools:
    """By default a row counts once, or by the fit's weight column if the rows have it."""
    table, stated = model.table if new is None else new, model.spec.weights
    if weights is None:
        weights = stated if stated is not None and stated in map(str, table.columns) else 1.0
    weight = per_row("weights", weights, model, new)
    if not len(table):
        raise InputError("Pooling needs at least one row in new.")
    if (bad := (weight < 0) | np.isinf(weight)).any():
        raise InputError(
            f"The weights are negative or infinite in {rows_named(table.index, bad)}. Correct them."
        )
    index, codes = pd.Index([ALL]), np.zeros(len(table), int)
    if columns:
        frame = pd.DataFrame({column.name: column.array for column in columns})
        grouped = frame.groupby(list(frame), observed=True)
        index, codes = grouped.size().index, grouped.ngroup().to_numpy()
        if isinstance(index, pd.CategoricalIndex):
            index = index.astype(index.categories.dtype)
    totals = np.bincount(codes, weight)
    if (empty := totals == 0).any():
        raise InputError(
            f"The weights are all 0 in {listing(index[empty])}. Remove these rows, or give "
            + advice("other {weights}.")
        )
    return Pools(index, codes, weight / totals[codes])
