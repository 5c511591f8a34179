"""Coordinates in which a Gaussian also holds what few rows inform.

However long a table is, a rare level's coefficient or the cut point of an untouched bound stays
skewed. Along each such direction, a normal score is mapped to the true posterior's quantile.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from pybstan.arrays import Array
from pybstan.engine.data import RATES
from pybstan.engine.layout import Layout
from pybstan.engine.straightening import MOST_BENT, PROFILE, quantile_function
from pybstan.methods.importance import Density, Proposal

WIDE = 0.03
"""A predictor's posterior sd, as a share of a large effect, under which it is all but normal."""
FURTHEST = 4.0
"""Past this score a bend goes on in a straight line, so that far proposals stay finite."""


@dataclass(frozen=True)
class Bent:
    """A posterior in scores that should be standard normal. `axes` are orthonormal rows."""

    posterior: Density
    gaussian: Proposal
    axes: Array
    levels: Array
    shares: Array

    @property
    def row_count(self) -> int:
        return self.posterior.row_count

    def draws_at(self, points: Array) -> Array:
        return self.posterior.draws_at(self._placed(points)[0])

    def evaluate(self, points: Array) -> tuple[Array, Array]:
        z, log_jacobian = self._placed(points)
        draws, log_density = self.posterior.evaluate(z)
        return draws, log_density + log_jacobian

    def _placed(self, points: Array) -> tuple[Array, Array]:
        """A score x on an axis becomes level + sum_k share_k (exp(rate_k x) - 1) / rate_k."""
        x = points @ self.axes.T
        near = x.clip(-FURTHEST, FURTHEST)[..., None]
        slope = (self.shares * np.exp(RATES * near)).sum(axis=-1)
        bent = self.levels + (self.shares * near * exprel(RATES * near)).sum(axis=-1)
        bent += slope * (x - near[..., 0])
        return self.gaussian.place(points + (bent - x) @ self.axes), np.log(slope).sum(axis=1)


def wide_axes(posterior: Density, gaussian: Proposal, layout: Layout, rows: Array) -> Array:
    """The direction in which some row's predictor is least certain, then the next, given that."""
    steps = 0.01 * np.eye(layout.size)
    up, down = np.split(posterior.draws_at(gaussian.place(np.vstack([steps, -steps]))), 2)
    parts = []
    for block in layout.blocks.values():
        slopes = (up - down)[:, block.place].T / (0.02 * block.guess.spread)
        if block.basis is not None and block.design is not None:
            slopes = block.basis.columns(block.design.matrix[rows]) @ slopes
        parts.append(slopes)
    slopes, axes = np.vstack(parts), np.empty((0, layout.size))
    while len(axes) < MOST_BENT and (sd := np.linalg.norm(slopes, axis=1)).max() > WIDE:
        axes = np.vstack([axes, slopes[sd.argmax()] / sd.max()])
        slopes -= np.outer(slopes @ axes[-1], axes[-1])
    return axes


def bends(posterior: Density, gaussian: Proposal, axes: Array) -> tuple[Array, Array]:
    """Each axis's level and shares, from the posterior's profile along it."""
    if not len(axes):
        return np.empty(0), np.empty((0, len(RATES)))
    points = (PROFILE[:, None] * axes[:, None]).reshape(-1, axes.shape[1])
    profiles = posterior.evaluate(gaussian.place(points))[1].reshape(len(axes), -1)
    levels, shares = zip(*map(quantile_function, profiles), strict=True)
    return np.array(levels), np.array(shares)
