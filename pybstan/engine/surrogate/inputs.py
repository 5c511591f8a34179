"""The variables of a surrogate: those of the model's values that the likelihood depends on.

A parameter without a formula enters as exp(sign * value). The log-likelihood is close to a multiple
of the value plus a low polynomial in that, even where the data bound it on one side only, as for
the cut point of a bound that no row touches.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import Polynomial

from pybstan.arrays import Array, StanData
from pybstan.engine.layout import Layout
from pybstan.engine.target import Target
from pybstan.families.base import REAL

_QUANTILES = np.array([0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
_FLAT = 5.0
"""This far from its centre, exp(sign * value) is all but 0."""


@dataclass(frozen=True)
class Inputs:
    """Places among the model's values. The first few, which have a sign, are warped."""

    places: Array
    centre: Array
    sign: Array
    # The log-likelihood's slope in sign * value, far out on its flat side.
    events: Array

    @classmethod
    def fitted(cls, target: Target, values: Array, places: Array) -> Self | None:
        """Each warp is fitted to the log-likelihood's slope along its axis."""
        scalar = np.isin(places, scalar_places(target.layout))
        warped, middle = places[scalar], np.median(values, axis=0)
        along = np.tile(middle, (len(warped), len(_QUANTILES), 1))
        steps = np.quantile(values[:, warped], _QUANTILES, axis=0).T - middle[warped, None]
        along[np.arange(len(warped)), :, warped] += steps
        warps = np.empty((0, 2))
        if len(warped):
            heights, slopes = target.likelihood_gradients(along.reshape(-1, len(middle)))
            if not np.isfinite(heights).all():
                return None
            slopes = slopes.reshape(len(warped), len(_QUANTILES), -1)
            own = slopes[np.arange(len(warped)), :, warped]
            warps = np.array([_warp(*pair) for pair in zip(steps, own, strict=True)])
        places = np.r_[warped, places[~scalar]]
        centre, (sign, events) = values[:, places].mean(axis=0), warps.T
        away = sign * (values[:, warped] - centre[: len(sign)])
        centre[: len(sign)] += sign * np.log(np.exp(away).mean(axis=0))
        return cls(places, centre, sign, events)

    def data(self, sampled: Array) -> StanData:
        """For a program that has only the `sampled` values."""
        sizes = {"n_inputs": len(self.places), "n_warped": len(self.sign)}
        own = {"input_centre": self.centre, "warp_sign": self.sign, "events": self.events}
        return {"input": np.cumsum(sampled)[self.places], **sizes, **own}

    def at(self, values: Array) -> Array:
        x, count = values[:, self.places] - self.centre, len(self.sign)
        signed = self.sign * x[:, :count]
        warped = np.expm1(signed)
        x[:, :count] = warped
        return np.asarray(x)

    def off_the_flat(self, values: Array) -> Array:
        """The values, moved up to where a slope in the warped ones still has digits."""
        moved, own = values.copy(), self.places[: len(self.sign)]
        limit = self.sign * self.centre[: len(own)] - _FLAT
        moved[:, own] = self.sign * np.maximum(self.sign * values[:, own], limit)
        return moved

    def value(self, x: Array, log_likelihood: Array) -> Array:
        """Less the events' term."""
        warped = x[:, : len(self.sign)]
        return np.asarray(log_likelihood - (np.log1p(warped) - warped) @ self.events)

    def gradient(self, x: Array, by_value: Array) -> Array:
        """From a gradient in the values to one in the inputs, less that of the events' term."""
        found, count = by_value[:, self.places], len(self.sign)
        found[:, :count] = (self.sign * found[:, :count] - self.events) / (1 + x[:, :count])
        found[:, :count] += self.events
        return found


def scalar_places(layout: Layout) -> Array:
    """The coordinates that belong to no formula, and are a log, a logit or a cut point."""
    places = [
        np.arange(block.place.start, block.place.stop)
        for block in layout.blocks.values()
        if block.basis is None
        and (block.link != "identity" or block.term.parameter.support == REAL)
    ]
    return np.concatenate([*places, layout.lags])


def _warp(step: Array, slope: Array) -> tuple[int, float]:
    """The sign for which a cubic in exp(sign * step) fits better, and the events it implies."""
    fits = []
    for sign in (1, -1):
        power = np.exp(np.clip(sign * step, -30, 30))
        cubic = Polynomial.fit(power, slope, 3, w=1 / np.clip(power, 0.01, 1), full=True)[0]
        # Over a short range, the polynomial alone does as well.
        events = max(sign * float(cubic(0)), 0) * (np.ptp(step) > 0.5)
        fits.append((np.linalg.norm(cubic(power) - slope), sign, events))
    return min(fits)[1:]
