"""The response with its bounds, weights, censoring and rounding, checked against the family."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import advice, spelled
from pybstan.families import FAMILIES
from pybstan.families.base import Family, Kind, Observations
from pybstan.table.censoring import Censored, censoring_ends, end_names
from pybstan.table.columns import refuse_rows

Bound = float | str | None
LARGE_COUNT = 50


@dataclass(frozen=True)
class Measurement:
    """How y was measured: `fit`'s arguments of these names."""

    bounds: tuple[Bound, Bound]
    weights: str | None
    censored: Censored
    resolution: float | str | None

    @property
    def bound_columns(self) -> list[str]:
        return [bound for bound in self.bounds if isinstance(bound, str)]


def _per_row(value: Bound, table: pd.DataFrame, default: float) -> Array:
    if isinstance(value, str):
        return np.asarray(table[value].to_numpy(float))
    return np.broadcast_to(default if value is None else value, len(table))


def row_bounds(spec: Measurement, table: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's lower and upper bound; an open side is infinite."""
    lower, upper = _per_row(spec.bounds[0], table, -np.inf), _per_row(spec.bounds[1], table, np.inf)
    for name in spec.bound_columns:
        way_out = advice(
            "Correct these rows: {bounds} must have lower < upper.", bounds=spec.bounds
        )
        refuse_rows(table, name, lower >= upper, "leaves no room between the bounds", way_out)
    return lower, upper


def _steps(spec: Measurement, table: pd.DataFrame) -> Array:
    step = _per_row(spec.resolution, table, 0.0)
    refuse_rows(
        table, spec.resolution, step < 0, "is negative", "Give y's step, or 0 for an exact y."
    )
    return step


def recorded_ends(spec: Measurement, table: pd.DataFrame, name: str) -> tuple[Array, Array]:
    """A censored or rounded y lies in (low, high]. An exact one is both."""
    y, half = table[name].to_numpy(float), _steps(spec, table) / 2
    low, high = censoring_ends(spec.censored, table, name)
    return np.where(low < high, low, y - half), np.where(low < high, high, y + half)


def observe(spec: Measurement, family: Family, table: pd.DataFrame, name: str) -> Observations:
    """The rows as the likelihood sees them."""
    y = table[name].to_numpy(float)
    lower, upper = row_bounds(spec, table)
    weight = _per_row(spec.weights, table, 1.0)
    refuse_rows(
        table, spec.weights, weight < 0, "is negative", "A weight is how often a row occurs."
    )
    step, (low, high) = _steps(spec, table), censoring_ends(spec.censored, table, name)
    censored = low < high

    refuse, on_bound = partial(refuse_rows, table, name), (y == lower, y == upper)
    outside = advice("is outside {bounds}", bounds=spec.bounds)
    refuse((y < lower) | (y > upper), outside, _way_inside(spec, y))
    if isinstance(spec.censored, tuple):
        for end, column in zip((low, high), end_names(name), strict=True):
            beyond = np.isfinite(end) & ((end < lower) | (end > upper))
            way_out = "Correct these values, or leave an open end empty."
            refuse_rows(table, column, beyond, outside, way_out)
    problem = "is censored at a bound, where one tail has no probability,"
    way_out = "Enter the detection limit as y, or widen the bounds."
    refuse(censored & (on_bound[0] | on_bound[1]), problem, way_out)
    low, high = recorded_ends(spec, table, name)
    way_out = advice("Remove {resolution}, or subtract a constant from y.")
    refuse((step > 0) & (low == high), "is too large for its resolution to show", way_out)
    kind = np.where(low < high, Kind.INTERVAL, Kind.EXACT)
    refused = [on_bound[i] & (low == high) & (family.on_bounds[i] == "nothing") for i in (0, 1)]
    if np.any(refused):
        problem = f'is on a bound of {spelled(spec.bounds)}, where family "{family.name}" has no'
        way_out = _way_off_bound(spec, family, [bool(side.any()) for side in on_bound])
        refuse(refused[0] | refused[1], f"{problem} probability,", way_out)
    for side, code in enumerate((Kind.AT_LOWER, Kind.AT_UPPER)):
        if family.on_bounds[side] == "mass":
            kind[on_bound[side] & (low == high)] = code
    return Observations(y, lower, upper, low, high, kind, weight)


def _way_inside(spec: Measurement, y: Array) -> str:
    if spec.bounds == (0, 1) and len(y) and y.min() >= 0 and 1.001 < y.max() <= 100:
        percent = advice("If these are percentages, pass {bounds}.", bounds=(0, 100))
        return percent + " Otherwise give y's true limits."
    return advice("Correct these values, or pass y's true limits as {bounds:(lower, upper)}.")


def _way_off_bound(spec: Measurement, family: Family, hit: list[bool]) -> str:
    first: str = advice("If y can truly be that low, lower the floor or remove {bounds}.")
    if family.bounds == "range":
        fitting = (f for f in FAMILIES.values() if [on == "mass" for on in f.on_bounds] == hit)
        best, *others = (other.name for other in fitting)
        first = advice("If they are a true mass on the bound, use {family}", family=best)
        first += "".join(f' or "{other}"' for other in others) + "."
    return first + if_on_a_limit(spec, " and widen the bounds")


def if_on_a_limit(spec: Measurement, also: str = "") -> str:
    """The ways to say that some values are not exact, as far as the model does not yet."""
    rounded = ""
    if spec.resolution is None:
        rounded = advice(" If y was rounded, give its step as {resolution}.")
    how = advice("with {censored}") if spec.censored is None else "as censored too"
    return rounded + " If a sensor was at its limit, mark these rows " + how + f"{also}."


def weight_notes(name: str | None, weight: Array, unstored: int = 0) -> list[str]:
    """Weights that look like a survey's: fractions that do not average 1, or large counts.

    They may be a sample, which stands for so many `unstored` rows too.
    """
    weight = weight[weight > 0]
    counts = not (weight % 1).any()
    if name is None or not len(weight) or weight.mean() < (LARGE_COUNT if counts else 1.5):
        return []
    rows, mean = len(weight) + unstored, weight.mean()
    return [
        f'The weights in "{name}" count repeats, so the fit takes its {rows:,} rows for '
        f"{rows * mean:,.0f} observations, and its intervals are {np.sqrt(mean):.3g} "
        "times narrower than that many rows would give. If these are survey weights, multiply "
        f"them by {weight.sum() / (weight @ weight):.3g}, so that they sum to Kish's effective "
        "sample size."
    ]
