"""The `log_likelihood` and `posterior_predictive` groups, computed only for the rows read."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp
from xarray.backends import BackendArray
from xarray.core import indexing

from pybstan.arrays import Array
from pybstan.distributions.conditioned import Conditioned, at_score
from pybstan.families.base import Kind
from pybstan.model.model import Rows
from pybstan.model.paths import path_scores
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.results.fitted import Fitted

UNWEIGHTED = "unweighted_log_likelihood"
"""The group's name where rows do not count once each. ArviZ would take them to, and so refuses."""
POINTWISE_GROUPS = ("log_likelihood", UNWEIGHTED, "posterior_predictive", "prior_predictive")
SEED_BLOCK = 64
"""Rows that share one random stream, so that any slice of the simulations equals the whole."""


Blocks = Iterator[tuple[Array, Array]]
"""Some positions among the chosen rows at a time, with their values as (draws, rows)."""


def log_likelihood(fit: Fitted, part: Array) -> Array:
    """Some fitted rows' log-likelihood in y's units, as (draws, rows). Weights are not applied.

    With ar(), it is each row's given the earlier ones.
    """
    values = np.empty((len(part), fit.size)).T
    for positions, found in _log_likelihoods(fit, part):
        values[:, positions] = found
    return values


def _log_likelihoods(fit: Fitted, chosen: Array) -> Blocks:
    rows, seen = fit.rows(), fit.model.observations
    if fit.model.dependence is None:
        for positions in np.array_split(np.arange(len(chosen)), len(chosen) // 128 + 1):
            part = chosen[positions]
            yield positions, seen.take(part).log_likelihood(fit.distribution(rows, part))
        return
    for positions, centres, spread in fit.one_step.particles(fit, chosen):
        own, marginal = seen.take(chosen[positions]), fit.distribution(rows, chosen[positions])
        ends, given = fit.ends.take(chosen[positions]), Conditioned(marginal, centres, spread)
        found = own.log_likelihood(given)
        if (ranked := (own.kind == Kind.EXACT) & ~ends.exact).any():
            low, high = np.where(ranked, ends.low, -np.inf), np.where(ranked, ends.high, np.inf)
            ratio = given.log_interval(low, high) - marginal.log_interval(low, high)
            found = np.where(ranked, marginal.logpdf(own.y) + ratio, found)
        yield positions, found[0] if len(found) == 1 else logsumexp(found, 0, 1 / len(found))


def simulated_block(
    fit: Fitted, rows: Rows, block: int, etas: Mapping[str, Array] | None = None
) -> Array:
    """One new y per draw for a block of rows, as (draws, rows)."""
    part = slice(block * SEED_BLOCK, min((block + 1) * SEED_BLOCK, len(rows)))
    size = (fit.size, part.stop - part.start)
    return np.asarray(
        fit.distribution(rows, part, etas).rvs(size, fit.generator("predictive", block))
    )


def replicates(fit: Fitted, chosen: Array) -> Blocks:
    """One new y per draw for some fitted rows, which are sorted and distinct."""
    rows = fit.rows()
    if fit.model.dependence is not None:
        for part, scores in path_scores(fit, rows, chosen):
            yield np.searchsorted(chosen, part), at_score(fit.distribution(rows, part), scores)
        return
    for block in np.unique(chosen // SEED_BLOCK).tolist():
        own = np.flatnonzero(chosen // SEED_BLOCK == block)
        yield own, simulated_block(fit, rows, block)[:, chosen[own] % SEED_BLOCK]


class _PerRow(BackendArray):
    """A (chain, draw, row) array that `compute` fills on demand."""

    def __init__(self, fit: Fitted, compute: Callable[[Fitted, Array], Blocks]) -> None:
        self.fit, self.compute = fit, compute
        self.shape = (*(fit.posterior.sizes[dim] for dim in SAMPLE_DIMS), len(fit.model.table))
        self.dtype = np.dtype(float)

    def __deepcopy__(self, memo: dict[int, Any]) -> _PerRow:
        return self

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        chains, draws, rows = (np.arange(n)[k] for n, k in zip(self.shape, key, strict=True))
        samples = np.ravel(np.add.outer(chains * self.shape[1], draws))
        chosen, place = np.unique(rows, return_inverse=True)
        values = np.empty((len(samples), len(chosen)))
        for positions, found in self.compute(self.fit, chosen):
            values[:, positions] = np.broadcast_to(found, (self.fit.size, len(positions)))[samples]
        if not np.array_equal(chosen, np.atleast_1d(rows)):
            values = values[:, place]
        return values.reshape(np.shape(chains) + np.shape(draws) + np.shape(rows))


def pointwise_groups(fit: Fitted) -> dict[str, xr.Dataset]:
    """None for a fit that holds a sample, which ArviZ would take for all its rows."""
    if fit.model.spec.unstored:
        return {}
    name = fit.record.variables[fit.model.response]
    coords = {dim: fit.posterior[dim].values for dim in SAMPLE_DIMS}
    plain = (fit.model.likelihood_weight == 1).all()
    computes: dict[str, Callable[..., Blocks]] = {
        "log_likelihood" if plain else UNWEIGHTED: _log_likelihoods
    }
    computes["posterior_predictive"] = replicates
    if fit.model.spec.prior_only:
        computes["prior_predictive"] = replicates
    groups = {}
    for group, compute in computes.items():
        data = indexing.MemoryCachedArray(indexing.LazilyIndexedArray(_PerRow(fit, compute)))
        groups[group] = xr.Dataset({name: xr.Variable((*SAMPLE_DIMS, "row"), data)}, coords)
    return groups
