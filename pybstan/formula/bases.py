"""Transforms that learn from the fitted rows. Each has a `learn` step, whose result is stored."""

from typing import Any

import numpy as np

from pybstan.arrays import Array, weighted_quantile, weighted_sd
from pybstan.errors import InputError

State = dict[str, Any]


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
    degree = _whole("degree", degree, 1, 20)
    if raw:
        return {"raw": degree}
    if len(np.unique(x[weight > 0])) <= degree:
        raise InputError(f"degree {degree} needs more distinct values than there are")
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
        return np.vander(x, _whole("degree", state["raw"], 1, 20) + 1, increasing=True)[:, 1:]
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
