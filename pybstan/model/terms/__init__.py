"""The kinds of term. Each file answers for one's labels, priors, predictions and readable Stan."""

from collections.abc import Mapping

from pybstan.model.model import Model
from pybstan.model.priors.distributions import Prior
from pybstan.model.terms.autocorrelation import Autocorrelation
from pybstan.model.terms.base import Term
from pybstan.model.terms.fixed import FixedEffects
from pybstan.model.terms.group import GroupEffects
from pybstan.model.terms.scalar import Scalar
from pybstan.model.terms.smooth import Smooths
from pybstan.model.terms.threshold import Threshold


def terms_of(model: Model, stated: Mapping[str, Prior] | None = None) -> list[Term]:
    """Each parameter's own term, then ar(), the smooths and the group terms."""
    terms: list[Term] = []
    groups: list[Term] = []
    for parameter in model.family.parameters:
        formula = model.formulas.get(parameter.name)
        kind = Threshold if parameter.edge else FixedEffects if formula else Scalar
        terms.append(kind(model, parameter, stated or {}))
        if formula and formula.smooths:
            groups.append(Smooths(model, parameter, stated or {}))
        for index in range(len(formula.groups) if formula else 0):
            groups.append(GroupEffects(model, parameter, stated or {}, index))
    if model.dependence:
        terms.append(Autocorrelation(model, model.family.location, stated or {}))
    return terms + groups
