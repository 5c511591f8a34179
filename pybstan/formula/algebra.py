"""The algebra of formulas: which terms, offsets and group effects a formula asks for."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from pybstan.errors import InputError, advice
from pybstan.formula.expressions import check_expression, column_names, function_name
from pybstan.formula.syntax import parse_sides
from pybstan.limits import MAX_FACTORS_IN_TERM, MAX_TERMS


@dataclass(frozen=True)
class Variable:
    """A column, or a function of columns."""

    label: str
    is_call: bool
    node: ast.expr = field(compare=False)


Term = tuple[Variable, ...]
"""The variables that are multiplied together. The intercept has none."""


@dataclass(frozen=True)
class GroupTerm:
    """``(terms | by)``."""

    terms: tuple[Term, ...]
    by: Term
    correlated: bool

    @property
    def name(self) -> str:
        return ":".join(variable.label for variable in self.by)


@dataclass(frozen=True)
class Formula:
    """A parsed formula. Its terms are ordered as R orders them, the intercept first.

    `names` are all the columns that it mentions, even if only to subtract them.
    """

    target: str
    terms: tuple[Term, ...] = ((),)
    offsets: tuple[Variable, ...] = ()
    groups: tuple[GroupTerm, ...] = ()
    names: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_constant(self) -> bool:
        return self.terms == ((),) and not self.offsets and not self.groups

    def variables(self) -> list[Variable]:
        """What is evaluated for the design matrices; the grouping variables are not among them."""
        terms = [*self.terms, *(term for group in self.groups for term in group.terms)]
        return list(dict.fromkeys([*(v for term in terms for v in term), *self.offsets]))


def parse_formula(text: str, others: Sequence[str] = ()) -> Formula:
    """Parse ``target ~ terms``, where "." stands for the columns `others`."""
    left, right = parse_sides(text)
    if not isinstance(left, ast.Name):
        raise InputError(
            f'The left side of "{text}" must be a plain name. Compute it as a column first; to '
            + advice("rescale y, give {bounds} instead.")
        )
    bars: list[ast.BinOp] = []
    terms = _sum(right, others, bars, [()])
    offsets = [term for term in terms if any(function_name(v.node) == "offset" for v in term)]
    if any(len(term) > 1 for term in offsets):
        raise InputError(f'In "{text}", offset() must stand alone, not in an interaction.')
    fixed = sorted((term for term in terms if term not in offsets), key=len)
    groups = _merge([group for bar in bars for group in _groups(bar)])
    if not fixed:
        raise InputError(
            f'"{text}" has no coefficient to estimate. Keep the intercept or add a term.'
        )
    names = tuple(name for name in column_names(right) if name not in (".", "pi"))
    return Formula(left.id, tuple(fixed), tuple(term[0] for term in offsets), groups, names)


def _sum(
    node: ast.expr, others: Sequence[str], bars: list[ast.BinOp] | None, terms: list[Term]
) -> list[Term]:
    """Apply a chain of + and - to `terms`, from left to right, collecting its group terms."""
    steps = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        steps.append((isinstance(node.op, ast.Add), node.right))
        node = node.left
    for adds, part in reversed([*steps, (True, node)]):
        while isinstance(part, ast.UnaryOp):
            adds, part = adds == isinstance(part.op, ast.UAdd), part.operand
        if isinstance(part, ast.Constant) and part.value == 0:
            adds, part = not adds, ast.Constant(1)
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.BitOr | ast.BitXor):
            if bars is None or not adds:
                raise InputError('Add a group term on its own, as in "y ~ x + (1 | g)".')
            bars.append(part)
        elif adds:
            terms = _distinct(terms + _product(part, others))
        else:
            removed = {frozenset(term) for term in _product(part, others)}
            terms = [term for term in terms if frozenset(term) not in removed]
    return terms


def _product(node: ast.expr, others: Sequence[str]) -> list[Term]:
    match node:
        case ast.Constant(value=1):
            return [()]
        case ast.Name(id="."):
            return _distinct([(Variable(name, False, ast.Name(name)),) for name in others])
        case ast.Name() | ast.Call():
            check_expression(node)
            return [(Variable(ast.unparse(node), isinstance(node, ast.Call), node),)]
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.BitOr() | ast.BitXor()):
            return _sum(node, others, None, [])
        case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(power))) if power > 0:
            base = terms = _product(left, others)
            if len(base) == 1:
                name = ast.unparse(left)
                raise InputError(
                    f"For a power of a column, write I({name}**{power}) or use poly()."
                )
            for _ in range(min(power, MAX_FACTORS_IN_TERM + 1) - 1):
                terms = _distinct(terms + _cross(terms, base))
            return terms
        case ast.BinOp(left, ast.Pow() | ast.Mult() | ast.Div() as op, right):
            first, second = _product(left, others), _product(right, others)
            if isinstance(op, ast.Div):
                outer = tuple(dict.fromkeys(v for term in first for v in term))
                return _distinct(first + _cross([outer], second))
            both = _cross(first, second)
            return both if isinstance(op, ast.Pow) else _distinct(first + second + both)
    shown = ast.unparse(node)[:80]
    raise InputError(f'"{shown}" is not a term. Put arithmetic inside I(), as in I(2 * x).')


def _cross(first: list[Term], second: list[Term]) -> list[Term]:
    return _distinct([tuple(dict.fromkeys(a + b)) for a in first for b in second])


def _distinct(terms: list[Term]) -> list[Term]:
    kept: dict[frozenset[Variable], Term] = {}
    for term in terms:
        kept.setdefault(frozenset(term), term)
        if len(kept) > MAX_TERMS or len(term) > MAX_FACTORS_IN_TERM:
            raise InputError(
                f"The formula expands past the limit of {MAX_TERMS} terms, or of "
                f"{MAX_FACTORS_IN_TERM} variables in one term. Use fewer interactions."
            )
    return list(kept.values())


def _groups(bar: ast.BinOp) -> list[GroupTerm]:
    terms = tuple(sorted(_sum(bar.left, (), None, [()]), key=len))
    groupings = _product(bar.right, ())
    plain = all(by and not any(variable.is_call for variable in by) for by in groupings)
    if not terms or not groupings or not plain:
        raise InputError(
            "A group term needs effects on the left of the bar and column names on the right, "
            "as in (1 | g), (x | g) or (1 | a/b)."
        )
    return [GroupTerm(terms, by, isinstance(bar.op, ast.BitOr)) for by in groupings]


def _merge(groups: list[GroupTerm]) -> tuple[GroupTerm, ...]:
    """One term per grouping: (1 | g) + (0 + x | g) is (x || g)."""
    merged: dict[frozenset[Variable], GroupTerm] = {}
    for group in dict.fromkeys(groups):
        if earlier := merged.get(frozenset(group.by)):
            if any(g.correlated and len(g.terms) > 1 for g in (earlier, group)):
                raise InputError(
                    f'Write the effects of "{group.name}" as one term: (x + z | {group.name}) '
                    f"if they are correlated, or (x + z || {group.name}) if not."
                )
            terms = sorted(_distinct([*earlier.terms, *group.terms]), key=len)
            group = GroupTerm(tuple(terms), earlier.by, False)
        merged[frozenset(group.by)] = group
    return tuple(merged.values())
