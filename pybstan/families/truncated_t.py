"""The truncated Student-t family: the truncated normal with heavy tails."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pybstan.distributions import TruncatedT
from pybstan.families.base import Observations, positive
from pybstan.families.guesses import LARGE_EFFECT, Guesses, Residuals, positive_guess
from pybstan.families.links import Link
from pybstan.families.truncated_normal import MU, SIGMA, TRUNCATED_NORMAL


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    nu = positive_guess(9.0, links["nu"], 1.25, 5.0, "gamma(2, 0.1)")
    guesses = TRUNCATED_NORMAL.guess(rows, links, residuals)
    if (mu := guesses["mu"]).ceiling < np.inf:
        # Far beyond a bound, a t's tail mimics the fit with every effect reversed and enlarged.
        # The rows fix mu's level well, so one sd of y is room enough, and all but rules that out.
        guesses["mu"] = replace(mu, level_spread=mu.spread / LARGE_EFFECT)
    return guesses | {"nu": nu}


# A few codes would drag nu to about 0.6. Such a t is far more peaked than the other rows, and its
# 90% intervals then cover 75% of the time.
NU = replace(positive("nu"), floor_if_wild=2.0, needs_data=False)

TRUNCATED_T = replace(
    TRUNCATED_NORMAL,
    name="truncated_t",
    program="truncated_t",
    parameters=(MU, SIGMA, NU),
    distribution=TruncatedT,
    guess=guess,
    averaged=(),
    row_cost=10,
    robust=True,
    unbounded_mean=True,
)
