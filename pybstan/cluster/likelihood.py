"""A shard's log-likelihood, from the same Stan program as a whole table's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.cluster.partitions import Shard, in_blocks
from pybstan.engine.data import Placement
from pybstan.engine.target import Target, placed_target
from pybstan.model.model import Model
from pybstan.progress import progress_bar

BLOCK_CELLS = 2_000_000
"""Rows times columns that Stan reads at once. This bounds a worker's memory."""
Gradients = tuple[Array, Array] | None
"""A log density and its gradient at some points, or None if one of them is impossible."""


@dataclass(frozen=True)
class Likelihood:
    """All that a worker needs beside the rows: the map from z to the model, on no rows."""

    placement: Placement

    @classmethod
    def of(cls, placement: Placement) -> Likelihood:
        return cls(placement.on_rows(placement.layout.model.take(np.empty(0, int))))

    def prior_gradients(self, points: Array) -> Gradients:
        """Of the log prior of z, which has the map's Jacobian."""
        return self._on(self.placement.layout.model, lambda target: _gradients(target, points))

    def gradients(self, shard: Shard, points: Array) -> Gradients:
        """Of the log-likelihood in z. Stan gives the log posterior, so the prior is taken out."""
        if (prior := self.prior_gradients(points)) is None:
            return None
        value, gradient = np.zeros(len(points)), np.zeros_like(points)
        for found in self._blocks(shard, lambda target: _gradients(target, points)):
            if found is None:
                return None
            value += found[0] - prior[0]
            gradient += found[1] - prior[1]
        return value, gradient

    def at(self, values: Array, shard: Shard) -> Array:
        """At rows of the model's values; -inf where they are impossible."""
        found = self._blocks(shard, lambda target: target.log_likelihood(values))
        return sum(found, np.zeros(len(values)))

    def _blocks[T](self, shard: Shard, work: Callable[[Target], T]) -> Iterator[T]:
        layout = self.placement.layout
        most = BLOCK_CELLS // (layout.size + 4)
        return in_blocks(shard, layout.model.spec, most, lambda model: self._on(model, work))

    def _on[T](self, model: Model, work: Callable[[Target], T]) -> T:
        with (
            progress_bar(False) as bar,
            placed_target(self.placement.on_rows(model), bar) as target,
        ):
            return work(target)


def _gradients(target: Target, points: Array) -> Gradients:
    found = target.program.gradients(points)
    return found if found and all(np.isfinite(part).all() for part in found) else None
