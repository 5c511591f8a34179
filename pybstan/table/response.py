"""The response with its bounds, weights, censoring and rounding, checked against the family."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, advice, listing, spelled
from pybstan.families import FAMILIES
from pybstan.families.base import Family, Kind, Observations
from pybstan.table.columns import rows_named

Bound = float | str | None


@dataclass(frozen=True)
class Measurement:
    """How y was measured: `fit`'s arguments of these names."""

    bounds: tuple[Bound, Bound]
    weights: str | None
    censored: str | None
    resolution: float | str | None

    @property
    def bound_columns(self) -> list[str]:
        return [bound for bound in self.bounds if isinstance(bound, str)]


def _per_row(value: Bound, table: pd.DataFrame, default: float) -> Array:
    if isinstance(value, str):
        return np.asarray(table[value].to_numpy(float))
    return np.broadcast_to(default if value is None else value, len(table))


def _refuse(table: pd.DataFrame, name: object, bad: Array, problem: str, way_out: str) -> None:
    if bad.any():
        values = listing([repr(value) for value in table[name][bad].drop_duplicates().tolist()])
        where = f" in {rows_named(table.index, bad)}: {values}. "
        raise InputError(f'Column "{name}" ' + problem + where + way_out)


def row_bounds(spec: Measurement, table: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's lower and upper bound; an open side is infinite."""
    lower, upper = _per_row(spec.bounds[0], table, -np.inf), _per_row(spec.bounds[1], table, np.inf)
    for name in spec.bound_columns:
        way_out = advice(
            "Correct these rows: {bounds} must have lower < upper.", bounds=spec.bounds
        )
        _refuse(table, name, lower >= upper, "leaves no room between the bounds", way_out)
    return lower, upper


def observe(spec: Measurement, family: Family, table: pd.DataFrame, name: str) -> Observations:
    """The rows as the likelihood sees them."""
    y = table[name].to_numpy(float)
    lower, upper = row_bounds(spec, table)
    weight = _per_row(spec.weights, table, 1.0)
    _refuse(table, spec.weights, weight < 0, "is negative", "A weight is how often a row occurs.")
    step = _per_row(spec.resolution, table, 0.0)
    _refuse(table, spec.resolution, step < 0, "is negative", "Give y's step, or 0 for an exact y.")
    left, right = _censoring(spec, table)

    refuse, on_bound = partial(_refuse, table, name), (y == lower, y == upper)
    outside = advice("is outside {bounds}", bounds=spec.bounds)
    refuse((y < lower) | (y > upper), outside, _way_inside(spec, y))
    problem = "is censored at a bound, where one tail has no probability,"
    way_out = "Enter the detection limit as y, or widen the bounds."
    refuse((left | right) & (on_bound[0] | on_bound[1]), problem, way_out)
    low = np.where(left, -np.inf, np.where(right, y, y - step / 2))
    high = np.where(right, np.inf, np.where(left, y, y + step / 2))
    way_out = advice("Remove {resolution}, or subtract a constant from y.")
    refuse((step > 0) & (low == high), "is too large for its resolution to show", way_out)
    kind = np.where(low < high, Kind.INTERVAL, Kind.EXACT)
    refused = [on_bound[i] & (low == high) & (family.on_bounds[i] == "nothing") for i in (0, 1)]
    if np.any(refused):
        problem = f'is on a bound of {spelled(spec.bounds)}, where family "{family.name}" has no'
        way_out = _way_off_bound(family, [bool(side.any()) for side in on_bound])
        refuse(refused[0] | refused[1], f"{problem} probability,", way_out)
    for side, code in enumerate((Kind.AT_LOWER, Kind.AT_UPPER)):
        if family.on_bounds[side] == "mass":
            kind[on_bound[side] & (low == high)] = code
    return Observations(y, lower, upper, low, high, kind, weight)


def _censoring(spec: Measurement, table: pd.DataFrame) -> tuple[Array, Array]:
    if spec.censored is None:
        return np.zeros(len(table), bool), np.zeros(len(table), bool)
    marks = table[spec.censored]
    bad = ~marks.isin(("left", "right", "none")).to_numpy()
    way_out = (
        'Write "left" where the true value is at most y, "right" where it is above, or "none".'
    )
    _refuse(table, spec.censored, bad, "has unknown marks", way_out)
    return (marks == "left").to_numpy(), (marks == "right").to_numpy()


def _way_inside(spec: Measurement, y: Array) -> str:
    if spec.bounds == (0, 1) and len(y) and y.min() >= 0 and 1.001 < y.max() <= 100:
        percent = advice("If these are percentages, pass {bounds}.", bounds=(0, 100))
        return percent + " Otherwise give y's true limits."
    return advice("Correct these values, or pass y's true limits as {bounds:(lower, upper)}.")


def _way_off_bound(family: Family, hit: list[bool]) -> str:
    first: str = advice("If y can truly be that low, lower the floor or remove {bounds}.")
    if family.bounds == "range":
        fitting = (f for f in FAMILIES.values() if [on == "mass" for on in f.on_bounds] == hit)
        best, *others = (other.name for other in fitting)
        first = advice("If they are a true mass on the bound, use {family}", family=best)
        first += "".join(f' or "{other}"' for other in others) + "."
    return first + advice(
        " If y was rounded, give its step as {resolution}. If a sensor was at its limit, mark the "
        "rows with {censored} and widen the bounds."
    )
