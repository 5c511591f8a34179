"""Simulated mixed models, in the sizes at which people turn to a point estimate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import SLOPES


@dataclass(frozen=True)
class Simulated:
    formula: str
    data: pd.DataFrame
    family: str = "beta"


def _fixed(rng: np.random.Generator, rows: int, slopes: dict = SLOPES):
    """Normal predictors, their linear predictor, and their formula."""
    data = pd.DataFrame(rng.normal(size=(rows, len(slopes))), columns=list(slopes))
    return data, 0.5 * data.to_numpy() @ list(slopes.values()), "y ~ " + " + ".join(slopes)


def _effects(rng: np.random.Generator, data: pd.DataFrame, name: str, codes, sd: float):
    data[name] = [f"{name}{code}" for code in codes]
    return sd * rng.normal(size=codes.max() + 1)[codes]


def _uneven(rng: np.random.Generator, rows: int, groups: int):
    """Every group has a row, and the rest go to groups of lognormal size."""
    size = rng.lognormal(0, 1.2, groups)
    return np.r_[:groups, rng.choice(groups, rows - groups, p=size / size.sum())]


def _beta(rng: np.random.Generator, eta, phi: float):
    return rng.beta(phi * expit(eta), phi * expit(-eta)).clip(1e-12, 1 - 1e-12)


def _ordered(rng: np.random.Generator, eta, lower: float, upper: float):
    place = eta + rng.logistic(size=len(eta))
    return np.where(place < lower, 0, np.where(place > upper, 1, _beta(rng, eta, 8)))


def grouped(rng: np.random.Generator, rows: int, groups: int, even: bool = False) -> Simulated:
    data, eta, formula = _fixed(rng, rows)
    codes = np.arange(rows) % groups if even else _uneven(rng, rows, groups)
    eta += _effects(rng, data, "g", codes, 0.5)
    return Simulated(formula + " + (1 | g)", data.assign(y=_beta(rng, eta, 20)))


def crossed(rng: np.random.Generator) -> Simulated:
    data, eta, formula = _fixed(rng, 7000)
    eta += _effects(rng, data, "g", _uneven(rng, 7000, 150), 0.5)
    eta += _effects(rng, data, "h", _uneven(rng, 7000, 30), 0.3)
    data["y"] = _ordered(rng, eta, -2.5, 2.5)
    return Simulated(formula + " + (1 | g) + (1 | h)", data, "ordered_beta")


def slopes(rng: np.random.Generator) -> Simulated:
    data, eta, formula = _fixed(rng, 5000)
    codes = _uneven(rng, 5000, 60)
    level = _effects(rng, data, "g", codes, 0.5)
    eta += level + (0.3 * level + _effects(rng, data, "g", codes, 0.25)) * data.x1.to_numpy()
    data["y"] = _beta(rng, eta, 20) * (rng.random(5000) > 0.15)
    return Simulated(formula + " + (x1 | g)", data, "zero_inflated_beta")


def wide(rng: np.random.Generator) -> Simulated:
    data, eta, formula = _fixed(rng, 5000, {f"x{j}": rng.normal(0, 0.15) for j in range(1, 101)})
    return Simulated(formula, data.assign(y=_beta(rng, eta, 20)))


def one_bound(rng: np.random.Generator) -> Simulated:
    data, eta, formula = _fixed(rng, 3000)
    return Simulated(formula, data.assign(y=_ordered(rng, eta + 0.5, -np.inf, 2)), "ordered_beta")


MODELS: dict[str, Callable[[np.random.Generator], Simulated]] = {
    "beta, 20,000 rows in 40 groups": lambda rng: grouped(rng, 20_000, 40, even=True),
    "beta, 20,000 rows in 2,000 uneven groups": lambda rng: grouped(rng, 20_000, 2000),
    "beta, 1,800 rows in 560 uneven groups": lambda rng: grouped(rng, 1800, 560),
    "zero-inflated, 5,000 rows, correlated slopes in 60 groups": slopes,
    "beta, 5,000 rows, 100 predictors": wide,
    "ordered beta, 7,000 rows, 150 and 30 crossed groups": crossed,
    "ordered beta, 3,000 rows, none on the lower bound": one_bound,
}
