"""A quartic that stands in for the log density near the mode, so that NUTS need not read the rows.

With many rows and few parameters, the terms past the fourth order are far below Monte Carlo
error. The quartic is fitted to Stan's own gradients. Stan uses the true density beyond its reach,
and scores every draw by the true density too, so that the two can be compared afterwards. Under
ar(), where a row costs ten times as much, some of the draws stand for them all.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from pybstan.arrays import Array, weighted_sd
from pybstan.engine.target import Target

MAX_SIZE, MIN_ROWS, MAX_ROUGHNESS = 20, 200, 0.4
MAX_RMS_ERROR, MAX_ERROR = 0.005, 0.1
"""In the log density, over the draws. No posterior mean then moves by more than 0.005 sd."""
_SPREAD = 1.15
_CHECKED = 250


@dataclass(frozen=True)
class Surrogate:
    """The matrix of Stan's `quartic`, and the squared length of z up to which it is used."""

    matrix: Array
    reach: float


def fit_surrogate(
    target: Target, rng: np.random.Generator, draws: int, roughness: float
) -> Surrogate | None:
    """The whitened target's surrogate, if it is worth fitting and proves close enough."""
    size = target.layout.size
    cubics = comb(size + 3, 3)
    count = 2 * cubics + 50
    pays = size <= MAX_SIZE and target.row_count >= max(MIN_ROWS, cubics)
    suits = pays and roughness < MAX_ROUGHNESS
    if not (suits and target.layout.model.family.smooth and count < draws):
        return None
    target.progress.stage("Fitting the log density's surrogate")
    points = _SPREAD * rng.standard_normal((count, size))
    found = target.program.gradients(points)
    if found is None or not all(np.isfinite(part).all() for part in found):
        return None
    matrix = _integrated(points, found[1])
    terms = _monomials(points, _powers(size, 2))
    # Only gradients were fitted, so the values are a test. Its points are wider than the draws.
    error = found[0] - ((terms @ matrix) * terms).sum(axis=1)
    matrix[0, 0] = np.median(error)
    reach = size + 6 * np.sqrt(2 * size) + 10
    return Surrogate(matrix, reach) if error.std() < 3 * MAX_RMS_ERROR else None


def draws_to_check(z: Array) -> tuple[Array, Array]:
    """The farthest draws, where the error is largest, and a sample of the rest, with weights."""
    order = np.argsort(-np.square(z).sum(axis=1))
    step = max(1, len(order) // _CHECKED - 1)
    places = np.r_[: min(_CHECKED, len(order)), _CHECKED : len(order) : step]
    return order[places], np.where(places < _CHECKED, 1.0, step)


def surrogate_error(sampled: Array, true: Array, weight: Array) -> float | None:
    """The rms gap between the draws' sampled and true log densities, or None if it is too wide."""
    error = sampled - true
    if not np.isfinite(error).all():
        return None
    rms, largest = (
        weighted_sd(error, weight),
        np.abs(error - np.average(error, weights=weight)).max(),
    )
    return rms if rms < MAX_RMS_ERROR and largest < MAX_ERROR else None


def _powers(size: int, degree: int) -> list[tuple[int, ...]]:
    """Every product of up to `degree` coordinates, in Stan's order."""
    return [p for d in range(degree + 1) for p in combinations_with_replacement(range(size), d)]


def _monomials(points: Array, powers: list[tuple[int, ...]]) -> Array:
    return np.column_stack([points[:, list(power)].prod(axis=1) for power in powers])


def _integrated(points: Array, gradients: Array) -> Array:
    """Fit each partial derivative by a cubic, and integrate them along rays from the origin."""
    size = points.shape[1]
    cubics, place = _powers(size, 3), {power: i for i, power in enumerate(_powers(size, 2))}
    design = _monomials(points, cubics)
    coefficients = np.linalg.solve(design.T @ design, design.T @ gradients)
    matrix = np.zeros((len(place), len(place)))
    for power, row in zip(cubics, coefficients, strict=True):
        for j, coefficient in enumerate(row):
            whole = tuple(sorted((*power, j)))
            matrix[place[whole[:2]], place[whole[2:]]] += coefficient / len(whole)
    return matrix
