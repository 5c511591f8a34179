"""Transforms that learn from the fitted rows. Each has a `learn` step, whose result is stored."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigh_tridiagonal

from pybstan.arrays import Array, weighted_quantile, weighted_sd
from pybstan.errors import InputError

State = dict[str, Any]
MOST_DEGREE = 20
SUMMARY_SIZE = 4096


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if np.ndim(value) or value != int(value) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}")
    return int(value)


def learn_center(x: Array, weight: Array) -> State:
    return {"mean": float(np.average(x, weights=weight)), "sd": 1.0}


def learn_scale(x: Array, weight: Array) -> State:
    count = weight.sum()
    sd = weighted_sd(x, weight) * np.sqrt(count / (count - 1) if count > 1 else 1)
    return learn_center(x, weight) | {"sd": float(sd) or 1.0}


def apply_scale(x: Array, state: State) -> Array:
    return (x - state["mean"]) / state["sd"]


def learn_poly(x: Array, weight: Array, degree: int = 1, raw: bool = False) -> State:
    """The three-term recurrence of polynomials that are orthonormal over the rows, as in R."""
    degree = _whole("degree", degree, 1, MOST_DEGREE)
    if raw:
        return {"raw": degree}
    if len(np.unique(x[weight > 0])) <= degree:
        raise InputError(f"degree {degree} needs more distinct values than there are")
    return _recurrence(x, weight, degree)


def _recurrence(x: Array, weight: Array, degree: int) -> State:
    state = learn_scale(x, weight) | {"alpha": [], "norm": [float(np.sqrt(weight.sum()))]}
    z = apply_scale(x, state)
    before, last = np.zeros_like(z), np.full_like(z, 1 / state["norm"][0])
    for _ in range(degree):
        state["alpha"].append(float(weight @ (z * last**2)))
        following = (z - state["alpha"][-1]) * last - state["norm"][-1] * before
        state["norm"].append(float(np.sqrt(weight @ following**2)))
        before, last = last, following / state["norm"][-1]
    return state


def apply_poly(x: Array, state: State) -> Array:
    if "raw" in state:
        return np.vander(x, _whole("degree", state["raw"], 1, MOST_DEGREE) + 1, increasing=True)[
            :, 1:
        ]
    z, norm = apply_scale(x, state), state["norm"]
    columns = [np.zeros_like(z), np.full_like(z, 1 / norm[0])]
    for k, alpha in enumerate(state["alpha"]):
        columns.append(((z - alpha) * columns[-1] - norm[k] * columns[-2]) / norm[k + 1])
    return np.column_stack(columns[2:])


def learn_bs(
    x: Array, weight: Array, df: int | None = None, knots: Any = None, degree: int = 3
) -> State:
    """B-spline knots: the given ones, or enough at quantiles of x to make `df` columns."""
    degree = _whole("degree", degree, 1, 5)
    low, high = weighted_quantile(x, weight, [0, 1])
    if knots is None:
        count = _whole("df", degree if df is None else df, degree, 100) - degree
        knots = weighted_quantile(x, weight, np.linspace(0, 1, count + 2)[1:-1])
    inner = np.sort(np.atleast_1d(np.asarray(knots, float)))
    if (np.diff([low, *inner, high]) <= 0).any():
        raise InputError(
            f"its knots must be distinct and lie inside the data's range, {low:g} to {high:g}; "
            "lower df, or give knots=[...]"
        )
    edge = degree + 1
    return {"knots": np.r_[[low] * edge, inner, [high] * edge].tolist(), "degree": degree}


def apply_bs(x: Array, state: State) -> Array:
    """The basis without its first column. Beyond the fitted range it goes on in a straight line."""
    from scipy.interpolate import BSpline

    knots, degree = state["knots"], state["degree"]
    basis = BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree)
    near = np.clip(x, knots[0], knots[-1])
    return np.asarray(basis(near) + (x - near)[:, None] * basis(near, nu=1))


def summary(x: Array, weight: Array, of_quantiles: bool) -> Array:
    """A few values and their weights, as two rows, which stand for x in a `learn` step.

    For quantiles, they are the ends of x and the means of equally heavy bins between them. For
    moments, they are the Gauss rule of x (Golub and Welsch 1969), which keeps all that `poly` uses.
    """
    x, place = np.unique(x[weight > 0], return_inverse=True)
    weight = np.bincount(place, weight[weight > 0])
    if len(x) <= SUMMARY_SIZE:
        return np.array([x, weight])
    if of_quantiles:
        below = np.cumsum(weight[:-2]) / weight.sum()
        bins = pd.factorize(np.r_[-1, np.floor(SUMMARY_SIZE * below), -2])[0]
        total = np.bincount(bins, weight)
        inner = (np.bincount(bins, weight * x) / total)[1:-1]
        return np.array([np.r_[x[0], inner.clip(x[0], x[-1]), x[-1]], total])
    state = _recurrence(x, weight, MOST_DEGREE + 1)
    nodes, vectors = eigh_tridiagonal(state["alpha"], state["norm"][1:-1])
    return np.array([state["mean"] + state["sd"] * nodes, weight.sum() * vectors[0] ** 2])
