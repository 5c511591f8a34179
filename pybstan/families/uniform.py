"""The uniform family, whose two ends are unknown."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import Uniform
from pybstan.families.base import (
    REAL,
    Family,
    Guess,
    Guesses,
    Kind,
    Observations,
    Parameter,
    Residuals,
)
from pybstan.families.links import Link


def features(rows: Observations) -> Array:
    interval = rows.kind == Kind.INTERVAL
    ends = [np.where(interval, end - rows.lower, 0) for end in (rows.low, rows.high)]
    return np.column_stack([rows.upper - rows.lower, *ends])


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    width, count = np.ptp(rows.y[rows.weight > 0]), rows.weight.sum()
    # Each gap is about width / n.
    end = Guess(np.log(width / count), 2.0, noise=np.sqrt(count))
    return {"lower": end, "upper": end}


UNIFORM = Family(
    name="uniform",
    program="uniform",
    parameters=(
        Parameter("lower", REAL, ("identity",), "none", edge=-1),
        Parameter("upper", REAL, ("identity",), "none", edge=1, exceeds="lower"),
    ),
    law=Uniform,
    bounds="none",
    on_bounds=("density", "density"),
    features=features,
    guess=guess,
)
