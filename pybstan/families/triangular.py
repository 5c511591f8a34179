"""The triangular family. Its parameter is the mode's place in the range, from 0 to 1."""

from collections.abc import Mapping

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import Triangular
from pybstan.families import beta
from pybstan.families.base import Family, Observations, share
from pybstan.families.guesses import LARGE_EFFECT, Guess, Guesses, Residuals, link_unit
from pybstan.families.links import CDF_LINKS, Link


def features(rows: Observations, interval: bool) -> dict[str, Array]:
    width = rows.upper - rows.lower
    low, high = (np.clip((end - rows.lower) / width, 0, 1) for end in (rows.low, rows.high))
    ends = (
        {"low": low, "high": high}
        if interval
        else {"share": low, "rest": (rows.upper - rows.y) / width}
    )
    return ends | {"log_width": np.log(width)}


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    # The mean share is (1 + mode) / 3.
    link, y = links["mode"], beta.shares(rows)
    place = np.clip(3 * (y - residuals(y)) - 1, 0.1, 0.9)
    unit = link_unit(link, 0.5)
    start = link.forward(place) if link.name in CDF_LINKS else None
    return {"mode": Guess(link.at(0.5), LARGE_EFFECT * unit, 2 * unit, start)}


def distribution(mode: Array, lower: Array, upper: Array) -> Triangular:
    return Triangular(np.minimum(lower + mode * (upper - lower), upper), lower, upper)


TRIANGULAR = Family(
    name="triangular",
    program="triangular",
    parameters=(share("mode"),),
    location=share("mode"),
    distribution=distribution,
    bounds="range",
    on_bounds=("nothing", "nothing"),
    features=features,
    guess=guess,
    smooth=False,
    robust=True,
)
