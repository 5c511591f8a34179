"""The uniform family, whose two ends are unknown."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import Uniform
from pybstan.families.base import REAL, Family, Observations, Parameter
from pybstan.families.guesses import Guess, Guesses, Residuals
from pybstan.families.links import Link


def features(rows: Observations, interval: bool) -> dict[str, Array]:
    low, high = (end - rows.lower if interval else 0 * end for end in (rows.low, rows.high))
    return {"low": low, "high": high, "width": rows.upper - rows.lower}


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    width, count = np.ptp(rows.y[rows.weight > 0]), rows.weight.sum()
    # Each gap is about width / n.
    end = Guess(np.log(width / count), 2.0, noise=np.sqrt(count))
    return {"lower": end, "upper": end}


LOWER = Parameter("lower", REAL, ("identity",), "none", edge=-1)
UPPER = Parameter("upper", REAL, ("identity",), "none", edge=1, exceeds="lower")
UNIFORM = Family(
    name="uniform",
    program="uniform",
    parameters=(LOWER, UPPER),
    location=LOWER,
    distribution=Uniform,
    bounds="none",
    on_bounds=("density", "density"),
    features=features,
    guess=guess,
)
