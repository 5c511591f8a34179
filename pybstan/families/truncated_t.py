"""The truncated Student-t family: the truncated normal with heavy tails."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pybstan.arrays import weighted_quantile, weighted_sd
from pybstan.distributions import TruncatedT
from pybstan.families.base import Guesses, Observations, Residuals, positive, positive_guess
from pybstan.families.links import Link
from pybstan.families.truncated_normal import MU, SIGMA, TRUNCATED_NORMAL, guess_location


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    y = rows.typical
    low, high = weighted_quantile(y, rows.weight, [0.02, 0.98])
    y = np.clip(y, low, high) if low < high else y
    mu, left = guess_location(rows, y, links["mu"], residuals)
    robust = 1.4 * float(weighted_quantile(np.abs(left), rows.weight, 0.5))
    sigma = max(robust, 0.05 * weighted_sd(left, rows.weight), 1e-12 * weighted_sd(y, rows.weight))
    if links["mu"].name == "identity":
        # Far outside the bounds, a t's tail looks the same whatever mu is. Few rows cannot
        # rule that out, so these priors are narrower than the normal's.
        mu = replace(mu, spread=3 * mu.unit, in_total=True)
    return {
        "mu": mu,
        "sigma": positive_guess(sigma, links["sigma"], 0.6, 1.0),
        "nu": replace(positive_guess(9.0, links["nu"], 1.0, 5.0), prior="gamma(2, 0.1)"),
    }


TRUNCATED_T = replace(
    TRUNCATED_NORMAL,
    name="truncated_t",
    program="truncated_t",
    parameters=(MU, SIGMA, positive("nu")),
    law=TruncatedT,
    guess=guess,
    averaged=(),
    variance_column=None,
    unbounded_mean=True,
)
