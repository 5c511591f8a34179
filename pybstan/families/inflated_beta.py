"""The betas with a mass on the lower bound, the upper bound or both."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from pybstan.distributions import Distribution
from pybstan.distributions.inflated import OneInflatedBeta, ZeroInflatedBeta, ZeroOneInflatedBeta
from pybstan.families import beta
from pybstan.families.base import Family, Observations, share
from pybstan.families.guesses import Guesses, Residuals, share_guess
from pybstan.families.links import Link


def on_bounds(rows: Observations) -> tuple[float, float]:
    """How many rows sit on the lower and on the upper bound."""
    return rows.weight @ (rows.y == rows.lower), rows.weight @ (rows.y == rows.upper)


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    lower, upper = on_bounds(rows)
    guesses = beta.guess(rows, links, residuals)
    guesses["theta"] = share_guess(lower + upper, rows.weight.sum(), links["theta"], "beta(1, 1)")
    if "p" in links:
        p = share_guess(upper, lower + upper, links["p"], "beta(1, 1)")
        # Only the rows on a bound tell anything about p.
        guesses["p"] = replace(p, noise=p.noise * (rows.weight.sum() / (lower + upper + 1)) ** 0.5)
    return guesses


def _inflated(name: str, dist: Callable[..., Distribution], lower: bool, upper: bool) -> Family:
    masses = (share("theta"), share("p")) if lower and upper else (share("theta"),)
    return replace(
        beta.BETA,
        name=name,
        program="inflated_beta",
        parameters=(beta.MU, beta.PHI, *masses),
        distribution=dist,
        on_bounds=("mass" if lower else "nothing", "mass" if upper else "nothing"),
        features=partial(beta.features, masses=(lower, upper)),
        guess=guess,
    )


ZERO_INFLATED_BETA = _inflated("zero_inflated_beta", ZeroInflatedBeta, True, False)
ONE_INFLATED_BETA = _inflated("one_inflated_beta", OneInflatedBeta, False, True)
ZERO_ONE_INFLATED_BETA = _inflated("zero_one_inflated_beta", ZeroOneInflatedBeta, True, True)
INFLATED_BETAS = (ZERO_INFLATED_BETA, ONE_INFLATED_BETA, ZERO_ONE_INFLATED_BETA)
