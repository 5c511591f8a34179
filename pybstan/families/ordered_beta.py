"""The ordered beta family (Kubinec 2023): one predictor for both bounds and the inside."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import logit

from pybstan.distributions import OrderedBeta
from pybstan.families import beta
from pybstan.families.base import REAL, Observations, Parameter
from pybstan.families.guesses import Guess, Guesses, Residuals
from pybstan.families.inflated_beta import ZERO_ONE_INFLATED_BETA, on_bounds
from pybstan.families.links import Link


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    guesses = beta.guess(rows, links, residuals)
    # Each row between the bounds has a factor that vanishes as the cut points meet.
    inside = rows.weight.sum() - sum(on_bounds(rows))
    for name, count, sign in zip(("cut_lower", "cut_upper"), on_bounds(rows), (1, -1), strict=True):
        mass = (count + 0.5) / (rows.weight.sum() + 2)
        cut = guesses["mu"].centre + sign * logit(mass)
        noise = 1 / np.sqrt(mass * (1 - mass))
        guesses[name] = Guess(cut, guesses["mu"].spread, noise, apart=inside >= 10)
    return guesses


MU = replace(beta.MU, links=("logit",))
ORDERED_BETA = replace(
    ZERO_ONE_INFLATED_BETA,
    name="ordered_beta",
    program="ordered_beta",
    parameters=(
        MU,
        beta.PHI,
        Parameter("cut_lower", REAL, ("identity",), "none"),
        Parameter("cut_upper", REAL, ("identity",), "none", exceeds="cut_lower"),
    ),
    location=MU,
    distribution=OrderedBeta,
    guess=guess,
    noise=None,
)
