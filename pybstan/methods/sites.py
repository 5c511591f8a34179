"""The Gaussian sites of expectation propagation, and their refinement against a cavity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pybstan.arrays import Array
from pybstan.cluster.likelihood import Gradients, Likelihood
from pybstan.cluster.partitions import Shard
from pybstan.methods.importance import Proposal

REACH = np.sqrt(3)
"""The outer nodes of the three-point Gauss-Hermite rule, in sds."""
NEAR = 1.0
"""A site holds within this many sds of where it was fitted."""


@dataclass(frozen=True)
class Site:
    """The factor exp(shift' z - z' precision z / 2). The sum of two is their product."""

    precision: Array
    shift: Array

    def __add__(self, other: Site) -> Site:
        return Site(self.precision + other.precision, self.shift + other.shift)

    def __sub__(self, other: Site) -> Site:
        return self + other * -1

    def __mul__(self, power: float) -> Site:
        return Site(power * self.precision, power * self.shift)

    def gaussian(self) -> Proposal | None:
        """Its mean and the symmetric root of its covariance, or None if it has no finite mass."""
        strength, axes = np.linalg.eigh(self.precision)
        if not strength.min() > 0:
            return None
        root = (axes / np.sqrt(strength)) @ axes.T
        return Proposal(root @ (root @ self.shift), root)

    def at(self, points: Array) -> Array:
        """Its log."""
        return np.asarray(
            points @ self.shift - ((points @ self.precision) * points).sum(axis=1) / 2
        )

    def expected(self, over: Proposal) -> float:
        """The mean of its log over a Gaussian."""
        second = np.outer(over.mean, over.mean) + over.root @ over.root.T
        return float(self.shift @ over.mean - (self.precision * second).sum() / 2)


@dataclass(frozen=True)
class Refined:
    """A new site, and the mean of the true log factor over the approximation that it began at."""

    site: Site
    height: float


def fitted_site(log_factor: Callable[[Array], Gradients], over: Proposal) -> Refined | None:
    """The site whose gradient and curvature have the factor's means over a Gaussian.

    Cavity times site then meets Stein's identities for the tilted distribution's mean and
    covariance, with the expectations taken over that Gaussian. They need 2p + 1 gradients.
    """
    steps = REACH * over.root.T
    if (found := log_factor(over.mean + np.vstack([steps, -steps, 0 * steps[:1]]))) is None:
        return None
    height, slope = (x[-1] + (x[:-1] - x[-1]).sum(axis=0) / (2 * REACH**2) for x in found)
    up, down = np.split(found[1][:-1], 2)
    precision = np.linalg.solve(2 * steps, down - up)
    precision = (precision + precision.T) / 2
    return Refined(Site(precision, precision @ over.mean + slope), float(height))


def refined(
    likelihood: Likelihood, cavity: Site, site: Site, most_steps: int, shard: Shard
) -> Refined | None:
    """A shard's new site, by Newton steps towards its tilted distribution: cavity times likelihood.

    One step is enough unless the shard moves the approximation far, as when it alone has a level.
    """
    fit, over = (
        partial(fitted_site, partial(likelihood.gradients, shard)),
        (cavity + site).gaussian(),
    )
    if over is None or (first := fit(over)) is None:
        return None
    last = first
    for _ in range(most_steps - 1):
        tilted = (cavity + last.site).gaussian()
        if tilted is None or gaps(over, tilted)[0] < NEAR or (again := fit(tilted)) is None:
            break
        gain = lower_bound(again.height + cavity.expected(tilted), tilted)
        if gain < lower_bound(last.height + cavity.expected(over), over):
            break
        over, last = tilted, again
    return Refined(last.site, first.height)


def lower_bound(height: float, over: Proposal) -> float:
    """The evidence lower bound up to a constant: the mean log density plus the entropy."""
    return height + float(np.linalg.slogdet(over.root)[1])


def gaps(old: Proposal, new: Proposal) -> tuple[float, float]:
    """How far the mean has moved, in the new sds, and the largest log ratio of two sds."""
    ratios = np.linalg.svd(np.linalg.solve(new.root, old.root), compute_uv=False)
    moved = np.linalg.norm(np.linalg.solve(new.root, new.mean - old.mean))
    return float(moved), float(np.abs(np.log(ratios)).max())
