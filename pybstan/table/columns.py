"""The user's columns, checked and brought to four types: number, flag, date and label."""

import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pybstan import spellings
from pybstan.arrays import Array
from pybstan.errors import InputError, advice, listing, unknown
from pybstan.limits import MAX_CELLS
from pybstan.table.text import reads_as

ColumnType = Literal["number", "flag", "date", "label", "end"]
"""An "end" is a number that may be open: that of an interval-censored row."""

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date", "period"}


def rows_named(index: pd.Index, mask: Array) -> str:
    """Words for some rows, such as "3 of 240 rows (index 7, 52, 118)"."""
    name = index.name if isinstance(index.name, str) else "index"
    return f"{int(mask.sum()):,} of {len(index):,} rows ({name} {listing(index[mask])})"


def refuse_rows(table: pd.DataFrame, name: object, bad: Array, problem: str, way_out: str) -> None:
    """An error with the column, the bad rows and their values, if there are any."""
    if bad.any():
        values = listing([repr(value) for value in table[name][bad].drop_duplicates().tolist()])
        where = f" in {rows_named(table.index, bad)}: {values}. "
        raise InputError(f'Column "{name}" ' + problem + where + way_out)


def as_frame(data: Any, argument: str = "data") -> pd.DataFrame:
    """A pandas DataFrame, from any library's table or a mapping of columns or of single values."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame().T.infer_objects()
    if is_dask(data):
        if (cells := len(data) * len(data.columns)) > MAX_CELLS:
            raise InputError(
                f"{argument} has {cells:,} cells, and at most {MAX_CELLS:,} are read at once. Keep "
                + advice("only the rows and columns in use or, for a fit, pass {method:ep}.")
            )
        return data.compute()
    if isinstance(table := nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame):
        return _to_pandas(table.lazy().collect())
    if hasattr(data, "to_pandas"):
        return as_frame(data.to_pandas(), argument)
    if not isinstance(data, Mapping | list):
        raise InputError(
            f"{argument} must be a DataFrame of pandas or polars, an Arrow table or a dict of "
            f"columns, not {type(data).__name__}."
            + " Read the file first, as with pandas.read_csv."
            * isinstance(data, str | PurePath)
        )
    single = isinstance(data, Mapping) and all(np.ndim(value) == 0 for value in data.values())
    try:
        return pd.DataFrame([data] if single else data)
    except ValueError as error:
        raise InputError(f"{argument} is not a table: {error}.") from None


def is_dask(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def _to_pandas(table: nw.DataFrame[Any]) -> pd.DataFrame:
    """Long IDs with gaps keep their digits, and dates are datetimes."""
    frame = table.to_arrow().to_pandas(integer_object_nulls=True, date_as_object=False)
    for name, kind in table.schema.items():
        # Only an Enum of polars has an order. Its Categorical lists levels as they turn up.
        if table.implementation.is_polars() and kind == nw.Categorical:
            frame[name] = frame[name].cat.reorder_categories(sorted(frame[name].cat.categories))
    return frame


def column_of(data: pd.DataFrame, name: str) -> pd.Series:
    places = [i for i, label in enumerate(data.columns) if str(label) == name]
    if not places:
        error = unknown("column", name, data.columns, spellings.COLUMNS)
        error.column = name
        raise error
    if len(places) > 1:
        raise InputError(f'The table has {len(places)} columns named "{name}". Rename all but one.')
    return data.iloc[:, places[0]].rename(name)


def type_of(column: pd.Series) -> ColumnType:
    """The type of a predictor. Numbers or dates that are stored as text are an error."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "label"
    found = infer_dtype(column, skipna=True)
    if found in _NUMBERS or found.startswith("timedelta"):
        return "number"
    if found in _DATES:
        return "date"
    if found == "boolean":
        return "flag"
    texts = column.dropna().astype(str)
    distinct = [str(text) for text in texts.unique()[:2000]]
    way_out = f"If they are labels, write C({column.name}) in the formula."
    if 2 * sum(reads_as(text) == "date" for text in distinct) > len(distinct):
        raise InputError(
            f'Column "{column.name}" holds dates as text ({listing(distinct, 3)}). Convert it '
            f"with pandas.to_datetime. {way_out}"
        )
    numbers = [text for text in distinct if reads_as(text) == "number"]
    digits = [text for text in numbers if text.isdigit()]
    padded = any(len(text) > 1 and text[0] == "0" for text in digits)
    codes = padded or (found == "string" and len(digits) == len(distinct) <= 12)
    if 2 * len(numbers) > len(distinct) and not codes:
        _refuse_text(column, way_out)
    return "label"


