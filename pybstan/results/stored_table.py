"""The fitted rows, to and from a fit's `observed_data` and `constant_data`."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pandas.api.types import infer_dtype

from pybstan.arrays import Array
from pybstan.model.model import Model
from pybstan.model.posterior import storable
from pybstan.model.priors.in_force import PriorInForce
from pybstan.results.record import Record, Run
from pybstan.table.columns import as_factor


def store_table(
    model: Model, priors: list[PriorInForce], run: Run
) -> tuple[Record, xr.Dataset, xr.Dataset]:
    """The record, `observed_data` and `constant_data` of a model."""
    table = model.table
    stored: dict[str, Array] = {}

    def add(name: str, values: Any) -> str:
        stored[variable := storable(name, stored)] = np.asarray(values)
        return variable

    names = dict.fromkeys([model.response, *table.columns])
    variables = {name: add(name, table[name]) for name in names}
    index = []
    for i, name in enumerate(table.index.names):
        values, dtype = _plain(table.index.get_level_values(i))
        index.append(
            (name if isinstance(name, str | int | None) else str(name), add("index", values), dtype)
        )
    discount = None if model.discount is None else add("discount", model.discount)
    constant = xr.Dataset({k: ("row", v) for k, v in stored.items()})
    response = variables[model.response]
    record = Record(model.spec, tuple(priors), run, variables, tuple(index), discount)
    return record, constant[[response]], constant.drop_vars(response)


def row_labels(index: pd.Index) -> pd.Index:
    """A table's index as the coordinate `row`, which must be unique and fit for netCDF.

    Several levels become text, "IBM, 1950". So does a repeated index: "7", "7 (2)", "7 (3)".
    """
    if isinstance(index, pd.RangeIndex):
        return index.rename("row")
    levels = [pd.Index(_plain(index.get_level_values(i))[0]) for i in range(index.nlevels)]
    if len(levels) == 1 and levels[0].is_unique and not levels[0].hasnans:
        plain = levels[0].dtype.kind in "biufmM"
        return (levels[0] if plain else levels[0].astype(object)).rename("row")
    first, *rest = (pd.Series(level.astype(str).fillna("nan")) for level in levels)
    text = first.str.cat(rest, sep=", ") if rest else first
    while (turn := text.groupby(text, sort=False).cumcount()).any():
        text = text.mask(turn > 0, text + " (" + (turn + 1).astype(str) + ")")
    return pd.Index(text, object, name="row")


def _plain(level: pd.Index) -> tuple[Array, str | None]:
    """An index level as numbers, naive times or text, and the dtype that restores its times."""
    if isinstance(level, pd.DatetimeIndex) and level.tz is not None:
        try:
            dtype = pd.api.types.pandas_dtype(str(level.dtype))
        except TypeError:  # The zone has no name that can be read back.
            dtype = level.tz_convert("UTC").dtype
        return level.tz_convert(None).to_numpy(), str(dtype)
    if level.dtype.kind in "mM":
        return np.asarray(level), str(level.dtype)
    values = np.asarray(level)
    if values.dtype == object and infer_dtype(values, skipna=False) == "integer":
        values = np.array(values.tolist())
    if values.dtype.kind in "biuf":
        return values, None
    return np.array([str(value) for value in values], object), None


def restore_model(record: Record, observed: xr.Dataset, constant: xr.Dataset) -> Model:
    stored = {**constant.variables, **observed.variables}
    levels = []
    for name, variable, dtype in record.index:
        level = pd.Index(stored[variable].values, name=name)
        if dtype is not None:
            level = (level.tz_localize("UTC") if "," in dtype else level).astype(dtype)
        levels.append(level)
    columns = {}
    for name, kind in record.spec.types.items():
        values = stored[record.variables[name]].values
        columns[name] = as_factor(pd.Series(values)) if kind == "label" else values
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    discount = None if record.discount is None else stored[record.discount].values
    return Model(record.spec, pd.DataFrame(columns, index=index), discount)
