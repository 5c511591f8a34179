"""One row per family: how to fit it, and how to simulate it with NumPy and SciPy alone."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit


@dataclass(frozen=True)
class Case:
    """`draw(eta, rng)` simulates y given the first parameter's predictor, intercept + slope * x."""

    family: str
    draw: Callable
    intercept: float
    slope: float
    truth: dict
    options: dict = field(default_factory=dict)
    formula: str = "y ~ x"

    def simulate(self, rows, seed, group_sd=0.0, groups=8):
        rng = np.random.default_rng(seed)
        x, g = rng.normal(size=rows), np.arange(rows) % groups
        eta = self.intercept + self.slope * x + group_sd * rng.normal(size=groups)[g]
        return pd.DataFrame({"y": self.draw(eta, rng), "x": x, "g": [f"g{i}" for i in g]})

    @property
    def arguments(self):
        return {"family": self.family, **self.options}


def beta(eta, rng, phi=20.0):
    return 10 + 40 * rng.beta(expit(eta) * phi, expit(-eta) * phi)


def mixed(*others):
    """A beta, replaced with the given probabilities by a constant or, for None, a uniform."""

    def draw(eta, rng):
        y, u, edge = beta(eta, rng), rng.random(len(eta)), 0.0
        for value, probability in others:
            other = rng.uniform(10, 50, len(eta)) if value is None else value
            y, edge = np.where((u >= edge) & (u < edge + probability), other, y), edge + probability
        return y

    return draw


def ordered(eta, rng):
    latent = eta + rng.logistic(size=len(eta))
    return np.where(latent < -2.5, 10, np.where(latent > 2, 50, beta(eta, rng)))


def two_betas(eta, rng):
    return np.where(rng.random(len(eta)) < 0.4, beta(eta, rng, 40), beta(eta + 2.5, rng, 60))


def truncated(law):
    def draw(eta, rng):
        return eta + 2 * law.ppf(rng.uniform(law.cdf((0 - eta) / 2), law.cdf((10 - eta) / 2)))

    return draw


def _case(family, draw, intercept, slope, truth, first="mu", **options):
    coefficients = {f"{first}_coef[Intercept]": intercept, f"{first}_coef[x]": slope}
    return Case(family, draw, intercept, slope, coefficients | truth, options)


RANGE = {"bounds": (10, 50)}
CASES = {
    case.family: case
    for case in (
        _case("beta", beta, -0.4, 0.5, {"phi": 20}, **RANGE),
        _case(
            "beta_rectangular", mixed((None, 0.15)), -0.4, 0.5, {"phi": 20, "theta": 0.15}, **RANGE
        ),
        _case(
            "zero_inflated_beta", mixed((10, 0.2)), -0.4, 0.5, {"phi": 20, "theta": 0.2}, **RANGE
        ),
        _case("one_inflated_beta", mixed((50, 0.2)), -0.4, 0.5, {"phi": 20, "theta": 0.2}, **RANGE),
        _case(
            "zero_one_inflated_beta",
            mixed((10, 0.1), (50, 0.15)),
            *(-0.4, 0.5, {"phi": 20, "theta": 0.25, "p": 0.6}),
            **RANGE,
        ),
        _case(
            "ordered_beta",
            ordered,
            -0.4,
            0.5,
            {"phi": 20, "cut_lower": -2.5, "cut_upper": 2},
            **RANGE,
        ),
        _case(
            "beta_mixture",
            two_betas,
            *(-1.5, 0.3, {"mu2_coef[Intercept]": 1.0, "phi1": 40, "phi2": 60, "weight1": 0.4}),
            first="mu1",
            **RANGE,
        ),
        _case("truncated_normal", truncated(stats.norm), 3, 1.2, {"sigma": 2}, bounds=(0, 10)),
        _case("truncated_t", truncated(stats.t(5)), 3, 1.2, {"sigma": 2, "nu": 5}, bounds=(0, 10)),
        _case(
            "ln3",
            lambda eta, rng: 5 + rng.lognormal(eta, 0.5),
            *(1.5, 0.4, {"sigma": 0.5, "threshold": 5}),
        ),
        _case(
            "triangular",
            lambda eta, rng: rng.triangular(10, 10 + 40 * expit(eta), 50),
            *(-0.4, 0.8, {}),
            first="mode",
            **RANGE,
        ),
        Case(
            "uniform",
            lambda eta, rng: rng.uniform(3, 8, len(eta)),
            *(0, 0, {"lower": 3, "upper": 8}),
            formula="y ~ 1",
        ),
    )
}
