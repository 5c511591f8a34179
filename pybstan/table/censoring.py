"""Which rows are censored: by a column of marks, by flags, or by the two ends of an interval."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, advice, listing
from pybstan.table.columns import ColumnType, column_of, convert, refuse_rows, rows_named

Censored = str | tuple[str, str] | dict[str, str] | None
SIDES = ("left", "right")
_FLAG_WAY = advice(
    'For a column of True and False, state its side, as in {censored}: "left" where the true '
    "value is at most y.",
    censored={"flag": "left"},
)


def checked_censoring(given: Any) -> Censored:
    if given is None or isinstance(given, str):
        return given
    if isinstance(given, Mapping):
        sides = [side for side in given.values() if isinstance(side, str) and side in SIDES]
        if 0 < len(sides) == len(given) and all(isinstance(name, str) for name in given):
            return dict(given)
    elif isinstance(given, tuple | list) and len(given) == 2:
        low, high = given
        if isinstance(low, str) and isinstance(high, str) and low != high:
            return low, high
    raise InputError(
        advice('{censored} takes a column\'s name, with marks "left", "right" and "none"; ')
        + advice("a flag column with its side, {censored}; ", censored={"flag": "left"})
        + advice("or the columns of an interval's ends, {censored}. ", censored=("low", "high"))
        + "Put the values in the table."
    )


def censoring_columns(censored: Censored) -> dict[str, ColumnType]:
    """The user's columns that say so."""
    if isinstance(censored, str):
        return {censored: "label"}
    return dict.fromkeys(censored or (), "flag" if isinstance(censored, dict) else "end")


def end_names(response: str) -> tuple[str, str]:
    """The checked table's names for an interval's ends, one of which may be the response."""
    return f"{response} (lower end)", f"{response} (upper end)"


def stored_columns(censored: Censored, response: str) -> dict[str, ColumnType]:
    """The checked table's columns that say so."""
    paired = isinstance(censored, tuple)
    return censoring_columns(end_names(response) if paired else censored)


def optional_response(censored: Censored, response: str, columns: Iterable[object]) -> bool:
    """Whether the table may lack the response, since an interval's ends stand for it."""
    return isinstance(censored, tuple) and response not in map(str, columns)


def with_ends(censored: Censored, response: str, data: pd.DataFrame) -> pd.DataFrame:
    """For interval-censored rows: the table with their ends, and their middle or limit as y."""
    if not isinstance(censored, tuple):
        return data
    low, high = (convert(column_of(data, name), "end") for name in censored)
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    if (crossed := (low > high) | (low == np.inf) | (high == -np.inf)).any():
        raise InputError(
            f'Column "{censored[0]}" is above "{censored[1]}" in {rows_named(data.index, crossed)}'
            ". Name the lower end first, and leave an open end empty."
        )
    if response not in censored and not optional_response(censored, response, data.columns):
        y = convert(column_of(data, response), "end")
        if (outside := (y < low) | (y > high)).any():
            raise InputError(
                f'Column "{response}" is not between "{censored[0]}" and "{censored[1]}" in '
                f"{rows_named(data.index, outside)}: {listing(y[outside])}. Correct or empty it."
            )
        exact = np.isinf(low) & np.isinf(high) & np.isfinite(y)
        low, high = np.where(exact, y, low), np.where(exact, y, high)
    with np.errstate(invalid="ignore"):
        y = np.where(np.isinf(low), high, np.where(np.isinf(high), low, low + (high - low) / 2))
    data = data.loc[:, [str(name) != response for name in data.columns]].copy(deep=False)
    data[response], (data[end_names(response)[0]], data[end_names(response)[1]]) = y, (low, high)
    return data


def censoring_ends(censored: Censored, table: pd.DataFrame, response: str) -> tuple[Array, Array]:
    """Each row's y lies in (low, high]. Both are y where it is not censored."""
    y = table[response].to_numpy(float)
    if censored is None:
        return y, y
    if isinstance(censored, tuple):
        low, high = (table[name].to_numpy(float) for name in end_names(response))
        return low, high
    left, right = (
        _flagged(censored, table) if isinstance(censored, dict) else _marked(censored, table)
    )
    return np.where(left, -np.inf, y), np.where(right, np.inf, y)


def _flagged(sides: dict[str, str], table: pd.DataFrame) -> tuple[Array, Array]:
    left, right = (
        table[[name for name in sides if sides[name] == side]].to_numpy(bool).any(axis=1)
        for side in SIDES
    )
    if (both := left & right).any():
        raise InputError(
            f"The columns {listing(list(sides))} mark {rows_named(table.index, both)} as censored "
            "on both sides. Correct them, or give the two ends of an interval."
        )
    return left, right


def _marked(name: str, table: pd.DataFrame) -> tuple[Array, Array]:
    marks = table[name]
    way_out = (
        'Write "left" where the true value is at most y, "right" where it is above, or "none". '
        + _FLAG_WAY
        + advice(" For intervals, give their ends: {censored}.", censored=("low", "high"))
    )
    refuse_rows(table, name, ~marks.isin((*SIDES, "none")).to_numpy(), "has unknown marks", way_out)
    return (marks == "left").to_numpy(), (marks == "right").to_numpy()
