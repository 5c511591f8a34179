"""``s(x)``: a penalised cubic spline, written as a random effect (Wood 2017, section 5.4).

The curve is f(x) = Z(x) w with w ~ Normal(0, sd). Z is scaled so that w'w is proportional to the
integral of f''(x)^2. A straight line costs nothing, so it is left to the fixed effects.
"""

import ast
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pybstan.arrays import Array, weighted_quantile
from pybstan.errors import InputError
from pybstan.formula.bases import State
from pybstan.formula.expressions import Scope, check_expression, column_names
from pybstan.limits import MAX_BASIS, MAX_SMOOTH_LEVELS

FUNCTION = "s"
DEFAULT_BASIS = 15
_USAGE = "Write s(x), with any of k=20, by=g for a factor g, and period=12."


@dataclass(frozen=True)
class Smooth:
    """One call of s(). `label` is that without its settings, such as "s(x)" or "s(x):g"."""

    label: str
    k: int | None
    period: float | None
    x: ast.expr = field(compare=False)
    by: ast.expr | None = field(compare=False)


@dataclass(frozen=True)
class SmoothDesign:
    """The basis of one curve on some rows. With `by`, each level has a curve."""

    label: str
    matrix: Array


def smooth_of(call: ast.Call) -> Smooth:
    settings = {str(key.arg): key.value for key in call.keywords}
    if len(call.args) != 1 or not settings.keys() <= {"k", "by", "period"}:
        raise InputError(
            f"Cannot read {ast.unparse(call)}: a smooth is a cubic spline of one column. {_USAGE}"
        )
    x, by = call.args[0], settings.pop("by", None)
    for node in (x, *settings.values(), *([by] if by else [])):
        check_expression(node)
    k, period = (_number(call, name, settings.get(name)) for name in ("k", "period"))
    if k is not None and not (k == int(k) and 3 <= k <= MAX_BASIS):
        raise InputError(f"In {ast.unparse(call)}, k must be a whole number from 3 to {MAX_BASIS}.")
    label = f"s({ast.unparse(x)})" + ("" if by is None else f":{ast.unparse(by)}")
    return Smooth(label, None if k is None else int(k), period, x, by)


def _number(call: ast.Call, name: str, node: ast.expr | None) -> float | None:
    if node is None:
        return None
    value = Scope(pd.DataFrame(), {}).constant(node) if set(column_names(node)) <= {"pi"} else None
    if not (isinstance(value, float) and 0 < value < np.inf):
        raise InputError(f"In {ast.unparse(call)}, {name} must be a number above 0.")
    return value


def smooth_designs(smooth: Smooth, scope: Scope, by: pd.Categorical | None) -> list[SmoothDesign]:
    x = scope.evaluate(smooth.x)
    if isinstance(x, pd.Categorical) or x.ndim > 1:
        raise InputError(
            f"{smooth.label} needs one column of numbers or dates. For a curve in each level of a "
            "factor g, write s(x, by=g)."
        )
    if by is not None and len(by.categories) > MAX_SMOOTH_LEVELS:
        raise InputError(
            f"{smooth.label} has {len(by.categories):,} levels, and the limit is "
            f"{MAX_SMOOTH_LEVELS}. Use one curve, with group effects such as (x | g)."
        )
    own = {smooth.label: np.ones(len(x), bool)}
    if by is not None:
        own = {f"{smooth.label}[{level}]": by.codes == i for i, level in enumerate(by.categories)}
    designs = []
    for label, rows in own.items():
        key = f"{label}, k={smooth.k}, period={smooth.period}"
        if key not in scope.learned and scope.weight is not None:
            counted = rows & (scope.weight > 0)
            scope.learned[key] = _learned(label, smooth, x[counted], scope.weight[counted])
        matrix = np.zeros((len(x), len(scope.learned[key]["values"][0])))
        matrix[rows] = _curves(x[rows], scope.learned[key])
        designs.append(SmoothDesign(label, matrix))
    return designs


