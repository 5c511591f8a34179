"""The global coordinates of each kind of term, with their starts, steps and ranges."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pybstan.arrays import Array, weighted_sd
from pybstan.families.base import SHARE
from pybstan.families.guesses import Guess
from pybstan.families.links import Scale
from pybstan.model.least_squares import LeastSquares
from pybstan.model.priors.distributions import Prior
from pybstan.model.priors.in_force import PriorInForce, in_force
from pybstan.model.terms import GroupEffects, Term, Threshold

Priors = Mapping[str, PriorInForce]


@dataclass(frozen=True)
class Coordinate:
    """One global coordinate."""

    prior: PriorInForce
    # Gives the labelled quantity from the value, once the basis is undone.
    scale: Scale
    start: float
    # A guess of the posterior sd.
    step: float
    # The open range of the value; they are equal for a constant.
    low: float
    high: float
    # An earlier coordinate that this one must exceed.
    after: int | None = None

    @classmethod
    def of(cls, prior: PriorInForce, scale: Scale, start: float, step: float) -> Self:
        return cls(prior, scale, start, step, *scale.values_within(*prior.range))

    @property
    def label(self) -> str:
        return self.prior.label

    @property
    def prior_scale(self) -> Scale:
        """Gives the quantity that has the prior."""
        return self.prior.transform or self.scale

    @property
    def is_free(self) -> bool:
        return self.low == -np.inf and self.high == np.inf and self.after is None

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    def started_inside(self, above: float = -np.inf) -> Self:
        """This coordinate, with its start moved well inside its range."""
        if self.is_constant:
            return replace(self, start=self.low)
        low = max(self.low, above)
        margin = min(self.step, (self.high - low) / 4)
        return replace(self, start=float(np.clip(self.start, low + margin, self.high - margin)))


def _start_and_step(term: Term, guess: Guess) -> tuple[Array, float]:
    """A start for each row, and about the posterior sd of their mean."""
    weight = term.model.likelihood_weight
    start = np.broadcast_to(guess.centre if guess.start is None else guess.start, len(weight))
    return start, min(guess.noise / np.sqrt(weight.sum() + 1e-9), guess.spread)


def scalar_coordinates(term: Term, priors: Priors, guess: Guess) -> list[Coordinate]:
    """The parameter on its link's scale."""
    (start, step), link = _start_and_step(term, guess), term.model.links[term.name].name
    return [Coordinate.of(priors[term.name], Scale(link), float(start.mean()), step)]


def gap_coordinates(term: Threshold, priors: Priors, guess: Guess) -> list[Coordinate]:
    """For each level, log(|threshold - edge|)."""
    rough, step = _start_and_step(term, guess)
    starts = np.bincount(term.levels, rough) / np.bincount(term.levels)
    return [
        Coordinate.of(priors[label], Scale("log", float(edge), term.side), start, step)
        if term.has_edge(label)
        else Coordinate.of(priors[label], Scale(), edge, np.exp(start))
        for label, edge, start in zip(term.labels, term.edges(), starts, strict=True)
    ]


def coefficient_coordinates(
    term: Term, priors: Priors, guess: Guess, fit: LeastSquares
) -> tuple[list[Coordinate], list[Array]]:
    """The coefficients of the orthogonal columns, and the least-squares group effects."""
    rough, step = _start_and_step(term, guess)
    start, effects, _ = fit.fit(rough)
    coordinates = [
        Coordinate.of(priors[label], Scale(), start[j], step / np.sqrt(fit.gram[j, j]))
        for j, label in enumerate(term.labels)
    ]
    coordinates = [c.started_inside() for c in coordinates]
    # The free coefficients make up for what a bounded one could not do.
    free = np.array([c.is_free for c in coordinates])
    moved = np.array([c.start for c in coordinates]) - start
    if moved.any() and free.any():
        start[free] -= np.linalg.solve(fit.gram[np.ix_(free, free)], fit.gram[free] @ moved)
        coordinates = [
            replace(c, start=start[j]) if free[j] else c for j, c in enumerate(coordinates)
        ]
    return coordinates, effects


def spread_coordinates(
    term: GroupEffects, priors: Priors, guess: Guess, effects: Array
) -> list[Coordinate]:
    """The log sds of the standardised effects, then logit((1 + r) / 2) of partial correlations."""
    (levels, width), coordinates = effects.shape, []
    step = 1.0 if term.model.spec.prior_only else 1 / np.sqrt(levels)
    for j, label in enumerate(term.labels):
        sd = weighted_sd(effects[:, j], np.ones(levels))
        start = np.log(max(sd, min(0.1 * guess.noise, guess.spread / 25)))
        scale = Scale("log", slope=term.standardised.to_user[j, j])
        coordinates.append(Coordinate.of(priors[label], scale, start, step))
    if term.correlation:
        for k in np.tril_indices(width, -1)[1]:
            # Independent betas on the partial correlations make the LKJ (Lewandowski 2009).
            shape = priors[term.correlation].distribution.arguments[0] + (width - 2 - k) / 2
            prior = in_force(term.correlation, Prior("beta", (shape, shape)), *SHARE)
            coordinates.append(Coordinate.of(prior, Scale("logit"), 0.0, 2 * step))
    return coordinates


def smoothness_coordinate(prior: PriorInForce, guess: Guess, weights: Array) -> Coordinate:
    """The log sd of a smooth's weights. The data inform only the first few of them."""
    sd = max(float(np.sqrt(np.mean(weights**2))), min(0.1 * guess.noise, guess.spread / 25))
    return Coordinate.of(prior, Scale("log"), np.log(sd), 0.4)
