"""The response with its bounds, weights, censoring and rounding, checked against the family."""

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, listing
from pybstan.families import FAMILIES
from pybstan.families.base import Family, Kind, Observations
from pybstan.model.spec import Bound, Spec
from pybstan.model.table import rows_named


def _per_row(value: Bound, table: pd.DataFrame, default: float) -> Array:
    if isinstance(value, str):
        return np.asarray(table[value].to_numpy(float))
    return np.broadcast_to(default if value is None else value, len(table))


def _refuse(table: pd.DataFrame, name: object, bad: Array, problem: str, way_out: str) -> None:
    if bad.any():
        values = listing([repr(value) for value in table[name][bad].drop_duplicates().tolist()])
        raise InputError(
            f'Column "{name}" {problem} in {rows_named(table.index, bad)}: {values}. {way_out}'
        )


def row_bounds(spec: Spec, table: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's lower and upper bound; an open side is infinite."""
    lower, upper = _per_row(spec.bounds[0], table, -np.inf), _per_row(spec.bounds[1], table, np.inf)
    for name in spec.bound_columns:
        way_out = f"Correct these rows: bounds={spec.bounds} must have lower < upper."
        _refuse(table, name, lower >= upper, "leaves no room between the bounds", way_out)
    return lower, upper


def observe(spec: Spec, family: Family, table: pd.DataFrame, name: str) -> Observations:
    """The rows as the likelihood sees them."""
    y = table[name].to_numpy(float)
    lower, upper = row_bounds(spec, table)
    weight = _per_row(spec.weights, table, 1.0)
    _refuse(table, spec.weights, weight < 0, "is negative", "A weight is how often a row occurs.")
    step = _per_row(spec.resolution, table, 0.0)
    _refuse(table, spec.resolution, step < 0, "is negative", "Give y's step, or 0 for an exact y.")
    left, right = _censoring(spec, table)

    _refuse(
        table,
        name,
        (y < lower) | (y > upper),
        f"is outside bounds={_shown(spec)}",
        _way_inside(spec, y),
    )
    on_bound = (y == lower, y == upper)
    _refuse(
        table,
        name,
        (left | right) & (on_bound[0] | on_bound[1]),
        "is censored at a bound, where one tail has no probability,",
        "Enter the detection limit as y, or widen the bounds.",
    )
    low = np.where(left, -np.inf, np.where(right, y, y - step / 2))
    high = np.where(right, np.inf, np.where(left, y, y + step / 2))
    _refuse(
        table,
        name,
        (step > 0) & (low == high),
        "is too large for its resolution to show",
        "Remove resolution=, or subtract a constant from y.",
    )
    kind = np.where(low < high, Kind.INTERVAL, Kind.EXACT)
    refused = [on_bound[i] & (low == high) & (family.on_bounds[i] == "nothing") for i in (0, 1)]
    _refuse(
        table,
        name,
        refused[0] | refused[1],
        f'is on a bound of {_shown(spec)}, where family "{family.name}" has no probability,',
        _way_off_bound(family, [bool(side.any()) for side in on_bound]),
    )
    for side, code in enumerate((Kind.AT_LOWER, Kind.AT_UPPER)):
        if family.on_bounds[side] == "mass":
            kind[on_bound[side] & (low == high)] = code
    return Observations(y, lower, upper, low, high, kind, weight)


def _censoring(spec: Spec, table: pd.DataFrame) -> tuple[Array, Array]:
    if spec.censored is None:
        return np.zeros(len(table), bool), np.zeros(len(table), bool)
    marks = table[spec.censored]
    bad = ~marks.isin(("left", "right", "none")).to_numpy()
    way_out = (
        'Write "left" where the true value is at most y, "right" where it is above, or "none".'
    )
    _refuse(table, spec.censored, bad, "has unknown marks", way_out)
    return (marks == "left").to_numpy(), (marks == "right").to_numpy()


def _shown(spec: Spec) -> str:
    return f"({', '.join(repr(bound).removesuffix('.0') for bound in spec.bounds)})"


def _way_inside(spec: Spec, y: Array) -> str:
    if spec.bounds == (0, 1) and len(y) and y.min() >= 0 and 1.001 < y.max() <= 100:
        return "If these are percentages, pass bounds=(0, 100). Otherwise give y's true limits."
    return "Correct these values, or pass y's true limits as bounds=(lower, upper)."


def _way_off_bound(family: Family, hit: list[bool]) -> str:
    others = [
        f'"{other.name}"'
        for other in FAMILIES.values()
        if [on == "mass" for on in other.on_bounds] == hit
    ]
    first = f"If they are a true mass on the bound, use family={' or '.join(others)}."
    if family.bounds != "range":
        first = "If y can truly be that low, lower the floor or remove bounds=."
    return (
        f"{first} If y was rounded, give its step as resolution=. If a sensor was at its limit, "
        "mark the rows with censored= and widen the bounds."
    )