def _refuse_text(column: pd.Series, way_out: str = "") -> None:
    bad = (pd.to_numeric(column.astype(object), errors="coerce").isna() & column.notna()).to_numpy()
    if not bad.any():
        raise InputError(
            f'Column "{column.name}" holds numbers as text or as categories '
            f"({listing([repr(v) for v in column.dropna()[:3]])}). Convert it with "
            f"pandas.to_numeric. {way_out}".strip()
        )
    raise InputError(
        f'Column "{column.name}" should hold numbers, but has text in '
        f"{rows_named(column.index, bad)}: {listing([repr(v) for v in column[bad].unique()])}. "
        + advice("Correct these cells, or empty them and use {missing:drop}.")
        + f" {way_out}".rstrip()
    )


def convert(column: pd.Series, kind: ColumnType) -> Any:
    """A column's values as float, bool, UTC datetime or Categorical. None may be missing."""
    if kind == "label":
        return as_factor(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    found = infer_dtype(column, skipna=True)
    if kind == "date":
        if found == "period":
            column = pd.Series(pd.PeriodIndex(column).to_timestamp())
        try:
            if found in _NUMBERS - {"empty"}:
                raise ValueError("found numbers")
            dates = pd.to_datetime(column, utc=True, format="ISO8601")
        except ValueError, TypeError:
            raise InputError(
                f'Column "{column.name}" must hold dates, as in the fitted rows. Write them as '
                "2024-12-31, or convert them with pandas.to_datetime."
            ) from None
        return dates.dt.tz_localize(None).dt.as_unit("us").to_numpy()
    if found.startswith("timedelta"):
        return (pd.to_timedelta(column) / pd.Timedelta(days=1)).to_numpy()
    if kind == "flag" and found not in (*_NUMBERS, "boolean"):
        raise InputError(
            f'Column "{column.name}" must be True or False, but holds '
            f"{listing([repr(value) for value in column.unique()], 3)}. Convert it first."
        )
    if found not in (*_NUMBERS, "boolean"):
        _refuse_text(column)
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if kind == "flag" and (bad := ~np.isin(values, (0, 1))).any():
        raise InputError(
            f'Column "{column.name}" must be True or False, or 1 or 0, but is not in '
            f"{rows_named(column.index, bad)}: {listing(list(np.unique(values[bad])))}."
        )
    return values.astype(bool) if kind == "flag" else values


def checked_table(
    data: pd.DataFrame, types: Mapping[str, ColumnType], drop: bool, way_out: str
) -> pd.DataFrame:
    """The named columns in their types. A missing or infinite value is dropped or refused."""
    columns = {name: column_of(data, name) for name in types}
    keep = np.ones(len(data), bool)
    for name, column in columns.items():
        if types[name] == "end":
            continue
        bad = column.isna().to_numpy()
        if column.dtype.kind in "fO" and not isinstance(column.dtype, pd.StringDtype):
            bad = bad | column.isin([np.inf, -np.inf]).to_numpy()
        if bad.any() and not drop:
            raise InputError(
                f'Column "{name}" is missing or infinite in {rows_named(data.index, bad)}. '
                + way_out
            )
        keep &= ~bad
    rows = slice(None) if keep.all() else keep
    values = {name: convert(column.iloc[rows], types[name]) for name, column in columns.items()}
    return pd.DataFrame(values, index=data.index[rows])


def days(column: pd.Series) -> Array:
    """Dates as days since 1970-01-01."""
    return np.asarray((column.to_numpy() - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))


def label_of(value: Any) -> str:
    """A level's text. 7 and 7.0 are one level, so IDs match after a round trip through floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def as_factor(column: pd.Series) -> pd.Categorical:
    """Text labels, in a Categorical's own order or else sorted, without the unused levels."""
    try:
        codes, levels = pd.factorize(column, sort=True)
    except TypeError:
        codes, levels = pd.factorize(column.astype(str), sort=True)
    merged, labels = pd.factorize(np.array([label_of(level) for level in levels], object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(labels, dtype=object))
