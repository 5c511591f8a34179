"""Checks of the options that the analysis calls share."""

import functools
import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pybstan import spellings
from pybstan.arrays import Array
from pybstan.errors import InputError, about_option, unknown
from pybstan.model.model import Model
from pybstan.table.columns import as_frame, checked_table, rows_named


def known_options[**P, T](call: Callable[P, T]) -> Callable[P, T]:
    """Make arguments that a call does not take, and switches that are not bool, an InputError.

    A table of rows is read here, once: a lazy one may order its rows anew each time.
    """
    signature = inspect.signature(call)
    parameters = signature.parameters

    @functools.wraps(call)
    def checked(*arguments: P.args, **options: P.kwargs) -> T:
        for name, value in options.items():
            if name not in parameters:
                valid, elsewhere = list(parameters)[1:], spellings.ANALYSIS_OPTIONS
                raise unknown(f"option of {call.__name__}:", name, valid, elsewhere)
            if type(parameters[name].default) is bool and not isinstance(value, bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        try:
            bound = signature.bind(*arguments, **options)
        except TypeError as error:
            plain = [p.replace(annotation=p.empty) for p in parameters.values()]
            raise InputError(
                f"{call.__name__}: {error}. Call it as {call.__name__}{inspect.Signature(plain)}."
            ) from None
        for name in ("new", "rows"):
            if bound.arguments.get(name) is not None:
                bound.arguments[name] = as_frame(bound.arguments[name], name)
        return call(*bound.args, **bound.kwargs)

    return checked


def number_between(name: str, value: Any, low: float, high: float, example: float) -> float:
    if not isinstance(value, Real) or not low < float(value) < high:
        where = f"between {low} and {high}" if high < np.inf else f"above {low}"
        raise InputError(
            about_option(name, f"must be one number {where}, such as {example}, not {value!r}.")
        )
    return float(value)


def interval_ends(prob: float) -> tuple[float, float]:
    """The probabilities at the ends of an equal-tailed interval."""
    prob = number_between("prob", prob, 0, 1, 0.95)
    return (1 - prob) / 2, (1 + prob) / 2


def aligned(name: str, given: pd.Series, index: pd.Index) -> pd.Series:
    """A Series in the order of the rows' index."""
    if given.index.equals(index):
        return given
    if not given.index.is_unique or not index.isin(given.index).all():
        raise InputError(
            f"{name} is a Series whose index does not match the rows. Give it their index."
        )
    return given.loc[index]


def per_row(name: str, given: Any, model: Model, new: Any) -> Array:
    """A number for each row, from one number, a column's name, a Series or an array."""
    table = model.table if new is None else as_frame(new, "new")
    index = table.index
    if isinstance(given, str):
        if new is None and given not in table:
            raise InputError(
                f'{name}="{given}" names a column that the fit does not hold. Give numbers, or '
                "pass a table with that column as new."
            )
        return checked_table(table, {given: "number"}, False, "Fill them in.")[given].to_numpy()
    if isinstance(given, pd.Series):
        given = aligned(name, given, index)
    values = np.asarray(given, object if isinstance(given, list | tuple) else None)
    if values.dtype == object and all(isinstance(value, Real) for value in values.flat):
        values = values.astype(float)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (len(index),)):
        raise InputError(
            f"{name} must be a number, a column's name, or one number for each of the "
            f"{len(index):,} rows, not {given!r:.80}."
        )
    values = np.broadcast_to(values.astype(float), len(index))
    if (missing := np.isnan(values)).any():
        raise InputError(f"{name} is missing in {rows_named(index, missing)}. Fill them in.")
    return values
