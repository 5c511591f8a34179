"""The families: for each, its parameters, links, support, default priors and Stan program."""

from numbers import Integral
from typing import Literal

from pybstan import spellings
from pybstan.errors import InputError, advice, unknown
from pybstan.families.base import Family
from pybstan.families.beta import BETA
from pybstan.families.beta_mixture import beta_mixture
from pybstan.families.beta_rectangular import BETA_RECTANGULAR
from pybstan.families.inflated_beta import INFLATED_BETAS
from pybstan.families.ln3 import LOGNORMAL3
from pybstan.families.ordered_beta import ORDERED_BETA
from pybstan.families.triangular import TRIANGULAR
from pybstan.families.truncated_normal import TRUNCATED_NORMAL
from pybstan.families.truncated_t import TRUNCATED_T
from pybstan.families.uniform import UNIFORM
from pybstan.limits import MAX_COMPONENTS

FamilyName = Literal[
    "beta",
    "beta_rectangular",
    "zero_inflated_beta",
    "one_inflated_beta",
    "zero_one_inflated_beta",
    "ordered_beta",
    "beta_mixture",
    "truncated_normal",
    "truncated_t",
    "ln3",
    "triangular",
    "uniform",
]
"""What `family=` takes."""
_BETAS = (BETA, BETA_RECTANGULAR, *INFLATED_BETAS, ORDERED_BETA, beta_mixture(2))
_OTHERS = (TRUNCATED_NORMAL, TRUNCATED_T, LOGNORMAL3, TRIANGULAR, UNIFORM)
FAMILIES = {family.name: family for family in (*_BETAS, *_OTHERS)}


def family_named(name: str, components: int | None = None) -> Family:
    """The family of that name; `components` sizes a beta mixture."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise unknown("family", name, FAMILIES, spellings.FAMILIES)
    if components is None:
        return FAMILIES[name]
    if name != "beta_mixture":
        raise InputError(
            advice('{components} belongs to family "beta_mixture", ') + f'not "{name}". Remove it.'
        )
    if not isinstance(components, Integral) or not 2 <= int(components) <= MAX_COMPONENTS:
        raise InputError(
            f"components must be a whole number from 2 to {MAX_COMPONENTS}, not {components!r}."
        )
    return beta_mixture(int(components))
