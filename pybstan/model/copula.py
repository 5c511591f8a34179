"""What the Gaussian copula of ar() knows of each row's normal score."""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.model.model import Model
from pybstan.model.timeline import START


@dataclass(frozen=True)
class ScoreEnds:
    """A row's score lies between those of the CDF at `low` and at `high`, and is latent unless they
    are equal. An end at the upper bound stands for P(Y < bound)."""

    low: Array
    high: Array

    @property
    def exact(self) -> Array:
        return np.asarray(self.low == self.high)

    def take(self, rows: Array) -> ScoreEnds:
        return ScoreEnds(self.low[rows], self.high[rows])


def score_ends(model: Model, low: Array, high: Array, lower: Array, upper: Array) -> ScoreEnds:
    """For values of y in (low, high], between the given bounds.

    A y on a bound that has no mass would have an infinite score. All that the copula takes from
    it is its rank: it is nearer to the bound than any fitted y that is not on one.
    """
    seen, exact = model.observations, low == high
    mass = [kind == "mass" for kind in model.family.on_bounds]
    reach = [
        0 if has_mass else np.minimum(away[away > 0].min(initial=np.inf), (upper - lower) / 2)
        for has_mass, away in zip(mass, (seen.y - seen.lower, seen.upper - seen.y), strict=True)
    ]
    with np.errstate(invalid="ignore"):
        bottom, top = exact & (low == lower), exact & (low == upper)
        low, high = np.where(top, upper - reach[1], low), np.where(bottom, lower + reach[0], high)
    open_below = bottom | (low < lower) | ((low == lower) & (not mass[0]))
    return ScoreEnds(np.where(open_below, -np.inf, low), np.where(high >= upper, np.inf, high))


def fitted_ends(model: Model) -> ScoreEnds:
    seen = model.observations
    return score_ends(model, seen.low, seen.high, seen.lower, seen.upper)


def latent_rows(model: Model) -> Array:
    """Which fitted rows have a latent score."""
    if model.dependence is None:
        return np.zeros(len(model.table), bool)
    return np.asarray((model.likelihood_weight > 0) & ~fitted_ends(model).exact)


def restarts(gaps: Array, exact: Array, lags: int) -> Array:
    """For each row of a timeline, the latest row from which a filter can start and be exact at it.

    That is the start of its series, or the first of `lags` exact rows in successive steps.
    """
    place = np.arange(len(gaps))
    first = np.maximum.accumulate(np.where(exact, np.where(gaps == 1, 0, place), place + 1))
    complete = place - first + 1 >= lags
    return np.maximum.accumulate(np.where(complete, place - lags + 1, place * (gaps == START)))
