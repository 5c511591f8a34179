"""The Kalman filter of a stationary AR(p) of unit variance, for every posterior draw at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from pybstan.arrays import Array

PARTICLES = 16
"""For each draw, how many values of the latent scores the filter carries."""


@dataclass(frozen=True)
class Process:
    """`ar` is (draws, p). Its matrices are (p, p, draws)."""

    ar: Array

    @cached_property
    def companion(self) -> Array:
        matrix = np.repeat(np.eye(self.ar.shape[1], k=-1)[:, :, None], len(self.ar), axis=2)
        matrix[0] = self.ar.T
        return matrix

    @cached_property
    def stationary(self) -> Array:
        """The first column of the covariance of p scores, by the Yule-Walker equations."""
        draws, lags = self.ar.shape
        system = np.tile(np.eye(lags), (draws, 1, 1))
        for k, j in np.ndindex(lags - 1, lags):
            system[:, k + 1, abs(k - j)] -= self.ar[:, j]
        return np.asarray(np.linalg.solve(system, np.eye(lags)[0]).T)

    def start(self) -> State:
        draws, lags = self.ar.shape
        return State(self, np.zeros((lags, 1, draws)), np.zeros((lags, lags, draws)))


@dataclass(frozen=True)
class State:
    """The last p scores, the latest first: their mean as (p, particles, draws), and by how much
    their covariance exceeds the stationary one."""

    process: Process
    mean: Array
    excess: Array

    @property
    def centre(self) -> Array:
        """Of the latest score, as (particles, draws)."""
        return np.asarray(self.mean[0])

    @property
    def spread(self) -> Array:
        variance = np.maximum(1 + self.excess[0, 0], 1e-15)
        return np.asarray(np.sqrt(variance))

    def after(self, steps: int) -> State:
        move = self.process.companion
        if steps != 1:
            move = np.linalg.matrix_power(move.transpose(2, 0, 1), steps).transpose(1, 2, 0)
        excess = np.einsum("ikd,jkd->ijd", np.einsum("ijd,jkd->ikd", move, self.excess), move)
        return State(self.process, np.einsum("ijd,jkd->ikd", move, self.mean), excess)

    def moved(self, innovation: Array) -> State:
        """Given that the latest score is centre + spread * innovation."""
        gain = (self.excess[0] + self.process.stationary) / self.spread
        mean = self.mean + gain[:, None] * innovation
        return State(self.process, mean, self.excess - gain[:, None] * gain)

    def first_particle(self) -> State:
        return replace(self, mean=self.mean[:, :1])

    def given(self, score: Array, rng: np.random.Generator) -> State:
        state = self
        if len(self.centre) > 1:
            log_weight = -0.5 * np.square((score - self.centre) / self.spread)
            state = self._taken(_resampled(np.exp(log_weight - log_weight.max(axis=0)), rng))
        return state.moved((score - state.centre) / self.spread)

    def given_between(self, low: Array, high: Array, rng: np.random.Generator) -> State:
        """A step of the fully adapted particle filter: resample, and then draw the latent score."""
        low, high = ((end - self.centre) / self.spread for end in (low, high))
        side = np.where(low > -high, -1, 1)
        near, far = np.minimum(side * low, side * high), np.maximum(side * low, side * high)
        below = special.ndtr(near)
        mass, state = special.ndtr(far) - below, self
        if len(self.centre) > 1:
            state = self._taken(picked := _resampled(mass + 1e-300, rng))
            side, near, far, below, mass = (
                np.take_along_axis(x, picked, 0) for x in (side, near, far, below, mass)
            )
        drawn = special.ndtri(below + mass * rng.random((PARTICLES, len(self.spread))))
        # Where the mass underflows, all of it lies at the end that is nearest to the centre.
        return state.moved(side * np.where(np.isinf(drawn), far, drawn.clip(near, far)))

    def _taken(self, picked: Array) -> State:
        return replace(self, mean=np.take_along_axis(self.mean, picked[None], 1))


def _resampled(weight: Array, rng: np.random.Generator) -> Array:
    """Systematic resampling along the first axis, in which each single pick is a random one."""
    ends = np.cumsum(weight, axis=0)
    places = (np.arange(PARTICLES)[:, None] / PARTICLES + rng.random(weight.shape[1])) % 1
    return np.asarray((ends[:-1, None] < places * ends[-1]).sum(axis=0))
