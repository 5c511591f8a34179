"""Each draw's law of y for the cases, written from the families' definitions with SciPy alone."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

NEW = pd.DataFrame({"x": [-1.5, 0.2, 2.0]}, index=["c", "a", "a"])
ENDS = ["effect", "lower", "upper"]


def thin(idata, step=40):
    return idata.isel(draw=slice(None, None, step))


def flat(idata, name):
    values = idata.posterior[name].values
    return values.reshape(-1, *values.shape[2:])


def interval(draws, point=np.mean, prob=0.95):
    ends = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    return np.column_stack([point(draws, axis=0), *ends])


def bisect(cdf, q, low=-1e3, high=1e4):
    for _ in range(55):
        middle = (low + high) / 2
        reached = cdf(middle) >= q
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high


@dataclass
class Cut:
    """A SciPy law, given that it lies in (0, 10)."""

    law: object

    def __post_init__(self):
        self.kept = self.law.cdf(10) - self.law.cdf(0)

    def cdf(self, y):
        return (self.law.cdf(np.clip(y, 0, 10)) - self.law.cdf(0)) / self.kept

    def pdf(self, y):
        return self.law.pdf(y) / self.kept

    def ppf(self, q):
        return self.law.ppf(self.law.cdf(0) + q * self.kept)

    def mean(self):
        nodes, weights = np.polynomial.legendre.leggauss(60)
        return sum(5 * w * y * self.pdf(y) for y, w in zip(5 + 5 * nodes, weights, strict=True))


@dataclass
class Law:
    parts: list
    masses: dict = field(default_factory=dict)

    def below(self, y):
        atoms = sum(mass * (at < y) for at, mass in self.masses.items())
        return atoms + sum(weight * law.cdf(y) for weight, law in self.parts)

    def mass(self, y):
        return sum(mass * (at == y) for at, mass in self.masses.items())

    def cdf(self, y):
        return self.below(y) + self.mass(y)

    def pdf(self, y):
        density = sum(weight * law.pdf(y) for weight, law in self.parts)
        return np.where(np.isin(y, list(self.masses)), self.mass(y), density)

    def mean(self):
        atoms = sum(at * mass for at, mass in self.masses.items())
        return atoms + sum(weight * law.mean() for weight, law in self.parts)

    def ppf(self, q):
        return bisect(self.cdf, q)

    def sample(self, shape, rng):
        pick, place, y = rng.random(shape), rng.random(shape), np.full(shape, np.nan)
        choices = [(weight, law.ppf(place)) for weight, law in self.parts]
        for weight, value in choices + [(mass, at) for at, mass in self.masses.items()]:
            y, pick = np.where((pick >= 0) & (pick < weight), value, y), pick - weight
        return y


def beta(eta, phi):
    return stats.beta(expit(eta) * phi, expit(-eta) * phi, 10, 40)


def _ordered(v):
    low, high = expit(v["cut_lower"] - v["mu"]), expit(v["mu"] - v["cut_upper"])
    return Law([(1 - low - high, beta(v["mu"], v["phi"]))], {10: low, 50: high})


def _inflated(v, masses):
    return Law([(1 - v["theta"], beta(v["mu"], v["phi"]))], masses)


LAWS = {
    "beta": lambda v: Law([(1, beta(v["mu"], v["phi"]))]),
    "beta_rectangular": lambda v: Law(
        [(1 - v["theta"], beta(v["mu"], v["phi"])), (v["theta"], stats.uniform(10, 40))]
    ),
    "zero_inflated_beta": lambda v: _inflated(v, {10: v["theta"]}),
    "one_inflated_beta": lambda v: _inflated(v, {50: v["theta"]}),
    "zero_one_inflated_beta": lambda v: _inflated(
        v, {10: v["theta"] * (1 - v["p"]), 50: v["theta"] * v["p"]}
    ),
    "ordered_beta": _ordered,
    "beta_mixture": lambda v: Law(
        [(v[f"weight{k}"], beta(v[f"mu{k}"], v[f"phi{k}"])) for k in (1, 2)]
    ),
    "truncated_normal": lambda v: Law([(1, Cut(stats.norm(v["mu"], v["sigma"])))]),
    "truncated_t": lambda v: Law([(1, Cut(stats.t(v["nu"], v["mu"], v["sigma"])))]),
    "ln3": lambda v: Law([(1, stats.lognorm(v["sigma"], v["threshold"], np.exp(v["mu"])))]),
    "triangular": lambda v: Law([(1, stats.triang(expit(v["mode"]), 10, 40))]),
    "uniform": lambda v: Law([(1, stats.uniform(v["lower"], v["upper"] - v["lower"]))]),
}


def law_of(family, idata, x, **shifts):
    """The laws at x, as (draws, rows). A parameter with a formula enters as its predictor."""
    x, values = np.asarray(x), {}
    for name in idata.posterior.data_vars:
        draws = flat(idata, name)
        if name.endswith("_coef"):
            name = name.removesuffix("_coef")
            values[name] = draws[:, :1] + draws[:, 1:2] * x + shifts.get(name, 0)
        elif draws.ndim == 1:
            values[name] = draws[:, None] + 0 * x
    return LAWS[family](values)


def centre(family):
    """How the design summarises E[y]."""
    return np.median if family == "ln3" else np.mean


def limits(case):
    return {(10, 50): (15, 38), (0, 10): (1, 6), None: (6, 7.5)}[case.options.get("bounds")]
