"""The conditional distributions of an LN3 regression, for the Gibbs sampler.

Given the threshold, log(y - threshold) is a normal linear model. `hyper` holds the log gaps, log
sigma and log group sds that are not constants, inside the threshold's frame.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pybstan.arrays import Array
from pybstan.engine.frame import frame_of
from pybstan.engine.layout import Layout
from pybstan.engine.priors import prior_combinations
from pybstan.model.terms.threshold import thresholds, within_edges


@dataclass(frozen=True)
class _Normal:
    """The block's conditional, with the largest group term eliminated (a Schur complement)."""

    values: Array
    log_marginal: Array
    root: Array
    solved: Array
    coupling: Array
    diagonal: Array
    pull: Array
    widening: Array


class Conditionals:
    """What one model's conditionals need, computed once."""

    def __init__(self, layout: Layout) -> None:
        model, coordinates = layout.model, layout.coordinates
        location, (threshold,) = layout.location, thresholds(model)
        assert location.design and location.basis and model.family.dispersion
        gap, scale = layout.blocks[threshold.name], layout.blocks[model.family.dispersion]
        self.layout, self.sigma, self.frame = (
            layout,
            scale.place.start,
            frame_of(layout, layout.start),
        )
        self.dists = [None if c.is_constant else c.prior.distribution.frozen() for c in coordinates]
        moving = [j for j, c in enumerate(coordinates) if not c.is_constant]
        self.coefficients = [j for j in moving if j < location.place.stop]
        self.hyper = [j for j in moving if j >= location.place.stop]
        # With nothing else to move, one idle standard normal keeps the sweep as it is.
        self.start = layout.start[self.hyper] if self.hyper else np.zeros(1)
        self.step = np.array([coordinates[j].step for j in self.hyper] or [1.0])

        self.gaps = range(gap.place.start, gap.place.stop)

        used = model.likelihood_weight > 0
        rows = within_edges(model).take(used)
        self.weight, self.excess = model.likelihood_weight[used], rows.y - rows.lower
        self.gap = gap.place.start + threshold.levels[used]
        columns = location.basis.columns(location.design.matrix[used])
        fixed = [j for j in range(location.place.stop) if j not in self.coefficients]
        self.offset = columns[:, fixed] @ layout.start[fixed]
        if location.design.offset is not None:
            self.offset += location.design.offset[used]
        parts = [sparse.csr_array(columns[:, self.coefficients])]
        parts += [g.data.matrix()[used] for g in layout.groups]
        self.design = sparse.hstack(parts, format="csr")
        self.weighted = self.design.multiply(self.weight[:, None]).T.tocsr()
        self.block = np.r_[self.coefficients, len(coordinates) : layout.size].astype(int)
        self.effect_sd = np.array(
            [g.sds.start for g in layout.groups for _ in range(g.data.levels)], int
        )
        self.dense = len(self.block) - (layout.groups[-1].data.levels if layout.groups else 0)
        gram = (self.weighted @ self.design).tocsr()
        self.gram, self.gram_diagonal = gram[: self.dense].toarray(), gram.diagonal()[self.dense :]
        self._set_conjugate_priors()

    def _set_conjugate_priors(self) -> None:
        """A normal prior on a linear function of each coefficient: its own, or one like it."""
        layout, own = self.layout, self.coefficients
        priors = [layout.coordinates[j].prior for j in own]
        self.widened = np.array([prior.factor is not None for prior in priors], bool)
        self.stood_in = [i for i, prior in enumerate(priors) if prior.distribution.name != "normal"]
        self.subject = prior_combinations(layout)[own]
        moments = np.array([(*prior.distribution.arguments, 0)[:2] for prior in priors]).reshape(
            -1, 2
        )
        for i in self.stood_in:
            low, middle, high = priors[i].distribution.frozen().ppf([0.05, 0.5, 0.95])
            moments[i] = middle, (high - low) / 2
        self.mean, self.sd = moments.T
        constants = layout.start[: len(layout.to_user)].copy()
        constants[own] = 0
        self.known = self.subject @ constants

    def _values(self, hyper: Array) -> Array:
        """Every value, with the scales moved by the frame."""
        values = np.tile(self.layout.start, (len(hyper), 1))
        values[:, self.hyper] = hyper[:, : len(self.hyper)]
        if self.frame.follows:
            values[:, : len(self.dists)] += self.frame.motion(values)[1][:, None] * self.frame.slope
        return values

    def _log_factor(self, values: Array) -> Array:
        """The log of the factor that widens default priors with the threshold."""
        if (factor := self.layout.definition.factor) is None:
            return np.zeros(len(values))
        coordinates = self.layout.coordinates
        return factor.log(
            {coordinates[j].label: coordinates[j].scale.quantity(values[:, j]) for j in self.gaps}
        )

    def _log_prior(self, j: int, values: Array, log_factor: Array | float = 0.0) -> Array:
        """The log prior density of a hyperparameter's coordinate, up to a constant."""
        coordinate, value = self.layout.coordinates[j], values[:, j]
        prior, inside = coordinate.prior, (value > coordinate.low) & (value < coordinate.high)
        value = value - log_factor if prior.factor else value
        scale = coordinate.prior_scale
        log_slope = scale.power * value if scale.link == "log" else 0
        density = self.dists[j].logpdf(scale.quantity(value)) + log_slope  # type: ignore[union-attr]
        return np.where(inside, density, -np.inf)

    def _logged(self, values: Array) -> Array:
        gaps = np.exp(values[:, : len(self.dists)])
        excess = self.excess + gaps[:, self.gap]
        return np.log(excess)

    def _normal(self, hyper: Array) -> _Normal:
        # Far proposals are refused below; this keeps their arithmetic finite.
        far = np.asarray(np.abs(hyper - self.start).max(axis=1) > 25)
        values = self._values(np.where(far[:, None], self.start, hyper))
        log_factor = self._log_factor(values)
        widening = np.exp(log_factor[:, None] * self.widened)
        mean, sd = self.mean, self.sd * widening
        count, dense = len(self.coefficients), self.dense
        logged, tau = self._logged(values), np.exp(-2 * values[:, [self.sigma]])
        response = logged - self.offset
        subject, target = (
            self.subject[:, self.coefficients] / sd[:, :, None],
            (mean - self.known) / sd,
        )
        effect_precision = np.exp(-2 * values[:, self.effect_sd])

        pull = tau * (self.weighted @ response.T).T
        pull[:, :count] += np.einsum("cij,ci->cj", subject, target)
        precision = tau[:, :, None] * self.gram[:, :dense]
        precision[:, :count, :count] += subject.swapaxes(1, 2) @ subject
        small = np.arange(count, dense)
        precision[:, small, small] += effect_precision[:, : dense - count]
        diagonal = tau * self.gram_diagonal + effect_precision[:, dense - count :]
        coupling = tau[:, :, None] * self.gram[:, dense:]
        absorbed = coupling / diagonal[:, None]
        precision -= absorbed @ coupling.swapaxes(1, 2)
        size = np.sqrt(np.abs(np.einsum("cii->ci", precision)))
        strength, axes = np.linalg.eigh(precision / size[:, None] / size[:, :, None])
        root = axes / np.sqrt(strength)[:, None] / size[:, :, None]
        rest = pull[:, :dense] - np.einsum("cij,cj->ci", absorbed, pull[:, dense:])
        solved = np.einsum("cij,ci->cj", root, rest)

        squares = tau[:, 0] * (response**2 @ self.weight) + (target**2).sum(axis=1)
        squares -= (solved**2).sum(axis=1) + (pull[:, dense:] ** 2 / diagonal).sum(axis=1)
        variances = np.hstack([sd**2, 1 / effect_precision, diagonal, strength, size**2])
        log_marginal = 0.5 * (
            self.weight.sum() * np.log(tau[:, 0]) - squares - np.log(variances).sum(axis=1)
        )
        log_marginal += (
            sum(self._log_prior(j, values, log_factor) for j in self.hyper) - logged @ self.weight
        )
        log_marginal -= 0.5 * (hyper[:, len(self.hyper) :] ** 2).sum(axis=1)
        log_marginal, pull = np.where(far, -np.inf, log_marginal), pull[:, dense:]
        return _Normal(values, log_marginal, root, solved, coupling, diagonal, pull, widening)

    def log_marginal(self, hyper: Array) -> Array:
        """Eq. 9 with the coefficients integrated out, times the priors of the scales."""
        return self._normal(hyper).log_marginal

    def draw_block(self, hyper: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Eq. 8 as one block: all values, the log marginal, and log(true / stand-in priors)."""
        dist = self._normal(hyper)
        first = np.einsum(
            "cij,cj->ci", dist.root, dist.solved + rng.standard_normal(dist.solved.shape)
        )
        last = dist.pull - np.einsum("cij,ci->cj", dist.coupling, first)
        last = (last + np.sqrt(dist.diagonal) * rng.standard_normal(last.shape)) / dist.diagonal
        dist.values[:, self.block] = np.hstack([first, last])
        # The stand-in widens as its prior does, so their ratio is that where the factor is 1.
        away = (dist.values[:, : len(self.dists)] @ self.subject.T - self.mean) / dist.widening
        correction = np.zeros(len(hyper))
        for i in self.stood_in:
            correction += self.dists[self.coefficients[i]].logpdf(self.mean[i] + away[:, i])  # type: ignore[union-attr]
            correction += 0.5 * (away[:, i] / self.sd[i]) ** 2
        return dist.values, dist.log_marginal, correction

    def draw_precision(
        self, hyper: Array, values: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Eq. 10: the state with a new sigma, and the log ratio that corrects for its prior."""
        j, new_hyper, new_values = self.sigma, hyper.copy(), values.copy()
        if j not in self.hyper:
            return new_hyper, new_values, np.zeros(len(hyper))
        prior = self.layout.coordinates[j].prior
        conjugate = (
            prior.distribution.name == "gamma"
            and self.layout.coordinates[j].prior_scale.power == -2
        )
        shape, rate = prior.distribution.arguments if conjugate else (0.0, 0.0)
        residual = self._logged(values) - self.offset - (self.design @ values[:, self.block].T).T
        tau = rng.gamma(shape + self.weight.sum() / 2, 1 / (rate + residual**2 @ self.weight / 2))
        new_values[:, j] = -0.5 * np.log(tau)
        new_hyper[:, self.hyper.index(j)] += new_values[:, j] - values[:, j]

        def excess_prior(own: Array) -> Array:
            log_tau = -2 * own[:, j]
            return np.asarray(self._log_prior(j, own) - shape * log_tau + rate * np.exp(log_tau))

        return new_hyper, new_values, excess_prior(new_values) - excess_prior(values)
