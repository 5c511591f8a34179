"""Each draw's distribution of y in a group picked at random, mixed over the group effects."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from pybstan.analysis.inversion import Level, invert
from pybstan.analysis.quadrature import normal_expectation
from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.model.model import Model, Rows
from pybstan.model.predictive import distribution_of, natural
from pybstan.results.fitted import Fitted

_HERMITE_NODES = {1: 9, 2: 5}
"""Nodes for each further parameter with group effects, by how many there are; else 3."""


def group_spreads(fit: Fitted, rows: Rows, part: Array) -> dict[str, Array]:
    """The sd of each row's summed group effects, per parameter that has any, as (draws, rows)."""
    spreads = {}
    for name, design in rows.designs.items():
        if own := [term for term in fit.group_terms if term.name == name]:
            roots = [design.groups[term.index].matrix[part] @ term.root(fit) for term in own]
            spreads[name] = np.linalg.norm(np.concatenate(roots, axis=2), axis=2)
    return spreads


@dataclass(frozen=True)
class Population:
    """Offers what analysis needs of a `Distribution`. A cell is one draw of one row."""

    model: Model
    shape: tuple[int, int]
    scalars: dict[str, Array]
    etas: dict[str, Array]
    spreads: dict[str, Array]
    # Which normal variable moves each parameter. A mixture's CDF and mean are sums over its
    # components, so their like parameters can share one. Axis 0 is integrated adaptively.
    axes: dict[str, int]
    lower: Array
    upper: Array

    @classmethod
    def of(cls, fit: Fitted, rows: Rows, part: Array) -> "Population":
        shape = (fit.size, len(part))
        etas, spreads = fit.predictors(rows, part), group_spreads(fit, rows, part)
        # This refuses a link under which a real share of the groups leaves a parameter's range.
        for reach in (-3, 3):
            fit.distribution(
                rows, part, etas | {n: etas[n] + reach * sd for n, sd in spreads.items()}
            )
        kinds = {
            p.name: p.alias or p.name for p in fit.model.family.parameters if p.name in spreads
        }
        axes = {name: list(dict.fromkeys(kinds.values())).index(k) for name, k in kinds.items()}

        def flat(arrays: dict[str, Array]) -> dict[str, Array]:
            return {name: np.broadcast_to(x, shape).ravel() for name, x in arrays.items()}

        bounds = flat({"lower": rows.lower[part], "upper": rows.upper[part]})
        return cls(fit.model, shape, flat(fit.scalars()), flat(etas), flat(spreads), axes, **bounds)

    def cdf(self, y: Array) -> Array:
        return self._probability(Distribution.cdf, y)

    def sf(self, y: Array) -> Array:
        return self._probability(Distribution.sf, y)

    def prob_below(self, y: Array) -> Array:
        return self._probability(Distribution.prob_below, y)

    def ppf(self, q: float) -> Array:
        return self._quantile(Level.of(q, 1 - q))

    def isf(self, q: float) -> Array:
        return self._quantile(Level.of(1 - q, q))

    def mean(self) -> Array:
        # Integrating the difference from the typical group keeps the digits of a large y.
        typical = self._law([0.0] * self._dimensions, self._cells).mean()
        centre = np.where(np.isfinite(typical), typical, 0)
        mean = centre + self._expect(lambda dist, at: dist.mean() - centre[at], self._cells)
        return np.clip(mean, self.lower, self.upper).reshape(self.shape)

    def bracket(self, level: Level) -> tuple[Array, Array]:
        """Values around the quantile: half the tail is left for the groups, and half within one."""
        reach = -special.ndtri(level.tail / (4 * self._dimensions))
        corners = product((-reach, reach), repeat=self._dimensions)
        dists = [self._law(list(corner), self._cells) for corner in corners]
        low = np.min([dist.ppf(level.tail / 2) for dist in dists], axis=0)
        high = np.max([dist.isf(level.tail / 2) for dist in dists], axis=0)
        return low.reshape(self.shape), high.reshape(self.shape)

    @property
    def _dimensions(self) -> int:
        return max(self.axes.values()) + 1

    @property
    def _cells(self) -> Array:
        return np.arange(len(self.lower))

    def _law(self, z: list[Array | float], cells: Array) -> Distribution:
        values = {name: x[cells] for name, x in self.scalars.items()}
        for name, eta in self.etas.items():
            shift = z[self.axes[name]] * self.spreads[name][cells] if name in self.axes else 0
            values[name] = natural(self.model, name, eta[cells] + shift)
        return distribution_of(self.model, values, self.lower[cells], self.upper[cells])

    def _expect(self, quantity: Callable[[Distribution, Array], Array], cells: Array) -> Array:
        """The mean over groups of `quantity(dist, places)`, where the places are among `cells`."""
        others = self._dimensions - 1
        nodes, weights = special.roots_hermitenorm(_HERMITE_NODES.get(others, 3))
        rule = list(product(zip(nodes, weights / weights.sum(), strict=True), repeat=others))

        def integrand(z: Array, at: Array) -> Array:
            return np.asarray(
                sum(
                    np.prod([weight for _, weight in point])
                    * quantity(self._law([z, *(node for node, _ in point)], cells[at]), at)
                    for point in rule
                )
            )

        return normal_expectation(integrand, len(cells))

    def _probability(self, method: Callable[[Distribution, Array], Array], y: Array) -> Array:
        y = np.broadcast_to(y, self.shape).ravel()
        found = self._expect(lambda dist, at: method(dist, y[at]), self._cells)
        return np.minimum(found, 1).reshape(self.shape)

    def _quantile(self, level: Level) -> Array:
        def beyond(y: Array, cells: Array) -> Array:
            return self._expect(lambda dist, at: level.beyond(dist, y[at]), cells)

        low, high = self.bracket(level)
        return invert(beyond, level, low.ravel(), high.ravel()).reshape(self.shape)
