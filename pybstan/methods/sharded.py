"""The true posterior as a sum over shards, against which expectation propagation is checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pybstan.arrays import Array
from pybstan.cluster.likelihood import Likelihood
from pybstan.cluster.partitions import Shard
from pybstan.cluster.workers import Workers
from pybstan.engine.target import Target
from pybstan.methods.sites import Site

NEGLIGIBLE_RMS, NEGLIGIBLE_SHARE = 0.02, 0.05
"""Of the error in the log density: in the bulk, and in a tail as a share of the fall to there."""


@dataclass(frozen=True)
class Sharded:
    """`prior` is the program on no rows, and each shard has its site.

    The first points are scored on every shard. Shards whose sites proved exact there are not read
    for later points, so a skewed coefficient of one shard's level costs only that shard's rows.
    """

    prior: Target
    likelihood: Likelihood
    shards: Sequence[Shard]
    sites: Sequence[Site]
    workers: Workers
    # By a shard's number: its log-likelihood less its log site, where that is constant.
    exact: dict[int, float] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        share = 1 - len(self.exact) / len(self.shards)
        return round(self.prior.layout.model.fitted_rows * share)

    def draws_at(self, points: Array) -> Array:
        return self.prior.draws_at(points)

    def evaluate(self, points: Array) -> tuple[Array, Array]:
        draws, log_density = self.prior.evaluate(points, scored=False)
        if not (possible := np.isfinite(log_density)).any():
            return draws, log_density
        score, points = partial(self.likelihood.at, draws[possible]), points[possible]
        read = [k for k in range(len(self.shards)) if k not in self.exact]
        found = self.workers.run("Checking", [(score, self.shards[k]) for k in read])
        total = log_density[possible] + sum(
            self.sites[k].at(points) + c for k, c in self.exact.items()
        )
        errors = {}
        for k, log_likelihood in zip(read, found, strict=True):
            total += log_likelihood
            errors[k] = log_likelihood - self.sites[k].at(points)
        if not self.exact and np.isfinite(total).all():
            self.exact.update(_exact(errors, total.max() - total, points.shape[1]))
        log_density[possible] = total
        return draws, log_density


def _exact(errors: dict[int, Array], fall: Array, size: int) -> dict[int, float]:
    """The mean errors of as many shards as have a negligible one together."""
    bulk, exact, together = fall < size + 3, {}, np.zeros(len(fall))
    if bulk.sum() < 30:
        return {}
    for k in sorted(errors, key=lambda k: errors[k][bulk].std()):
        level = float(errors[k][bulk].mean())
        together += errors[k] - level
        if (
            together[bulk].std() > NEGLIGIBLE_RMS
            or (together > NEGLIGIBLE_SHARE * (1 + fall)).any()
        ):
            break
        exact[k] = level
    return exact
