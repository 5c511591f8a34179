"""Uncorrelated, unit-scale versions of a design's columns, in which coefficients are sampled."""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError, listing
from pybstan.formula.design import INTERCEPT, Design, GroupDesign

EARLY, FREE, BOUNDED = range(3)
"""A column's place in the order. A bounded coefficient is sampled as itself, so it is not mixed."""


@dataclass(frozen=True)
class Basis:
    """Sampled values v give the user's coefficients `to_user @ v`.

    The predictor is ``(X - mean) @ to_centred @ v``, which loses no digits to a large mean.
    """

    mean: Array
    to_centred: Array
    to_user: Array

    def columns(self, matrix: Array) -> Array:
        return np.asarray((matrix - self.mean) @ self.to_centred)


def check_rank(design: Design | GroupDesign, weight: Array, parameter: str) -> None:
    """Collinear columns in the first ``len(weight)`` rows are an error."""
    mean, triangle = _factorised(design, weight, np.arange(len(design.columns)))
    _check_triangle(triangle, mean, list(design.columns), parameter)


def _factorised(design: Design | GroupDesign, weight: Array, order: Array) -> tuple[Array, Array]:
    """The means that centre the columns, and the triangle of their QR factorisation."""
    matrix, share = design.matrix[: len(weight)], weight / weight.sum()
    mean = np.zeros(len(order))
    if design.columns[0] == INTERCEPT:
        mean[1:] = share @ matrix[:, 1:]
    centred = (matrix - mean) * np.sqrt(share)[:, None]
    triangle = np.zeros((len(order), len(order)))
    triangle[: len(weight)] = np.linalg.qr(centred[:, order], mode="r")
    return mean, triangle * np.where(np.diag(triangle) < 0, -1, 1)[:, None]


def orthogonalise(design: Design, weight: Array, roles: Array) -> Basis:
    """The basis from the first ``len(weight)`` rows."""
    count, first = len(design.columns), int(design.has_intercept)
    order = np.r_[:first, first + np.argsort(roles[first:], kind="stable")]
    mean, triangle = _factorised(design, weight, order)
    free = count - int((roles[first:] == BOUNDED).sum())
    triangle[free:, free:] = np.eye(count - free)
    to_centred = np.empty((count, count))
    to_centred[np.ix_(order, order)] = np.triu(np.linalg.inv(triangle))
    to_user = to_centred.copy()
    if first and roles[0] == BOUNDED:
        to_user[0] = np.eye(count)[0]
        to_centred[0] = to_user[0] + mean @ to_centred
    elif first:
        to_user[0] -= mean @ to_centred
    return Basis(mean, to_centred, to_user)


def _check_triangle(triangle: Array, mean: Array, names: list[str], parameter: str) -> None:
    spread = np.linalg.norm(triangle, axis=0)
    size = np.hypot(spread, mean)
    left = np.diag(triangle)
    for j in np.flatnonzero(left <= 1e-3 * spread + 1e-13 * size):
        where = f'In the formula for "{parameter}", "{names[j]}"'
        if spread[j] <= 1e-13 * size[j]:
            raise InputError(
                f"{where} is constant, so its effect cannot be estimated. Remove it; if it is a "
                "combination of levels that no row has, drop the interaction or merge levels."
            )
        mix = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
        # What is left of the column must stand clear of the rounding errors of its makers.
        if left[j] <= 1e-9 * spread[j] + 1e-14 * (size[j] + np.abs(mix) @ size[:j]):
            makers = [
                f'"{names[i]}"' for i in range(j) if abs(mix[i]) * spread[i] > 1e-6 * spread[j]
            ]
            raise InputError(
                f"{where} is collinear with {listing(makers, 8)}: the data cannot tell their "
                "effects apart. Remove one of them; for high powers, use poly()."
            )


def standardise(matrix: Array, weight: Array, centre: bool) -> Array:
    """The matrix that scales a group term's columns, and centres them on a leading intercept."""
    rows, share = matrix[: len(weight)], weight / weight.sum()
    mean = np.r_[0, share @ rows[:, 1:]] if centre else np.zeros(rows.shape[1])
    scale = np.sqrt(share @ (rows - mean) ** 2)
    transform = np.diag(1 / scale)
    transform[0] -= mean / scale
    return transform
