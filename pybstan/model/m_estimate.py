"""A rough fit that resists outliers, and the wild values of y that it finds."""

from dataclasses import replace

import numpy as np

from pybstan.arrays import MAD_TO_SD, Array, weighted_median, weighted_quantile
from pybstan.model.least_squares import LeastSquares, RoughFit
from pybstan.model.leverage import VERY_FAR_WEIGHT, spreads_and_weights
from pybstan.model.model import Model

MOST_STEPS = 30
TAIL, WILD = 6.0, 30.0
"""Residuals, in robust sds. A t with nu under 2 has several of the first for each of the second."""
MOST_TAIL, MOST_WILD = 0.01, 0.15
"""As shares of the rows. A t with nu = 2 breaks down once a third are wild."""


def resistant_inputs(model: Model, rough: RoughFit) -> tuple[Array, Array, Array]:
    """The rough fit's y on the link's scale, Mallows weights, and the uncensored weights."""
    fit, guess = rough.location, rough.location_guess
    rows = model.observations.take(slice(len(fit.weight)))
    mallows = np.ones(len(rows.y))
    for design in model.designs.values():
        mallows *= spreads_and_weights(design, fit.weight)[1]
    working = guess.start if isinstance(guess.start, np.ndarray) else rows.typical
    return working, mallows, fit.weight * np.isfinite(rows.high - rows.low)


def has_wild_values(model: Model, rough: RoughFit) -> bool:
    """Whether a few y lie very far out with no tail that leads to them, as codes do.

    Beside a far x the answer is no: only a small nu can set that row aside.
    """
    working, mallows, measured = resistant_inputs(model, rough)
    if not measured.any() or (mallows[measured > 0] < VERY_FAR_WEIGHT).any():
        return False
    size = np.abs(m_estimate(rough.location, working, mallows, measured)[1])
    # The upper quartile of |residual| is 1.15 sds. In few rows, the median is too small.
    sd = weighted_quantile(size, measured, 0.75) / 1.15
    wild = measured @ (size > WILD * sd)
    tail = measured @ (size > TAIL * sd) - wild
    spare = measured.sum() - rough.location.columns.shape[1] - 1
    return bool(tail < wild <= MOST_WILD * spare and tail <= MOST_TAIL * measured.sum())


def m_estimate(fit: LeastSquares, y: Array, mallows: Array, measured: Array) -> tuple[Array, Array]:
    """The rows' weights in an M-estimate, and its residuals, by reweighted least squares.

    Huber's weights have one solution, from which redescending ones then set the outliers aside.
    """

    def refit(trust: Array) -> tuple[Array, float]:
        left = replace(fit, weight=fit.weight * trust).residuals(y)
        return left, max(MAD_TO_SD * weighted_median(np.abs(left), measured), 1e-12 * np.ptp(y))

    left, scale = refit(mallows)
    for _ in range(MOST_STEPS):
        before = left
        left, scale = refit(mallows / np.maximum(1, np.abs(left) / (0.5 * scale)))
        if (mallows * np.abs(left - before)).max() < 0.1 * scale:
            break
    for _ in range(3):
        trust = mallows / (1 + (left / (4 * scale)) ** 2) ** 2
        left, scale = refit(trust)
    return trust, left
