"""The combinations of a predictor's coefficients that have independent default priors.

Most are a coefficient itself. The intercept is taken at the mean predictors. A column that earlier
ones nearly determine, as year does year^2, is replaced by its residual on them: with X = Z U, the
predictor X beta is Z (U beta), and the priors are about U beta. So no shift of x matters.
"""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.formula.design import Design
from pybstan.model.leverage import spreads_and_weights

MOST_INFLATION = 3.0
"""How much earlier columns may inflate a coefficient's standard error before they are taken out."""


@dataclass(frozen=True)
class Combinations:
    """One combination per column."""

    # Row j times the coefficients is combination j.
    weights: Array
    # The spread of the column that each combination multiplies.
    spread: Array
    # Which combination is the predictor at the mean predictors, if the columns span a constant.
    level: int | None
    # The columns' means, in which far rows count little.
    mean: Array


def combinations_of(design: Design, weight: Array, stated: Array) -> Combinations:
    """The combinations for the first ``len(weight)`` rows. `stated` marks the stated priors."""
    spread, mallows = spreads_and_weights(design, weight)
    share = weight * mallows / (weight @ mallows)
    matrix = design.matrix[: len(weight)]
    mean, recoded = share @ matrix, np.eye(len(spread))
    level = 0 if design.has_intercept else _as_intercept(matrix, share, stated, recoded)
    others = [j for j in range(len(spread)) if j != level]
    weights = np.eye(len(spread))
    if level is None:
        columns, spread = matrix.copy(), np.maximum(spread, np.abs(mean))
    else:
        columns, spread[level] = matrix[:, others] - mean[others], 1
        weights[level, others] = mean[others]
    taken = _take_out_collinearity(columns, share)
    weights[np.ix_(others, others)] = taken
    for k in np.flatnonzero(np.triu(taken, 1).any(axis=0)):
        # The mean of |z| weighted by |z| disregards the rows where an interaction is zero.
        spread[others[k]] = share @ columns[:, k] ** 2 / (share @ np.abs(columns[:, k]))
    return Combinations(weights @ recoded, spread, level, mean)


def _as_intercept(matrix: Array, share: Array, stated: Array, recoded: Array) -> int | None:
    """Where columns sum to a constant, as in 0 + g, recode one as an intercept and return it."""
    scaled = matrix * np.sqrt(share)[:, None]
    size = np.linalg.norm(scaled, axis=0)
    part = np.linalg.lstsq(scaled / size, np.sqrt(share))[0]
    part[np.abs(part) < 1e-9] = 0
    free = np.flatnonzero((part != 0) & ~stated)
    if not len(free) or np.linalg.norm(scaled / size @ part - np.sqrt(share)) > 1e-9:
        return None
    level, constant = int(free[0]), part / size
    recoded[:, level] = -constant / constant[level]
    recoded[level, level] = 1 / constant[level]
    return level


def _take_out_collinearity(columns: Array, share: Array) -> Array:
    """Replace the collinear columns by their residuals on a few earlier ones, and return U."""
    count = columns.shape[1]
    taken, triangle = np.eye(count), np.zeros((count, count))
    triangle[: len(share)] = np.linalg.qr(columns * np.sqrt(share)[:, None], mode="r")
    for k in range(count):
        if chosen := _forward_selection(triangle[: k + 1, :k], triangle[: k + 1, k]):
            size = np.linalg.norm(triangle[:, chosen], axis=0)
            taken[chosen, k] = np.linalg.lstsq(triangle[:, chosen] / size, triangle[:, k])[0] / size
            triangle[:, k] -= triangle[:, chosen] @ taken[chosen, k]
            columns[:, k] -= columns[:, chosen] @ taken[chosen, k]
    return taken


def _forward_selection(earlier: Array, column: Array) -> list[int]:
    """Earlier columns, the best first, until little more than the last entry is unexplained."""
    chosen: list[int] = []
    least = MOST_INFLATION * abs(column[-1])
    while np.linalg.norm(column) > least and len(chosen) < earlier.shape[1]:
        size = np.linalg.norm(earlier, axis=0)
        size[chosen] = np.inf
        gain = np.abs(column @ earlier) / size
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        direction = earlier[:, chosen[-1]] / size[chosen[-1]]
        column = column - direction * (direction @ column)
        earlier = earlier - np.outer(direction, direction @ earlier)
    return chosen
