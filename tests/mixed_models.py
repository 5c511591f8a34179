"""Simulated mixed and wide models, of any size, for the tests and the benchmarks."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

SLOPES = {"x1": 0.8, "x2": -0.5, "x3": 0.3, "x4": 0.1, "x5": 0.0}


@dataclass(frozen=True)
class Simulated:
    formula: str | list[str]
    data: pd.DataFrame
    options: dict = field(default_factory=dict)


ORDERED = {"family": "ordered_beta"}


def _fixed(rng, rows, slopes=SLOPES):
    """Normal predictors, their linear predictor, and their formula."""
    data = pd.DataFrame(rng.normal(size=(rows, len(slopes))), columns=list(slopes))
    return data, 0.5 * data.to_numpy() @ list(slopes.values()), "y ~ " + " + ".join(slopes)


def _effects(rng, data, name, codes, sd):
    data[name] = [f"{name}{code}" for code in codes]
    return sd * rng.normal(size=codes.max() + 1)[codes]


def _uneven(rng, rows, groups):
    """Every group has a row, and the rest go to groups of lognormal size."""
    size = rng.lognormal(0, 1.2, groups)
    return np.r_[:groups, rng.choice(groups, rows - groups, p=size / size.sum())]


def _beta(rng, eta, phi):
    return rng.beta(phi * expit(eta), phi * expit(-eta)).clip(1e-12, 1 - 1e-12)


def _ordered(rng, eta, lower, upper):
    place = eta + rng.logistic(size=len(eta))
    return np.where(place < lower, 0, np.where(place > upper, 1, _beta(rng, eta, 8)))


def grouped(rng, rows, groups, even=False, sd=0.5, phi=20, level=0):
    data, eta, formula = _fixed(rng, rows)
    codes = np.arange(rows) % groups if even else _uneven(rng, rows, groups)
    eta += level + _effects(rng, data, "g", codes, sd)
    return Simulated(formula + " + (1 | g)", data.assign(y=_beta(rng, eta, phi)))


def crossed(rng, rows, groups, others, curve=False):
    data, eta, formula = _fixed(rng, rows)
    eta += _effects(rng, data, "g", _uneven(rng, rows, groups), 0.5)
    eta += _effects(rng, data, "h", _uneven(rng, rows, others), 0.3)
    data["t"] = rng.uniform(0, 6, rows)
    data["y"] = _ordered(rng, eta + curve * np.sin(data.t.to_numpy()) / 2, -2.5, 2.5)
    return Simulated(formula + " + s(t)" * curve + " + (1 | g) + (1 | h)", data, ORDERED)


def slopes(rng, rows, groups):
    data, eta, formula = _fixed(rng, rows)
    codes = _uneven(rng, rows, groups)
    level = _effects(rng, data, "g", codes, 0.5)
    eta += level + (0.3 * level + _effects(rng, data, "g", codes, 0.25)) * data.x1.to_numpy()
    data["y"] = _beta(rng, eta, 20) * (rng.random(rows) > 0.15)
    return Simulated(formula + " + (x1 | g)", data, {"family": "zero_inflated_beta"})


def grouped_precision(rng, rows, groups):
    data, eta, formula = _fixed(rng, rows)
    codes = _uneven(rng, rows, groups)
    eta += _effects(rng, data, "g", codes, 0.5)
    data["y"] = _beta(rng, eta, 20 * np.exp(_effects(rng, data, "g", codes, 0.4)))
    return Simulated([formula + " + (1 | g)", "phi ~ (1 | g)"], data)


def wide(rng, rows, predictors):
    data, eta, formula = _fixed(
        rng, rows, {f"x{j}": rng.normal(0, 0.15) for j in range(predictors)}
    )
    return Simulated(formula, data.assign(y=_beta(rng, eta, 20)))


def one_bound(rng, rows):
    data, eta, formula = _fixed(rng, rows)
    return Simulated(formula, data.assign(y=_ordered(rng, eta + 0.5, -np.inf, 2)), ORDERED)


def as_measured(model, rounded=True, censored=True):
    """A beta's y, rounded to 0.01 and with its top fifth censored."""
    data, options = model.data.copy(), {}
    if censored:
        top = round(data.y.quantile(0.8), 2)
        data["side"], data["y"] = np.where(data.y > top, "right", "none"), data.y.clip(upper=top)
        options["censored"] = "side"
    if rounded:
        data["y"], options["resolution"] = data.y.round(2), 0.01
    return Simulated(model.formula, data, options)
