"""The measured rows of each series, and the filter that runs along them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions.conditioned import normal_score
from pybstan.model.copula import ScoreEnds, restarts
from pybstan.model.kalman import Process, State
from pybstan.model.model import Rows
from pybstan.model.predictive import Predictive
from pybstan.model.terms.autocorrelation import AR
from pybstan.model.timeline import START

BATCH = 64
MEMORY = 100
"""The most latent scores that a filter looks back over. A rounded row counts as ten."""
BEYOND = 4.0
"""The score of a new reading that lies outside a draw's support."""


def batches[T](items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    items = iter(items)
    return iter(lambda: list(islice(items, size)), [])


@dataclass(frozen=True)
class History:
    """Measured rows by series and time. `order` has their positions in all `sources` together."""

    sources: tuple[Rows, ...]
    order: Array
    gaps: Array
    ends: ScoreEnds
    lags: int

    @cached_property
    def exact(self) -> Array:
        return self.ends.exact

    @cached_property
    def first_needed(self) -> Array:
        """For each row, where the filter must start."""
        rounded = np.isfinite(self.ends.low) & np.isfinite(self.ends.high)
        latent = np.cumsum(np.where(rounded, 10, 1) * ~self.exact)
        forgotten = np.searchsorted(latent, latent - MEMORY, side="left")
        return np.maximum(restarts(self.gaps, self.exact, self.lags), forgotten)

    def scores(self, fit: Predictive, places: Array) -> tuple[Array, Array]:
        """The ends of some rows' scores, each as (rows, draws)."""
        found, start = np.empty((2, len(places), fit.size)), 0
        for rows in self.sources:
            own = np.flatnonzero(
                (self.order[places] >= start) & (self.order[places] < start + len(rows))
            )
            if len(own):
                part, ends = self.order[places[own]] - start, self.ends.take(places[own])
                dist = fit.distribution(rows, part)
                found[:, own] = normal_score(dist, ends.low, ends.low == rows.upper[part]).T
                if not ends.exact.all():
                    found[1, own] = normal_score(dist, ends.high).T
            start += len(rows)
        low, high = found
        return np.where(low == np.inf, BEYOND, low), np.where(high == -np.inf, -BEYOND, high)

    def states(self, fit: Predictive, wanted: Array) -> Iterator[tuple[int, State]]:
        """The filter's state after each of some rows, whose places are sorted and distinct."""
        first, process = self.first_needed[wanted], Process(fit.draws[AR])
        first = np.maximum(first, np.r_[0, wanted[:-1] + 1])
        needed = (place for a, b in zip(first, wanted, strict=True) for place in range(a, b + 1))
        state, before, rng, asked = process.start(), -2, fit.generator("latent"), set(wanted)
        for batch in batches(needed):
            for place, low, high in zip(batch, *self.scores(fit, np.array(batch)), strict=True):
                fresh = self.gaps[place] == START or place != before + 1
                state, before = process.start() if fresh else state.after(self.gaps[place]), place
                if not self.exact[place]:
                    state = state.given_between(low, high, rng)
                else:
                    state = state.given(np.where(np.isinf(low), high, low), rng)
                    if self.exact[self.first_needed[place] : place].all():
                        state = state.first_particle()
                if place in asked:
                    yield place, state
