"""Draws from a Gaussian approximation, weighted by Pareto-smoothed importance sampling."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import gammaln, softmax

from pybstan.arrays import Array
from pybstan.methods.base import Request, Result, result_of
from pybstan.model.copula import latent_rows
from pybstan.model.model import Model
from pybstan.results.convergence import GOOD_K_HAT, MAX_K_HAT

HEAVY_SHARE, HEAVY_DF, HEAVY_SCALE = 0.2, 3, 1.4
ROW_BUDGET = 3e8
"""Rows times draws that are scored before a near-perfect Gaussian is taken as it is."""
MOST_SCORED = 1e10
"""Past these rows times draws, a correction takes fewer proposals, down to an eighth of them."""
ADAPT_LIMIT = 300


class Density(Protocol):
    """A posterior in z: one program's `Target`, or a sum over shards."""

    @property
    def row_count(self) -> int: ...

    def evaluate(self, points: Array) -> tuple[Array, Array]:
        """Stan's draws at some z, and their log density."""

    def draws_at(self, points: Array) -> Array:
        """Those draws alone, which need no row. No call of `evaluate` may follow."""


@dataclass(frozen=True)
class Proposal:
    """A Gaussian in z, mixed with a wider Student-t that finds what the Gaussian's tails miss.

    `root` is a square root of the covariance, or the sds where that is diagonal.
    """

    mean: Array
    root: Array

    @classmethod
    def standard(cls, size: int) -> Proposal:
        return cls(np.zeros(size), np.ones(size))

    @classmethod
    def matching(
        cls, points: Array, weight: Array | None = None, diagonal: bool = False
    ) -> Proposal:
        mean = np.average(points, axis=0, weights=weight)
        if diagonal or points.shape[1] > ADAPT_LIMIT:
            return cls(mean, np.sqrt(np.average((points - mean) ** 2, axis=0, weights=weight)))
        covariance = np.atleast_2d(np.cov(points.T, aweights=weight))
        return cls(mean, np.linalg.cholesky(covariance + 1e-9 * np.diag(np.diag(covariance))))

    def place(self, standard: Array) -> Array:
        return self.mean + (standard * self.root if self.root.ndim == 1 else standard @ self.root.T)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Standardised points, and their log density up to a constant."""
        size = len(self.mean)
        widen = HEAVY_SCALE * np.sqrt(HEAVY_DF / rng.chisquare(HEAVY_DF, count))
        widen[rng.random(count) > HEAVY_SHARE] = 1
        standard = rng.standard_normal((count, size)) * widen[:, None]
        return standard, self.log_density(standard)

    @staticmethod
    def log_density(standard: Array) -> Array:
        size, square = standard.shape[1], (standard**2).sum(axis=1)
        heavy = (
            gammaln((HEAVY_DF + size) / 2)
            - gammaln(HEAVY_DF / 2)
            - size * np.log(HEAVY_SCALE * np.sqrt(HEAVY_DF / 2))
            - (HEAVY_DF + size) / 2 * np.log1p(square / (HEAVY_DF * HEAVY_SCALE**2))
        )
        return np.asarray(
            np.logaddexp(np.log1p(-HEAVY_SHARE) - square / 2, np.log(HEAVY_SHARE) + heavy)
        )


@dataclass(frozen=True)
class Weighted:
    """Proposed points with Stan's draws, raw log ratios and smoothed weights."""

    standard: Array
    draws: Array
    log_density: Array
    log_ratio: Array
    weight: Array
    k_hat: float

    @property
    def ess(self) -> float:
        return float(1 / (self.weight @ self.weight))


def smooth(log_ratio: Array) -> tuple[Array, float]:
    """Pareto-smoothed weights that sum to 1, and k-hat. Impossible draws get no weight."""
    possible = np.isfinite(log_ratio)
    weight = np.zeros(len(log_ratio))
    if possible.sum() < 30 or np.sort(log_ratio)[-30] < log_ratio.max() - 500:
        weight[np.argmax(log_ratio)] = 1
        return weight, np.inf
    if np.ptp(log_ratio[possible]) < 1e-9:
        return possible / possible.sum(), 0.0
    with np.errstate(all="ignore"):
        # ArviZ's argument is a log-likelihood to take out, hence the sign.
        smoothed, k_hat = array_stats.psislw(-log_ratio[possible])
    weight[possible] = softmax(smoothed)
    return weight, float(k_hat)


