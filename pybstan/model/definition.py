"""`define`: a model's terms and priors. The reference rows scale the default priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pybstan.arrays import Array
from pybstan.model.exact_fits import check_noise
from pybstan.model.least_squares import LeastSquares, RoughFit
from pybstan.model.model import Model
from pybstan.model.priors.in_force import Follows, PriorFactor, PriorInForce
from pybstan.model.priors.stated import stated_priors, with_stated
from pybstan.model.terms import (
    FixedEffects,
    GroupEffects,
    Scalar,
    Smooths,
    Term,
    Threshold,
    terms_of,
)
from pybstan.model.terms.threshold import within_edges
from pybstan.rounding import to_scale


@dataclass(frozen=True)
class Definition:
    """All that decides a posterior."""

    # The family, the formulas and the rows.
    model: Model
    terms: tuple[Term, ...]
    priors: Mapping[str, PriorInForce]
    # What widens the location's default priors, whether or not stated ones replace them.
    factor: PriorFactor | None
    # A least-squares fit to all rows.
    rough: RoughFit


def define(model: Model) -> Definition:
    terms = stated_terms(model)
    own = {term.name: term for term in terms if isinstance(term, FixedEffects | Scalar | Threshold)}
    rough = least_squares_start(model, terms, np.ones(model.spec.reference_rows))
    factor = _prior_factor(model, own, rough)
    priors: dict[str, PriorInForce] = {}
    for term in terms:
        widening = factor if term.parameter == model.family.location else None
        priors |= {prior.label: prior for prior in term.default_priors(rough, widening)}
    if model.spec.reference_rows < len(model.table):
        rough = least_squares_start(model, terms, np.ones(len(model.table)))
    if dispersion := model.family.dispersion:
        check_noise(own[dispersion], rough)
    return Definition(model, terms, with_stated(priors, terms), factor, rough)


def stated_terms(model: Model) -> tuple[Term, ...]:
    """The terms, with the stated priors. Smooths come before groups, and those coarse to fine."""
    terms = terms_of(model, stated_priors(model, terms_of(model)))
    random = [term for term in terms if isinstance(term, GroupEffects | Smooths)]

    def place(term: Term) -> tuple[int, int]:
        levels = len(term.design.level_names) if isinstance(term, GroupEffects) else 0
        names = model.family.confounded or [p.name for p in model.family.parameters]
        return names.index(term.name), levels

    return (*(term for term in terms if term not in random), *sorted(random, key=place))


def least_squares_start(model: Model, terms: Sequence[Term], trust: Array) -> RoughFit:
    """The rough fit to the first ``len(trust)`` rows, each weighed by its `trust`."""
    count = len(trust)
    weight, rows = model.design_weight[:count] * trust, within_edges(model, count)
    fits = {
        term.name: LeastSquares(
            term.basis.columns(term.design.matrix[:count]),
            0.0 if term.design.offset is None else term.design.offset[:count],
            tuple(
                own.head(count) for t in terms if t.name == term.name for own in t.random_columns
            ),
            weight,
        )
        for term in terms
        if isinstance(term, FixedEffects)
    }
    name = model.family.location.name
    main = fits.get(name) or LeastSquares(np.ones((count, 1)), 0.0, (), weight)
    # A sample stands for all the rows, on whose number a rare mass's guess depends.
    rows = replace(rows, weight=rows.weight * trust * model.counted_per_stored)
    guesses = model.family.guess(rows, model.links, main.residuals)
    return RoughFit(fits, guesses, main, guesses[name])


def _prior_factor(model: Model, terms: Mapping[str, Term], rough: RoughFit) -> PriorFactor | None:
    if model.family.log_excess:
        return next(t for t in terms.values() if isinstance(t, Threshold)).prior_factor()
    name, limit = model.family.dispersion, rough.location_guess.ceiling
    if name is None or np.isinf(limit) or model.links[name].name != "log":
        return None
    term, limit = terms[name], to_scale(limit, limit)
    text = f"sqrt(1 + ({name} / {limit:.12g})^4)"
    if not isinstance(term, FixedEffects):
        return PriorFactor(Follows.SIGMA, text, (name,), (1.0,), limit=limit)
    if (offset := term.design.offset) is not None:
        weight = model.reference_weight
        limit /= float(np.exp(np.average(offset[: len(weight)], weights=weight)))
    labels, means = tuple(term.labels), tuple(term.combinations.mean.tolist())
    return PriorFactor(Follows.SIGMA, text, labels, means, limit=limit, logged=True)
