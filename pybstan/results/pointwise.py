"""The `log_likelihood` and `posterior_predictive` groups, computed only for the rows read."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from pybstan.arrays import Array
from pybstan.model.model import Part, Rows
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.results.fitted import Fitted

UNWEIGHTED = "unweighted_log_likelihood"
"""The group's name where rows do not count once each. ArviZ would take them to, and so refuses."""
POINTWISE_GROUPS = ("log_likelihood", UNWEIGHTED, "posterior_predictive", "prior_predictive")
SEED_BLOCK = 64
"""Rows that share one random stream, so that any slice of the simulations equals the whole."""


def log_likelihood(fit: Fitted, part: Part) -> Array:
    """Some fitted rows' log-likelihood in y's units, as (draws, rows). Weights are not applied."""
    rows = fit.model.observations.take(part)
    return np.broadcast_to(
        rows.log_likelihood(fit.distribution(fit.rows(), part)), (fit.size, len(rows.y))
    )


def simulated_block(
    fit: Fitted, rows: Rows, block: int, etas: Mapping[str, Array] | None = None
) -> Array:
    """One new y per draw for a block of rows, as (draws, rows)."""
    part = slice(block * SEED_BLOCK, min((block + 1) * SEED_BLOCK, len(rows)))
    size = (fit.size, part.stop - part.start)
    return np.asarray(
        fit.distribution(rows, part, etas).rvs(size, fit.generator("predictive", block))
    )


def _predictive(fit: Fitted, chosen: Array) -> Array:
    rows, values = fit.rows(), np.empty((fit.size, len(chosen)))
    for block in np.unique(chosen // SEED_BLOCK).tolist():
        own = chosen // SEED_BLOCK == block
        values[:, own] = simulated_block(fit, rows, block)[:, chosen[own] % SEED_BLOCK]
    return values


class _PerRow(BackendArray):
    """A (chain, draw, row) array that `compute` fills on demand."""

    def __init__(self, fit: Fitted, compute: Callable[[Fitted, Array], Array]) -> None:
        self.fit, self.compute = fit, compute
        self.shape = (*(fit.posterior.sizes[dim] for dim in SAMPLE_DIMS), len(fit.model.table))
        self.dtype = np.dtype(float)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_PerRow":
        return self

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        chains, draws, rows = (np.arange(n)[k] for n, k in zip(self.shape, key, strict=True))
        samples = np.ravel(np.add.outer(chains * self.shape[1], draws))
        chosen = np.atleast_1d(rows)
        values = np.empty((len(samples), len(chosen)))
        for first in range(0, len(chosen), 2 * SEED_BLOCK):
            part = slice(first, first + 2 * SEED_BLOCK)
            values[:, part] = self.compute(self.fit, chosen[part])[samples]
        return values.reshape(np.shape(chains) + np.shape(draws) + np.shape(rows))


def pointwise_groups(fit: Fitted) -> dict[str, xr.Dataset]:
    name = fit.record.variables[fit.model.response]
    coords = {dim: fit.posterior[dim].values for dim in SAMPLE_DIMS}
    plain = (fit.model.likelihood_weight == 1).all()
    computes: dict[str, Callable[..., Array]] = {
        "log_likelihood" if plain else UNWEIGHTED: log_likelihood
    }
    computes["posterior_predictive"] = _predictive
    if fit.model.spec.prior_only:
        computes["prior_predictive"] = _predictive
    groups = {}
    for group, compute in computes.items():
        data = indexing.MemoryCachedArray(indexing.LazilyIndexedArray(_PerRow(fit, compute)))
        groups[group] = xr.Dataset({name: xr.Variable((*SAMPLE_DIMS, "row"), data)}, coords)
    return groups
