"""Checks of rows that a fit has not seen, against those that it has."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, listing
from pybstan.formula.expressions import Scope, function_name
from pybstan.model.model import Model, Rows, is_stated_factor, measured_columns, response_of
from pybstan.model.spec import Spec
from pybstan.table.censoring import with_ends
from pybstan.table.columns import checked_table
from pybstan.table.labels import AS_CATEGORICAL, check_against, check_spellings

FAR = 0.25
"""How far beyond the fitted range a predictor is extrapolated, as a share of that range."""


@contextmanager
def lacking_columns(new: pd.DataFrame) -> Iterator[None]:
    """A column that is not found is one that the fit knows and the new rows lack."""
    try:
        yield
    except InputError as error:
        if error.column is None:
            raise
        lacking = InputError(
            f'The new rows lack the column "{error.column}", which the fit uses. Add it; they '
            f"have {listing(list(new.columns), 40) or 'no columns'}."
        )
        lacking.column = error.column
        raise lacking from None


def measured_rows(spec: Spec, new: pd.DataFrame, way_out: str) -> pd.DataFrame:
    """New rows' checked y, with the columns that say how it was measured."""
    with lacking_columns(new):
        data = with_ends(spec.censored, response_of(spec), new)
        return checked_table(data, measured_columns(spec), False, way_out)


def check_labels(model: Model, given: pd.DataFrame, table: pd.DataFrame, fitting: bool) -> None:
    """A misspelt label must not pass for a new one. `table` is `given`, checked."""
    for name in model.labelled:
        if name not in table or model.spec.types[name] != "label":
            continue
        stated, fitted = is_stated_factor(given, name), model.table[name].cat.categories
        if (fitted.get_indexer(table[name].cat.categories) >= 0).all():
            continue
        if not (stated and fitting):
            check_against(
                table[name], fitted, AS_CATEGORICAL if fitting else "give them other names"
            )
        if not stated:
            check_spellings(table[name][~table[name].isin(fitted)])


def marks(model: Model, rows: Rows) -> dict[str, Array]:
    """`new_group` and `extrapolated` for each row, if any row is."""
    if rows.table is model.table:
        return {}
    found = {"new_group": _in_new_group(model, rows), "extrapolated": _extrapolated(model, rows)}
    return {name: marked for name, marked in found.items() if marked.any()}


def _in_new_group(model: Model, rows: Rows) -> Array:
    new = np.zeros(len(rows), bool)
    for name, design in rows.designs.items():
        for group, fitted in zip(design.groups, model.designs[name].groups, strict=True):
            if group.levels is not None and fitted.levels is not None:
                new |= ~group.levels.categories.isin(fitted.levels.categories)[group.codes]
    return new


def _extrapolated(model: Model, rows: Rows) -> Array:
    """A predictor counts on the scale that it enters on: log(x) for that term, x for a spline."""
    far, counted = np.zeros(len(rows), bool), model.observations.weight > 0
    formulas = model.formulas.values()
    # A cyclic smooth has no end, so only a smooth's straight part counts.
    plain = (replace(formula, offsets=(), smooths=()) for formula in formulas)
    for variable in {v for formula in plain for v in formula.variables()}:
        node = variable.node
        if isinstance(node, ast.Call) and function_name(node) in ("poly", "bs"):
            node = node.args[0]
        x = Scope(rows.table, model.spec.learned).evaluate(node)
        if not isinstance(x, pd.Categorical) and x.ndim == 1:
            seen = Scope(model.table, model.spec.learned).evaluate(node)[counted]
            low, high = seen.min(), seen.max()
            far |= (x < low - FAR * (high - low)) | (x > high + FAR * (high - low))
    return far
