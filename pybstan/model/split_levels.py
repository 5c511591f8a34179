"""Levels of a factor whose rows fall into two clusters.

A robust family can fit either cluster and take the other for outliers, so the level's coefficient
has two modes. A climb from a fit to all the rows finds only one of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.model.least_squares import LeastSquares

OUTLIER_DENSITY = 0.05
"""That of an outlier, as a share of the density at a cluster's centre."""
APART, MOST_LEAD = 4.0, 9.0
"""Two clusters are this many sds apart, and one leads by at most this much in log-likelihood."""
MOST_SWAPS = 3


@dataclass(frozen=True)
class _Split:
    """A level's rows, their weights in a fit to either cluster, and the first one's lead."""

    rows: Array
    first: Array
    second: Array
    lead: float


def cluster_weights(
    table: pd.DataFrame, fit: LeastSquares, scores: Array, measured: Array, trust: Array
) -> Iterator[Array]:
    """Rows' weights that fit each split level to its likelier cluster, then one level to its other.

    `scores` and `trust` are the standardised residuals and the weights of an M-estimate.
    """
    found = (_split(rows, scores[rows], measured[rows]) for rows in _levels(table, fit, measured))
    splits = [split for split in found if split and _has_own_coefficient(fit, split.rows)]
    if not splits:
        return
    trust = trust.copy()
    for split in splits:
        trust[split.rows] = split.first
    yield trust
    for split in sorted(splits, key=lambda split: split.lead)[:MOST_SWAPS]:
        swapped = trust.copy()
        swapped[split.rows] = split.second
        yield swapped


def _levels(table: pd.DataFrame, fit: LeastSquares, measured: Array) -> Iterator[Array]:
    """The measured rows of each level, and of each cell, that the design has columns enough for."""
    width, rows = fit.columns.shape[1], np.flatnonzero(measured)
    factors = [[name] for name in table if table[name].nunique() <= width] if width > 1 else []
    for names in factors + [[name for (name,) in factors]] * (len(factors) > 1):
        cells = table.iloc[rows].groupby(names, observed=True).indices
        if len(cells) <= width:
            yield from (rows[places] for places in cells.values())


def _split(rows: Array, scores: Array, weight: Array) -> _Split | None:
    centres = np.quantile(scores, np.linspace(0, 1, 21), method="nearest")
    nearness = np.exp(-0.5 * (scores - centres[:, None]) ** 2)
    height = np.log(OUTLIER_DENSITY + nearness) @ weight
    first = int(np.argmax(height))
    others = np.where(np.abs(centres - centres[first]) > APART, height, -np.inf)
    second = int(np.argmax(others))
    if (lead := float(height[first] - others[second])) > MOST_LEAD:
        return None
    return _Split(rows, nearness[first] + 1e-6, nearness[second] + 1e-6, lead)


def _has_own_coefficient(fit: LeastSquares, rows: Array) -> bool:
    """Whether the design can shift these rows and no others."""
    indicator = np.zeros(len(fit.weight))
    indicator[rows] = 1
    return bool(np.abs(fit.columns @ fit.project(indicator) - indicator).max() < 1e-3)
