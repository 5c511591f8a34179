"""A parameter that lies beyond every y: LN3's threshold, or an end of the uniform.

It has one value, or one per level of a factor. A level's edge is its most extreme y.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pybstan.arrays import Array, weighted_median, weighted_sd
from pybstan.errors import InputError, listing
from pybstan.families.base import Kind, Observations
from pybstan.families.censoring import uncensored
from pybstan.model.least_squares import RoughFit
from pybstan.model.model import Model
from pybstan.model.posterior import Posterior
from pybstan.model.priors.distributions import student
from pybstan.model.priors.in_force import Follows, PriorFactor, PriorInForce, in_force
from pybstan.model.readable import Readable
from pybstan.model.terms.base import Term
from pybstan.rounding import to_scale
from pybstan.table.response import if_on_a_limit

FEW_ROWS = 5
"""A level with fewer rows says too little about its own sd."""
LEAST_GAP = 1e-3
"""Under a repeated minimum, as a share of the distance to the next y."""


class Threshold(Term):
    @property
    def side(self) -> int:
        """-1 if it lies below every y, and 1 if above."""
        return self.parameter.edge

    @property
    def floor(self) -> float:
        floor = self.model.spec.bounds[0]
        return floor if isinstance(floor, float) else -np.inf

    @cached_property
    def levels(self) -> Array:
        """For each row, which of the values is its own."""
        design = self.model.designs.get(self.name)
        if design is None:
            return np.zeros(len(self.model.table), int)
        if not np.isin(design.matrix, (0, 1)).all() or (design.matrix.sum(axis=1) != 1).any():
            raise InputError(
                f'"{self.name}" is one value, or one per level of a factor. If the column holds '
                f'numbers that name levels, write "{self.name} ~ 0 + C(site)".'
            )
        return np.asarray(design.matrix.argmax(axis=1))

    def edges(self, count: int | None = None) -> Array:
        """Each level's edge, in all rows or the first `count`. The value lies strictly beyond."""
        rows, levels = self.model.observations.take(slice(count)), self.levels[:count]
        # A forgotten row sets only the edge of a level that has no other.
        counts = self.model.row_weight[:count] > 0
        counts |= (rows.weight > 0) & (np.bincount(levels, counts)[levels] == 0)
        inward = np.where(counts, rows.high if self.side < 0 else -rows.low, np.inf)
        nearest = np.full(levels.max() + 1, np.inf)
        np.minimum.at(nearest, levels, inward)
        if np.isinf(nearest).any():
            raise InputError(
                f'Nothing limits "{self.name}": all of its rows in "{self.model.response}" are '
                "censored on the far side. Add rows that were measured."
            )
        return -self.side * nearest

    def has_edge(self, label: str) -> bool:
        """With no likelihood, the data set no edge for a stated prior."""
        others = {term.name for term in thresholds(self.model)} - {self.name}
        return not (self.model.spec.prior_only and {label, *others} <= set(self.stated))

    @cached_property
    def ties(self) -> dict[int, float]:
        """For LN3: the levels whose smallest y is repeated, with the distance to their next y."""
        if not self.model.family.log_excess or self.model.spec.prior_only:
            return {}
        rows = within_edges(self.model)
        excess = rows.y - rows.lower
        tied = np.bincount(self.levels, rows.weight * (excess == 0) * (rows.kind == Kind.EXACT))
        return {
            level: excess[(self.levels == level) & (excess > 0)].min(initial=np.inf)
            for level in np.flatnonzero(tied > 1).tolist()
        }

    @cached_property
    def _summaries(self) -> Array:
        """For each level: its reference rows' weight, and the median and sd of their y."""
        weight = self.model.reference_weight
        rows, levels = within_edges(self.model, len(weight)), self.levels[: len(weight)]
        filled, unseen = uncensored(rows, y := np.maximum(rows.typical, rows.lower))
        overall = np.sqrt(weighted_sd(filled, rows.weight) ** 2 + unseen)
        stretch = max(1.0, overall / (weighted_sd(y, rows.weight) or overall))
        summaries = []
        for own in (levels == level for level in range(levels.max() + 1)):
            count, sd = weight[own].sum(), stretch * weighted_sd(y[own], weight[own])
            sd = sd if sd and count >= FEW_ROWS else max(sd, overall)
            summaries.append((count, weighted_median(y[own], weight[own]), sd))
        return np.transpose(summaries)

    def default_priors(self, rough: RoughFit, factor: PriorFactor | None) -> list[PriorInForce]:
        """Flat as far as the rows can tell a threshold from none, so that many do not add up.

        A location's flat prior is its right Haar measure, and leaves the shape's posterior that of
        a proper likelihood. Each prior that fell off sooner would push a shared sigma up.
        """
        (count, _, sd), first = self._summaries, self.edges(self.model.spec.reference_rows)
        priors = []
        for level, (label, edge) in enumerate(zip(self.labels, self.edges(), strict=True)):
            prior, about = student(first[level], 2 * np.sqrt(count.sum()) * sd[level]), label
            if level in self.ties and label not in self.stated:
                # The likelihood's spike at a repeated minimum would make the posterior improper.
                gap = LEAST_GAP * min(self.ties[level], prior.arguments[-1], edge - self.floor)
                about = f"{label}, at least {to_scale(gap, gap):.3g} below the repeated minimum,"
                edge = min(edge - to_scale(gap, gap), np.nextafter(edge, -np.inf))
            edge = edge if self.has_edge(label) else -self.side * np.inf
            ends = (self.floor, edge) if self.side < 0 else (edge, np.inf)
            priors.append(in_force(label, prior, *ends, about=about))
        return priors

    def prior_factor(self) -> PriorFactor | None:
        labels = tuple(self.labels)
        if self.model.spec.prior_only and not self.stated.keys().isdisjoint(labels):
            return None  # Such a threshold may lie above the data.
        count, median, sd = self._summaries
        # A little above the median, which may be the edge itself.
        medians = tuple(map(to_scale, median + 0.01 * sd, sd, strict=True))
        sds = tuple(to_scale(own, own) for own in sd)
        text = f"log(1 + {sds[0]:.12g} / ({medians[0]:.12g} - {labels[0]}))"
        if len(labels) > 1:
            text = f"mean(log(1 + sd(y) / (median(y) - {self.name})))"
        shares = tuple((count / count.sum()).tolist())
        return PriorFactor(Follows.THRESHOLD, text, labels, shares, sds, medians)

    def problems(self, posterior: Posterior) -> list[str]:
        """A repeated minimum can pull a threshold into the likelihood's spike just below it."""
        draws = posterior.draws[self.variable].reshape(posterior.size, -1)
        edges = self.edges()
        return [
            f'The smallest value of "{self.model.response}", {edge:.12g}, is repeated, and the '
            "threshold has collapsed onto it." + if_on_a_limit(self.model.spec)
            for level, distance in self.ties.items()
            if np.mean((edge := edges[level]) - draws[:, level] < 0.01 * distance) > 0.2
        ]

    def notes(self) -> list[str]:
        edges = listing([f"{edge:.12g}" for edge in self.edges()[list(self.ties)]])
        note = f'The smallest value of "{self.model.response}" is repeated ({edges}), which pulls '
        return (
            [note + "the threshold towards it." + if_on_a_limit(self.model.spec)]
            if self.ties
            else []
        )

    def limiting_rows(self, posterior: Posterior) -> Array:
        """The unrepeated extreme rows, without which the support would be another."""
        rows, moves = self.model.observations, np.ptp(posterior.draws[self.variable], axis=0) > 0
        on_edge = (rows.high if self.side < 0 else rows.low) == self.edges()[self.levels]
        alone = np.bincount(self.levels, rows.weight * on_edge) <= 1
        return np.asarray(on_edge & (rows.weight > 0) & (alone & moves)[self.levels])

    def readable(self, program: Readable) -> None:
        if self.name not in self.model.formulas:
            return program.scalar(self.parameter)
        program.vector(self.variable, self.labels)
        program.state_priors(self.labels)
        level = program.per_row(f"{self.name}_level", self.levels + 1)
        return program.summands[self.name].append(f"{self.variable}[{level}]")


def thresholds(model: Model) -> list[Threshold]:
    return [Threshold(model, p, {}) for p in model.family.parameters if p.edge]


def within_edges(model: Model, count: int | None = None) -> Observations:
    """All rows or the first `count`, with the edges as their bounds, and what they still weigh."""
    rows = replace(model.observations.take(slice(count)), weight=model.row_weight[:count])
    for term in thresholds(model):
        edge = term.edges(count)[term.levels[:count]]
        rows = replace(rows, lower=edge) if term.side < 0 else replace(rows, upper=edge)
    return rows


def ridge_columns(model: Model, matrix: Array, codes: Array | None = None) -> Array:
    """Which of the location's columns have effects that grow along the ridge.

    With a threshold, they are those that vary within its levels. The others only set each level's
    scale. `codes` are a group term's levels.
    """
    if not model.family.log_excess:
        return np.ones(matrix.shape[1], bool)
    (term,), count = thresholds(model), model.spec.reference_rows
    _, first, level = np.unique(term.levels[:count], return_index=True, return_inverse=True)
    varies = (matrix[:count] != matrix[first[level]]).any(axis=0)
    return np.asarray(varies | (codes is not None and (codes[:count] != codes[first[level]]).any()))