def _learned(label: str, smooth: Smooth, x: Array, weight: Array) -> State:
    """The knots, and each basis function's values at them.

    The functions are the principal components of the prior on a spline with many knots, over the
    rows and apart from the unpenalised terms. So they are orthogonal (Demmler and Reinsch 1975).
    """
    period, free = smooth.period, 1 if smooth.period else 2
    place = x if period is None else np.mod(np.round(x / period, 9), 1) * period
    distinct = np.unique(place)
    if len(distinct) < max(3, smooth.k or 0):
        way_out = "Lower k" if len(distinct) >= 3 else "Use the column as it is"
        raise InputError(
            f"{label} needs {max(3, smooth.k or 0)} distinct values, and has {len(distinct)}. "
            f"{way_out}."
        )
    # A quarter of the rows leaves most of them to measure the noise.
    k = smooth.k or min(DEFAULT_BASIS, len(distinct), max(5, int(weight.sum()) // 4))
    shares = np.linspace(0, 1, min(len(distinct), max(40, 2 * k)))
    knots = _apart(weighted_quantile(distinct, np.ones(len(distinct)), shares), period)
    state: State = {"knots": knots.tolist(), "values": np.eye(len(knots)), "period": period}
    if len(knots) < k:
        raise InputError(
            f"The values of {label} lie in too few clusters for {k} basis functions. Lower k, or "
            "take a function of the column, as in s(log(x))."
        )
    values = _unit_curvature(state, free)
    root = np.sqrt(weight / weight.sum())[:, None]
    curves, middle = root * _curves(x, state | {"values": values}), np.average(x, weights=weight)

    def line(at: Array) -> Array:
        return np.vander((at - middle) / np.ptp(knots), free)

    trend = np.linalg.lstsq(root * line(x), curves)[0]
    _, sizes, axes = np.linalg.svd(curves - root * line(x) @ trend, full_matrices=False)
    values = (values - line(knots) @ trend) @ axes[: k - free].T / np.linalg.norm(sizes[: k - free])
    # The sign of a component is arbitrary, and is fixed so that a seed gives the same draws.
    values *= np.sign(values[np.abs(values).argmax(axis=0), np.arange(k - free)])
    return state | {"values": values.tolist()}


def _apart(knots: Array, period: float | None) -> Array:
    """Without those so near the one before that the penalty would lose its digits."""
    end = knots[0] + period if period else knots[-1]
    gap, kept = 1e-6 * (end - knots[0]), [knots[0]]
    for knot in knots[1:]:
        if knot - kept[-1] > gap and (period is None or end - knot > gap):
            kept.append(knot)
    return np.array(kept)


def _spline(state: State) -> Any:
    from scipy.interpolate import CubicSpline

    knots, values, period = state["knots"], np.array(state["values"]), state["period"]
    if period is None:
        return CubicSpline(knots, values, bc_type="natural")
    return CubicSpline([*knots, knots[0] + period], np.r_[values, values[:1]], bc_type="periodic")


def _curves(x: Array, state: State) -> Array:
    """Beyond the knots a cyclic curve repeats, and any other goes on in a straight line."""
    spline = _spline(state)
    if state["period"] is not None:
        return np.asarray(spline(x))
    near = np.clip(x, state["knots"][0], state["knots"][-1])
    return np.asarray(spline(near) + (x - near)[:, None] * spline(near, 1))


def _unit_curvature(state: State, free: int) -> Array:
    """Values at the knots of splines whose second derivatives are orthonormal."""
    spline = _spline(state)
    middle, half = (spline.x[1:] + spline.x[:-1]) / 2, np.diff(spline.x) / 2
    # f'' is linear between knots, so two Gauss points there integrate its square exactly.
    nodes = np.r_[middle - half / np.sqrt(3), middle + half / np.sqrt(3)]
    root = np.sqrt(np.r_[half, half])[:, None] * spline(nodes, 2)
    _, sizes, axes = np.linalg.svd(root, full_matrices=False)
    return np.asarray(axes[:-free].T / sizes[:-free])
