"""The step of a column of times, and how many steps lie between two of them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from pybstan.arrays import Array

_MICROSECONDS = {
    "day": 86_400 * 10**6,
    "hour": 3600 * 10**6,
    "minute": 60 * 10**6,
    "second": 10**6,
    "microsecond": 1,
}
SLACK, MONTH_SLACK = 0.1, 0.15
"""By how much a date may miss its step: enough for summer time, or for months' unequal lengths."""


@dataclass(frozen=True)
class Step:
    """`size` units of a column of numbers, or that many months or microseconds."""

    unit: Literal["unit", "month", "microsecond"]
    size: int

    def __str__(self) -> str:
        unit, size = str(self.unit), self.size
        if unit == "unit":
            return f"{size:,}"
        lengths = {"year": 12, "month": 1} if unit == "month" else _MICROSECONDS
        unit = next(name for name, length in lengths.items() if size % length == 0)
        return f"{size // lengths[unit]:,} {unit}{'s' * (size > lengths[unit])}"

    def between(self, earlier: Array, later: Array) -> tuple[Array, Array]:
        """The nearest whole number of steps, and whether the distance is that."""
        if self.unit == "month":
            distance, slack = _months(later) - _months(earlier), MONTH_SLACK / self.size
        else:
            distance, slack = (later - earlier).astype(float), SLACK * (self.unit != "unit")
        steps = np.round(distance / self.size)
        whole = (np.abs(distance / self.size - steps) <= slack) & (np.abs(steps) < 2**60)
        return np.where(whole, steps, 0).astype(np.int64), whole

    def after(self, time: Any, count: int) -> Array:
        """The next `count` times."""
        steps = self.size * np.arange(1, count + 1)
        if self.unit == "month":
            return pd.DatetimeIndex([time + pd.DateOffset(months=int(k)) for k in steps]).to_numpy()
        return np.asarray(time + (steps if self.unit == "unit" else pd.to_timedelta(steps, "us")))


def _months(dates: Array) -> Array:
    index = pd.DatetimeIndex(dates)
    return np.asarray(12 * index.year + index.month + (index.day - 1) / index.days_in_month)


def step_of(earlier: Array, later: Array) -> Step:
    """The longest step that divides every distance. No two times are equal."""
    distance = (later - earlier).astype(np.int64)
    exact = Step("microsecond" if later.dtype.kind == "M" else "unit", int(np.gcd.reduce(distance)))
    if exact.unit == "unit" or exact.size == distance.min():
        return exact
    for unit in (Step("month", 1), *(Step("microsecond", x) for x in _MICROSECONDS.values())):
        steps, whole = unit.between(earlier, later)
        if whole.all() and steps.min() > 0:
            return Step(unit.unit, unit.size * int(np.gcd.reduce(steps)))
    return exact
