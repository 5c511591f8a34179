"""Which formula and which link each of a family's parameters gets."""

from pybstan import spellings
from pybstan.errors import InputError, advice, unknown
from pybstan.families.base import Family, Parameter
from pybstan.families.links import LINKS, Link
from pybstan.formula.algebra import Formula
from pybstan.model.spec import Spec


def _named(family: Family, name: str, what: str) -> list[Parameter]:
    found = [p for p in family.parameters if name in (p.name, p.alias)]
    if not found:
        kind = f'parameter of family "{family.name}" in ' + what + ":"
        raise unknown(kind, name, (p.name for p in family.parameters), spellings.PARAMETERS)
    return found


def assign_formulas(formulas: list[Formula], family: Family) -> dict[str, Formula]:
    """The first formula goes to the first parameter and its like; later ones name their own."""
    main, *rest = formulas
    if any(formula.dependence for formula in rest):
        raise InputError(
            "ar() is about y, and not about one parameter. Move it to the first formula."
        )
    first = family.location
    assigned = {p.name: main for p in _named(family, first.alias or first.name, "a formula")}
    if main.is_constant and (first.formula == "none" or first.alias):
        assigned = {}
    seen = set() if first.alias else {first.name}
    for formula in sorted(rest, key=lambda f: f.target in (p.name for p in family.parameters)):
        if formula.target in seen:
            raise InputError(f'"{formula.target}" has two formulas. Join them with "+".')
        seen.add(formula.target)
        assigned |= {p.name: formula for p in _named(family, formula.target, "a formula")}
    for parameter in family.parameters:
        if parameter.name in assigned:
            _check_formula(assigned[parameter.name], parameter, family)
    return {p.name: assigned[p.name] for p in family.parameters if p.name in assigned}


def _check_formula(formula: Formula, parameter: Parameter, family: Family) -> None:
    who = f'"{parameter.name}" of family "{family.name}"'
    if parameter.formula == "none":
        first = parameter == family.location
        way_out = f'Write "{formula.target} ~ 1" alone' if first else "Remove its formula"
        raise InputError(f"{who} takes no formula. {way_out}, or choose another family.")
    one_term = len(formula.terms) == 1 and len(formula.terms[0]) <= 1
    if parameter.formula == "levels" and (
        not one_term or formula.offsets or formula.groups or formula.smooths
    ):
        raise InputError(
            f'{who} is one value, or one per level of a factor: "{parameter.name} ~ 0 + site". '
            f'Or pool it over groups: "{parameter.name} ~ (1 | site)".'
        )
    if parameter.alias == family.location.alias is not None and () not in formula.terms:
        raise InputError(f"{who} needs an intercept, by which the components are ordered.")


def assign_links(spec: Spec, family: Family) -> dict[str, Link]:
    names = {p.name: p.links[0] for p in family.parameters}
    for name, link in spec.links.items():
        for parameter in _named(family, name, advice("{links}")):
            if link not in parameter.links:
                raise unknown(f'link for "{parameter.name}":', link, parameter.links)
            names[parameter.name] = link
    if any(p.exceeds and names[p.name] != names[p.exceeds] for p in family.parameters):
        raise InputError(
            advice(
                "The components' means share one link. Set it with {links}.", links={"mu": "..."}
            )
        )
    return {name: LINKS[link] for name, link in names.items()}
