"""The values at which a picture holds the columns that it does not vary."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pybstan.errors import InputError, listing, unknown
from pybstan.formula.cells import CELLS
from pybstan.model.model import Model
from pybstan.table.columns import label_of

At = Mapping[str, Any] | None


def usual_value(model: Model, name: str) -> Any:
    """A number's or a date's median, as a value that occurs; a factor's commonest level."""
    weights = pd.Series(model.observations.weight).groupby(model.table[name].to_numpy()).sum()
    if model.spec.types[name] in ("label", "flag"):
        return weights.idxmax()
    return weights.index[np.searchsorted(weights.cumsum(), weights.sum() / 2)]


def held_values(model: Model, at: At, varied: str | None = None) -> tuple[dict[str, Any], bool]:
    """A value for each column but `varied`, and whether those name particular groups."""
    at = {} if at is None else at
    if not isinstance(at, Mapping) or any(np.ndim(value) for value in at.values()):
        raise InputError('at= must map columns to single values, as in {"shift": "night"}.')
    for name in at:
        if name not in model.needed() or name == varied:
            raise unknown("column to hold fixed:", name, (n for n in model.needed() if n != varied))
    only_groups = set(model.groupings) - set(model.predictors(grouping=False))
    named = any(name in at or name == varied for name in only_groups)
    names = [n for n in model.needed() if n != varied and (named or n not in only_groups)]
    held = {name: usual_value(model, name) for name in names}
    if any(key.startswith(CELLS) for key in model.spec.learned):
        held |= _usual_cell(model, [name for name in names if model.fixed_levels(name)], at)
    return held | dict(at), named


def _usual_cell(model: Model, factors: list[str], at: Mapping[str, Any]) -> dict[str, Any]:
    """The commonest combination of levels that agrees with `at`, since others may have no row."""
    table = model.table[model.observations.weight > 0]
    for name in at.keys() & set(factors):
        table = table[table[name].map(label_of) == label_of(at[name])]
    if table.empty or not factors:
        return {}
    return dict(zip(factors, table[factors].value_counts().idxmax(), strict=True))


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}" if abs(value) < 1e4 else f"{value:.12g}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def held_text(held: Mapping[str, Any], most: int = 6) -> str:
    return listing([f"{name} = {value_text(value)}" for name, value in held.items()], most)
