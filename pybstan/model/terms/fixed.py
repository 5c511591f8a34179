"""Fixed effects: the design matrix times its coefficients, plus any offset."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from pybstan.arrays import Array
from pybstan.families.base import POSITIVE
from pybstan.families.links import Scale
from pybstan.formula.design import Design
from pybstan.model.least_squares import RoughFit
from pybstan.model.leverage import spreads_and_weights
from pybstan.model.orthogonal import BOUNDED, EARLY, FREE, Basis, check_rank, orthogonalise
from pybstan.model.priors.combinations import Combinations, combinations_of
from pybstan.model.priors.distributions import parse_prior, student
from pybstan.model.priors.in_force import AT_MEANS, Follows, PriorFactor, PriorInForce, in_force
from pybstan.model.readable import Readable
from pybstan.model.terms.base import Term
from pybstan.model.terms.threshold import ridge_columns
from pybstan.rounding import to_scale


class FixedEffects(Term):
    @property
    def design(self) -> Design:
        return self.model.designs[self.name]

    @cached_property
    def basis(self) -> Basis:
        """Orthogonal columns, in which least squares keeps its digits."""
        design, weight = self.design, self.model.reference_weight
        check_rank(design, weight, self.name)
        if self.model.family.robust:
            weight = weight * spreads_and_weights(design, weight)[1]
        bounded = [x in self.stated and not self.stated[x].location_scale for x in self.labels]
        # Columns that stay still along a ridge come first, so that none of the others is mixed in.
        free = np.where(ridge_columns(self.model, design.matrix), FREE, EARLY)
        return orthogonalise(design, weight, np.where(bounded, BOUNDED, free))

    @cached_property
    def combinations(self) -> Combinations:
        stated = np.array([label in self.stated for label in self.labels])
        return combinations_of(self.design, self.model.reference_weight, stated)

    def default_priors(self, rough: RoughFit, factor: PriorFactor | None) -> list[PriorInForce]:
        labels, combined, guess = self.labels, self.combinations, rough.guesses[self.name]
        fit, spread, priors = rough.least_squares[self.name], combined.spread, []
        centre = self.basis.to_user @ fit.project(guess.centre - fit.offset)
        on_ridge = ridge_columns(self.model, self.design.matrix)
        logged = self.parameter.support == POSITIVE and self.model.links[self.name].name == "log"
        for j, (label, row) in enumerate(zip(labels, combined.weights, strict=True)):
            is_level = j == combined.level
            # A level of a factor that is too rare to show in three digits still needs its weight.
            weights = {label: row[j]} | {
                labels[k]: rounded
                for k in dict.fromkeys([j, *np.flatnonzero(row)])
                if (rounded := to_scale(row[k], abs(row[k]) if k == j else spread[k] / spread[j]))
            }
            place = sum(centre[labels.index(own)] * weight for own, weight in weights.items())
            terms = () if weights == {label: 1} else tuple(weights.items())
            about, suffix = _written(weights), ""
            if is_level and terms and self.design.has_intercept:
                about, suffix = label, AT_MEANS
            size = (is_level and guess.level_spread) or guess.spread
            prior, scale = student(place, size / spread[j]), Scale()
            if is_level and logged:
                # What an offset adds on average is part of the parameter.
                prior = parse_prior(guess.prior, label)
                slope = float(f"{np.exp(guess.centre - place):.3g}")
                scale, about = Scale("log", slope=slope), _written({f"exp({about})": slope})
            elif is_level and self.parameter.form and guess.prior:
                prior, scale = parse_prior(guess.prior, label), Scale("logit")
                about = f"inv_logit({about})"
            widened = factor and (factor.follows == Follows.SIGMA or (on_ridge[j] and not is_level))
            own, scales = factor if widened else None, (Scale(), scale)
            priors.append(
                in_force(label, prior, about=about + suffix, scales=scales, terms=terms, factor=own)
            )
        return priors

    @property
    def level_weights(self) -> Array:
        """Those of the coefficients in the level by which a mixture's components are ordered."""
        return np.asarray(np.linalg.inv(self.basis.to_user)[0])

    def readable(self, program: Readable) -> None:
        program.vector(self.variable, self.labels)
        program.state_priors(self.labels)
        if self.parameter.alias and self.parameter.alias == self.model.family.location.alias:
            weights = dict(zip(self.labels, self.level_weights.tolist(), strict=True))
            program.ordered(self.parameter, program.combination(weights))
        matrix = program.per_row(f"{self.name}_X", self.design.matrix, "The design matrix.")
        program.summands[self.name].append(f"{matrix} * {self.variable}")
        if self.design.offset is not None:
            offset = program.per_row(f"{self.name}_offset", self.design.offset)
            program.summands[self.name].append(offset)


def _written(weights: Mapping[str, float], most: int = 4) -> str:
    """A weighted sum of labels, such as ``a - 2.5 * b``."""
    parts = [
        f"{'-' if weight < 0 else '+'} {f'{abs(weight):.12g} * ' * (abs(weight) != 1)}{label}"
        for label, weight in list(weights.items())[:most]
    ]
    rest = [f"+ {len(weights) - most:,} more terms"] * (len(weights) > most)
    return " ".join(parts + rest).removeprefix("+ ")
