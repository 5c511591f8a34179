"""Starts for the families whose likelihood can set rows aside, and so has several modes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pybstan.arrays import MAD_TO_SD, Array, weighted_median, weighted_sd
from pybstan.model.layout import Layout, restarted
from pybstan.model.leverage import spreads_and_weights
from pybstan.model.pilot import Pilot

MOST_STEPS = 30


def resistant_layouts(layout: Layout) -> Iterator[Layout]:
    """The layout started from a fit that resists outliers in y, then in x and y.

    A fit that is much like least squares, or like the one before, is left out.
    """
    model = layout.model
    if not model.family.robust or model.spec.prior_only:
        return
    block, rows, pilot = next(iter(layout.blocks.values())), model.observations, layout.pilot
    working = block.guess.start if isinstance(block.guess.start, np.ndarray) else rows.typical
    measured = pilot.weight * np.isfinite(rows.high - rows.low)
    if not measured.any():
        return
    mallows = np.prod([spreads_and_weights(d, pilot.weight)[1] for d in model.designs.values()], 0)
    left = pilot.residuals(working)
    seen = [(left, weighted_sd(left, pilot.weight))]
    for damping in [np.ones(len(left)), mallows][: 1 + (np.min(mallows) < 0.5)]:
        trust, left = _m_estimate(pilot, working, damping, measured)
        sd = weighted_sd(left, pilot.weight * trust)
        if sd and all(
            np.abs(left - other).max() > 2 * sd or size > 1.8 * sd for other, size in seen
        ):
            seen.append((left, sd))
            yield restarted(layout, trust)


def _m_estimate(pilot: Pilot, y: Array, mallows: Array, measured: Array) -> tuple[Array, Array]:
    """The rows' weights in an M-estimate, and its residuals, by reweighted least squares.

    Huber's weights have one solution, from which redescending ones then set the outliers aside.
    """

    def refit(trust: Array) -> tuple[Array, float]:
        left = replace(pilot, weight=pilot.weight * trust).residuals(y)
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
