"""The distribution of y in a group picked at random, by quadrature over the group effects.

A cell is one draw of one row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import special

from pybstan.analysis.inversion import Level, invert
from pybstan.analysis.support import Support
from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.distributions.conditioned import Conditioned
from pybstan.model.model import Model, Rows
from pybstan.model.predictive import distribution_of, natural
from pybstan.quadrature import normal_expectation
from pybstan.results.fitted import Fitted

_HERMITE_NODES = {1: 9, 2: 5}
"""Nodes for each further parameter with group effects, by how many there are; else 3."""
_FAR = 1e4


def group_spreads(fit: Fitted, rows: Rows, part: Array) -> dict[str, Array]:
    """The sd of the summed effects that the rows have no level for, per parameter that has any."""
    variances: dict[str, Array] = {}
    for term in fit.group_terms:
        if (rows.designs[term.name].groups[term.index].codes[part] < 0).any():
            variances[term.name] = variances.get(term.name, 0) + term.variance(fit, rows, part)
    return {name: np.sqrt(variances[name]) for name in rows.designs if name in variances}


@dataclass(frozen=True)
class Cells:
    """Each array broadcasts to `shape`. The integrals need flat cells, which `take` gives."""

    model: Model
    shape: tuple[int, ...]
    scalars: dict[str, Array]
    etas: dict[str, Array]
    spreads: dict[str, Array]
    # The `centre` and `spread` of the normal score, if the rows have a past in a series.
    past: dict[str, Array]
    lower: Array
    upper: Array

    @classmethod
    def of(
        cls, fit: Fitted, rows: Rows, part: Array, average: bool, past: dict[str, Array]
    ) -> Cells:
        etas = fit.predictors(rows, part)
        spreads = group_spreads(fit, rows, part) if average else {}
        for name, eta in etas.items():
            # This refuses a link under which a real share of the groups leaves the range.
            for reach in (-3, 3):
                fit.check_range(name, eta + reach * spreads.get(name, 0), rows, part)
        bounds = (
            x[None, part if isinstance(stated, str) else part[:1]]
            for x, stated in zip((rows.lower, rows.upper), fit.model.spec.bounds, strict=True)
        )
        return cls(fit.model, (fit.size, len(part)), fit.scalars(), etas, spreads, past, *bounds)

    def _each(self, shape: tuple[int, ...], pick: Callable[[Array], Array]) -> Cells:
        named = (
            {k: pick(x) for k, x in own.items()}
            for own in (self.scalars, self.etas, self.spreads, self.past)
        )
        return Cells(self.model, shape, *named, pick(self.lower), pick(self.upper))  # type: ignore[call-arg,arg-type]

    def take(self, cells: Array) -> Cells:
        """The cells at some flat positions."""
        places = np.unravel_index(cells, self.shape)
        return self._each((len(cells),), lambda x: np.broadcast_to(x, self.shape)[places])

    def in_draws(self, draws: Array) -> Cells:
        return self._each((len(draws), self.shape[1]), lambda x: x[draws] if len(x) > 1 else x)

    @property
    def inputs(self) -> list[Array]:
        """All that a cell's distribution depends on besides `spreads`, on free scales."""
        supports = {p.name: p.support for p in self.model.family.parameters}
        scalars = [Support(*supports[k]).free(x) for k, x in self.scalars.items() if k in supports]
        return [*self.etas.values(), *scalars, *self.past.values(), self.lower, self.upper]

    @cached_property
    def support(self) -> Support:
        """A bound that is far from all the data counts as none, since it would take y's digits."""
        ends, y = {-1: self.lower, 1: self.upper}, self.model.observations.y
        for side, on_bound in zip(ends, self.model.family.on_bounds, strict=True):
            if on_bound != "mass" and np.abs(ends[side] - y[0]).min() > _FAR * np.ptp(y):
                ends[side] = np.full_like(ends[side], side * np.inf)
        for parameter in self.model.family.parameters:
            if parameter.edge:
                ends[parameter.edge] = (self.scalars | self.etas)[parameter.name]
        return Support(ends[-1], ends[1])

    @cached_property
    def _axes(self) -> dict[str, int]:
        """Which normal variable moves each parameter. Axis 0 is integrated adaptively.

        A mixture's CDF and moments are sums over its components, so their like parameters can
        share one.
        """
        parameters = self.model.family.parameters
        kinds = {p.name: p.alias or p.name for p in parameters if p.name in self.spreads}
        return {name: list(dict.fromkeys(kinds.values())).index(k) for name, k in kinds.items()}

    @property
    def _dimensions(self) -> int:
        return max(self._axes.values(), default=-1) + 1

    def given(self, *z: Array | float) -> Distribution:
        """In a group whose effects are z sds. Without z, in a typical group."""
        values = dict(self.scalars)
        for name, eta in self.etas.items():
            shift = z[self._axes[name]] * self.spreads[name] if z and name in self.spreads else 0
            values[name] = natural(self.model, name, eta + shift)
        marginal = distribution_of(self.model, values, self.lower, self.upper)
        return Conditioned(marginal, **self.past) if self.past else marginal

    def expect(self, quantity: Callable[..., Array], *arguments: Array) -> Array:
        """The mean over groups of `quantity(distribution, *arguments)`."""
        if not self.spreads:
            return np.array(np.broadcast_to(quantity(self.given(), *arguments), self.shape))
        others = self._dimensions - 1
        nodes, weights = special.roots_hermitenorm(_HERMITE_NODES.get(others, 3))
        rule = list(product(zip(nodes, weights / weights.sum(), strict=True), repeat=others))

        def integrand(z: Array, at: Array) -> Array:
            cells, own = self.take(at), [x[at] for x in arguments]
            return np.asarray(
                sum(
                    np.prod([weight for _, weight in point])
                    * quantity(cells.given(z, *(node for node, _ in point)), *own)
                    for point in rule
                )
            )

        return normal_expectation(integrand, self.shape[0])

    def score(self, y: Array, strict: bool = False) -> Array:
        """The normal score of P(Y <= y), or if `strict` of P(Y < y), from a small tail."""
        typical, scores = self.given().cdf(y), np.empty(self.shape)
        # Near the middle either tail will do, so most calls need only one.
        high = typical > (0.1 if typical.mean() > 0.5 else 0.9)
        tails: dict[int, Callable[[Distribution, Array], Array]] = {
            1: Distribution.prob_below if strict else Distribution.cdf,
            -1: (lambda dist, y: dist.sf(y) + dist.mass(y)) if strict else Distribution.sf,
        }
        for sign, tail in tails.items():
            if len(own := np.flatnonzero(high == (sign < 0))):
                scores[own] = sign * special.ndtri(
                    np.minimum(self.take(own).expect(tail, y[own]), 1)
                )
        return scores

    def mean(self) -> Array:
        # Integrating the difference from the typical group keeps the digits of a large y.
        typical = np.broadcast_to(self.given().mean(), self.shape)
        centre = np.where(np.isfinite(typical), typical, 0)
        mean = centre + self.expect(lambda dist, centre: dist.mean() - centre, centre)
        return np.asarray(np.clip(mean, self.lower, self.upper))

    def var(self) -> Array:
        return self.expect(lambda dist, mean: dist.var() + (dist.mean() - mean) ** 2, self.mean())

    def bracket(self, level: Level) -> tuple[Array, Array]:
        """Values around the quantile: half the tail is left for the groups, and half within one."""
        if not self.spreads:
            return (np.broadcast_to(level.quantile(self.given()), self.shape),) * 2
        reach = -special.ndtri(level.tail / (4 * self._dimensions))
        dists = [self.given(*z) for z in product((-reach, reach), repeat=self._dimensions)]
        low = np.min([dist.ppf(level.tail / 2) for dist in dists], axis=0)
        return low, np.max([dist.isf(level.tail / 2) for dist in dists], axis=0)

    def quantile(self, level: Level) -> Array:
        def beyond(y: Array, at: Array) -> Array:
            return self.take(at).expect(level.beyond, y)

        return invert(beyond, level, *self.bracket(level), support=self.support)
