"""The spread of a design's columns and the leverage of its rows, which no far x distorts."""

import numpy as np

from pybstan.arrays import MAD_TO_SD, Array, weighted_median
from pybstan.formula.design import Design, GroupDesign

FAR = 3.0
"""The distance from a column's median, in its spreads, past which a row has high leverage."""
VERY_FAR_WEIGHT = (FAR / 15) ** 4
"""The Mallows weight of a row that is 15 spreads out."""


def _median_and_spread(x: Array, weight: Array) -> tuple[float, float]:
    """The spread is the scaled MAD of the values that are not the median, so a dummy's is 1."""
    median = weighted_median(x, weight)
    distance = np.abs(x - median)
    off = (distance > 0) & (weight > 0)
    if not off.any():
        return median, 0.0
    return median, min(MAD_TO_SD * weighted_median(distance[off], weight[off]), distance[off].max())


def spreads_and_weights(design: Design | GroupDesign, weight: Array) -> tuple[Array, Array]:
    """Each column's spread, and each row's Mallows weight, min(1, (FAR / distance)^4).

    Both are of the first ``len(weight)`` rows. An interaction is measured where it is not zero.
    """
    spreads, distance = [], np.full(len(weight), FAR)
    for x, is_product in zip(design.matrix[: len(weight)].T, design.products, strict=True):
        own = x != 0 if is_product else slice(None)
        median, spread = _median_and_spread(x[own], weight[own])
        if spread:
            away = np.abs(x[own] - median) / spread
            distance[own] = np.maximum(distance[own], away)
        spreads.append(np.hypot(median, spread) if is_product or not spread else spread)
    return np.array(spreads), np.maximum((FAR / distance) ** 4, 1e-24)
