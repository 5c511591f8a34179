"""The beta-rectangular family: a beta, with a uniform that takes the outliers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import BetaRectangular
from pybstan.families import beta
from pybstan.families.base import Observations, share
from pybstan.families.guesses import Guesses, Residuals, share_guess
from pybstan.families.links import Link


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    # beta(1, 4) says that outliers are the minority, which keeps mu and phi identified.
    theta = share_guess(0.5, 9, links["theta"], "beta(1, 4)")
    theta = replace(theta, spread=theta.spread / 2)
    return beta.guess(rows, links, residuals) | {"theta": theta}


def partition(rank: Array, cuts: Array) -> Array:
    return (np.minimum(rank, 1 - rank) < cuts[0] / 4).astype(int)


BETA_RECTANGULAR = replace(
    beta.BETA,
    name="beta_rectangular",
    program="beta_rectangular",
    parameters=(beta.MU, beta.PHI, share("theta")),
    distribution=BetaRectangular,
    guess=guess,
    averaged=(),
    robust=True,
    components=("beta", "outlier"),
    partition=partition,
)
