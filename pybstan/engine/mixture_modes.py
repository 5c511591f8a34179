"""Expectation-maximisation for the mixtures, from several starts (Dempster et al. 1977).

The E-step uses `pybstan.distributions`. The M-step is Stan's optimiser on the expected log density.
"""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.engine.draws import predictive_at
from pybstan.engine.layout import Layout
from pybstan.engine.target import Target
from pybstan.model.predictive import memberships
from pybstan.stan.program import Output


@dataclass(frozen=True)
class Climb:
    """A run of EM: the objective after each step, the mode, and the memberships there."""

    objective: list[float]
    mode: Output
    memberships: Array


def partitions(layout: Layout, rng: np.random.Generator, starts: int) -> list[Array]:
    """Memberships to start from: cuts of the rows' ranks, then a cut at their widest gaps."""
    family, rows = layout.model.family, layout.model.observations
    assert family.partition is not None
    count, weight = len(family.components), layout.model.design_weight
    place = _distribution_at(layout, layout.start).cdf(rows.typical)[0]
    order = np.argsort(place, kind="stable")
    rank = np.empty(len(order))
    rank[order] = (np.cumsum(weight[order]) - weight[order] / 2) / weight.sum()
    cuts = []
    for start in range(starts):
        # Even shares first, then cuts that move along the range.
        shares = np.ones(count) if start == 0 else np.roll(np.r_[3.0, np.ones(count - 1)], start)
        shares = shares if start <= count else rng.dirichlet(np.ones(count)) + 0.02
        cuts.append(np.cumsum(shares)[:-1] / shares.sum())
    parts = [np.eye(count)[family.partition(rank, own)] for own in cuts]
    guesses = [0.98 * part + 0.02 / count for part in parts]
    working = layout.location.guess.start
    if family.location.alias and isinstance(working, np.ndarray) and len(order) > 4 * count:
        # A small component that stands apart. Each end keeps two rows.
        left = layout.rough.location.residuals(working)
        ordered = np.sort(left)[1:-1]
        widest = np.sort(ordered[np.argsort(np.diff(ordered))[1 - count :]])
        guesses.append(np.eye(count)[np.searchsorted(widest, left)])
    return guesses


def memberships_at_start(layout: Layout) -> Array:
    return _memberships(layout, layout.start)[1]


def climb(target: Target, shares: Array, iterations: int) -> Climb | None:
    """EM from these memberships, or None if it meets an impossible point."""
    point, objective = np.zeros(target.layout.size), []
    for _ in range(iterations):
        target.set_rows(memberships=shares)
        if (found := target.mode(point)) is None:
            break
        point = found.z[0]
        height, shares = _expect(target.layout, found)
        objective.append(height)
        if len(objective) > 1 and objective[-1] - objective[-2] < 1e-6:
            break
    # EM crawls where components overlap, so the last step climbs the objective itself.
    target.set_rows()
    if (found := target.mode(point)) is None:
        return None
    height, shares = _expect(target.layout, found)
    return Climb([*objective, height], found, shares)


def _distribution_at(layout: Layout, values: Array) -> Distribution:
    point = predictive_at(layout, values)
    return point.distribution(point.rows(), checked=False)


def _memberships(layout: Layout, values: Array) -> tuple[Array, Array]:
    total, shares = memberships(layout.model.observations, _distribution_at(layout, values))
    return total[0], shares[0]


def _expect(layout: Layout, found: Output) -> tuple[float, Array]:
    """The log posterior density at a point, and each row's memberships there."""
    log_likelihood, shares = _memberships(layout, found.draw[0])
    return float(found.log_prior[0] + layout.model.likelihood_weight @ log_likelihood), shares
