"""What to try about a misfit. It is never what the model already has, or what it cannot take."""

import ast
from dataclasses import replace

from pybstan.errors import InputError, advice
from pybstan.families import FAMILIES
from pybstan.formula.expressions import column_names, function_name
from pybstan.model.model import Model
from pybstan.model.spec import checked_bounds

_FOR_SHAPE = {
    "skewed to the right": (("ln3", "beta"), ("beta_mixture",)),
    "skewed to the left": (("beta",), ("beta_mixture",)),
    "heavy tails": (("truncated_t",), ("beta_rectangular",)),
    "light tails": (("beta",), ("beta_mixture",)),
    "spread": (("beta", "truncated_normal"), ()),
}
"""The families to try in turn: after one that is no beta, and after one that is."""


def takes(model: Model, family: str) -> bool:
    """Whether another family can fit the model's rows, with its bounds and its first formula."""
    spec = model.spec
    if family == spec.family:
        return False
    try:
        checked_bounds(spec.bounds, FAMILIES[family])
        changed = replace(spec, family=family, components=None, formulas=spec.formulas[:1])
        other = Model(changed, model.table)
        seen, _ = other.observations, other.formulas
    except InputError:
        return False
    # A density on a bound is no stand-in for a mass there.
    return bool((seen.kind == model.observations.kind).all())


def _better_family(model: Model, shape: str) -> str | None:
    is_beta = any(p.name.startswith("phi") for p in model.family.parameters)
    names = _FOR_SHAPE[shape][is_beta]
    return next((name for name in names if takes(model, name)), None)


def other_shape(model: Model, shape: str) -> str:
    family = _better_family(model, shape)
    better: str = "Look for wrong values"
    if family:
        better = advice("Try {family}", family=family)
        if FAMILIES[family].bounds == "required" and model.family.bounds != "required":
            better += advice(" with {bounds}", bounds=model.spec.bounds)
    if model.family.location.formula == "any":
        better += ", or look for a missing predictor" if family else " or a missing predictor"
    elif not family:
        better += advice(", or give y's limits as {bounds} and try another family")
    return better + "; compare shows which fit predicts better."


def heavier_tails(model: Model) -> str:
    family = _better_family(model, "heavy tails")
    return f', or try the family "{family}", which has heavier tails' if family else ""


def as_mass(model: Model, upper: bool) -> str:
    """For a pile on or next to a bound that has no mass."""
    sides = [on == "mass" for on in model.family.on_bounds]
    if model.spec.bounds[upper] is None:
        return ""
    if None in model.spec.bounds:
        return " A true mass on a bound is offered only between two bounds."
    if sides[upper]:
        return " If these values belong on the bound, record them as exactly on it."
    sides[upper] = True
    name = next(f.name for f in FAMILIES.values() if [o == "mass" for o in f.on_bounds] == sides)
    return advice(
        " If that is a true mass on the bound, record it exactly there and use {family}.",
        family=name,
    )


def written(column: str) -> str:
    """A column's name as a formula takes it."""
    return column if column.isidentifier() else f"`{column}`"


def more_of(model: Model, parameter: str, column: str) -> str | None:
    """The next way to let a parameter follow a column, or None if its formula has them all."""
    formula, name = model.formulas.get(parameter), written(column)
    if model.family.parameter(parameter).formula != "any":
        return None
    nodes: list[ast.expr] = [v.node for v in formula.variables()] if formula else []
    nodes = [node for node in nodes if column in column_names(node)]
    grouped = formula and any(v.label == column for group in formula.groups for v in group.by)
    if nodes or grouped:
        curved = any(function_name(node) in ("bs", "poly") for node in nodes)
        curved |= any(column in column_names(s.x) for s in (formula.smooths if formula else ()))
        is_factor = model.spec.types[column] in ("label", "flag") or model.fixed_levels(column)
        if curved or grouped or is_factor:
            return None
        return f"give {parameter} a curve, with s({name})"
    term = f"(1 | {name})" if column in model.groupings else name
    if formula:
        return f"add {term} to the formula of {parameter}"
    return f'add the formula "{parameter} ~ {term}"'