def weigh(target: Density, proposal: Proposal, count: int, request: Request) -> Weighted:
    standard, log_proposal = proposal.draw(count, request.rng)
    draws, log_density = target.evaluate(proposal.place(standard))
    log_ratio = log_density - log_proposal
    return Weighted(standard, draws, log_density, log_ratio, *smooth(log_ratio))


def weigh_adaptively(target: Density, proposal: Proposal, count: int, request: Request) -> Weighted:
    """Weighted draws. Where the weights are uneven, the proposal is refitted to them first."""
    request.progress.stage("Checking the approximation", 3)
    found = weigh(target, proposal, count, request)
    size = len(proposal.mean)
    for _ in range(2):
        request.progress.advance()
        if found.ess < 10 or (found.ess > 0.55 * count and found.k_hat < GOOD_K_HAT):
            break
        points = proposal.place(found.standard)
        proposal = Proposal.matching(points, found.weight, diagonal=found.ess < 15 * size)
        found = weigh(target, proposal, count, request)
    return found


def resample(weight: Array, count: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Systematic resampling, and the effective size of the draws that it picks.

    A draw's repeats stay side by side, where an ESS from autocorrelations, as ArviZ's, sees them.
    """
    places = (rng.random() + np.arange(count)) / count
    picked = np.searchsorted(np.cumsum(weight) / weight.sum(), places).clip(
        max=np.flatnonzero(weight)[-1]
    )
    ess = count**2 / (np.bincount(picked) ** 2).sum()
    return picked, float(min(ess, 1 / (weight @ weight)))


def corrected(target: Density, proposal: Proposal, request: Request, **details: Any) -> Result:
    """A method's result: its Gaussian's draws, corrected towards the true posterior."""
    total = request.chains * request.draws
    count = max(2 * total, 2000)
    if target.row_count * count > ROW_BUDGET and (result := _as_it_is(target, proposal, request)):
        return replace(result, details=result.details | details)
    count = min(count, max(count // 8, int(MOST_SCORED / max(target.row_count, 1))))
    found = weigh_adaptively(target, proposal, count, request)
    picked, ess = resample(found.weight, total, request.rng)
    stats = {"lp": found.log_density[picked]}
    return result_of(request, found.draws[picked], stats, k_hat=found.k_hat, ess=ess, **details)


def _as_it_is(target: Density, proposal: Proposal, request: Request) -> Result | None:
    """On a large table: the Gaussian's own draws, if a smaller check finds nothing to correct."""
    request.progress.stage("Checking the approximation")
    count = max(100, int(ROW_BUDGET / 3 / target.row_count))
    found = weigh(target, proposal, count, request)
    if found.k_hat >= MAX_K_HAT:  # From 100 points, that happens by chance once in fifty times.
        found = weigh(target, proposal, 4 * count, request)
    size, square = len(proposal.mean), (found.standard**2).sum(axis=1)
    error = (found.log_density + square / 2)[square < size + 4 * np.sqrt(2 * size)]
    # No mean is off by more than this many posterior sds.
    if not (np.isfinite(error).all() and error.std() < 0.07 and found.k_hat < MAX_K_HAT):
        return None
    total = request.chains * request.draws
    standard = request.rng.standard_normal((total, size))
    draws = target.draws_at(proposal.place(standard))
    stats = {"lp": error.mean() - (standard**2).sum(axis=1) / 2}
    return result_of(
        request, draws, stats, k_hat=found.k_hat, ess=total * float(np.exp(-error.var()))
    )


def refusal(model: Model) -> str | None:
    """That of every method which weighs proposals."""
    if count := int(latent_rows(model).sum()):
        return f"ar() gives {count:,} censored, rounded or boundary rows a latent score each"
    return None
