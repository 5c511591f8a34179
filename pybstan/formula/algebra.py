"""The algebra of formulas: which terms, offsets and group effects a formula asks for."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from pybstan.errors import InputError
from pybstan.formula import autoregression
from pybstan.formula.autoregression import Dependence, dependence_of
from pybstan.formula.expressions import check_expression, check_height, column_names, function_name
from pybstan.formula.smooths import FUNCTION, Smooth, smooth_of
from pybstan.formula.syntax import is_bar, parse_sides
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
    smooths: tuple[Smooth, ...] = ()
    # It adds nothing to the predictor.
    dependence: Dependence | None = None

    @property
    def is_constant(self) -> bool:
        return self.terms == ((),) and not (self.offsets or self.groups or self.smooths)

    def variables(self) -> list[Variable]:
        """What is evaluated for the design matrices; the grouping variables are not among them."""
        terms = [*self.terms, *(term for group in self.groups for term in group.terms)]
        terms += map(smooth_variables, self.smooths)
        return list(dict.fromkeys([*(v for term in terms for v in term), *self.offsets]))


def parse_formula(text: str, others: Sequence[str] = ()) -> Formula:
    """Parse ``target ~ terms``, where "." stands for the columns `others`."""
    target, right = parse_sides(text)
    expansion = _Expansion(others, [], [], [])
    terms = expansion.with_intercept(right)
    offsets = [term for term in terms if _has_offset(term)]
    if any(len(term) > 1 for term in offsets):
        raise InputError(f'In "{text}", offset() must stand alone, not in an interaction.')
    fixed = tuple(term for term in terms if term not in offsets)
    groups = _merge([group for bar in expansion.bars or () for group in _groups(bar)])
    if not fixed:
        raise InputError(
            f'"{text}" has no coefficient to estimate. Keep the intercept or add a term.'
        )
    names = tuple(name for name in column_names(right) if name not in (".", "pi"))
    smooths = tuple(dict.fromkeys(expansion.smooths or ()))
    if len({smooth.label for smooth in smooths}) < len(smooths):
        raise InputError(
            f'"{text}" has two smooths of one column. For a trend and a cycle, give the cycle a '
            "column of its own, as in s(day) + s(month, period=12)."
        )
    dependence = next(iter(expansion.dependences or ()), None)
    if len(set(expansion.dependences or ())) > 1:
        raise InputError(f'"{text}" has two ar() terms. Keep one; p=2 gives it a second lag.')
    return Formula(
        target, fixed, tuple(term[0] for term in offsets), groups, names, smooths, dependence
    )


def _variable(node: ast.expr) -> Variable:
    return Variable(ast.unparse(node), not isinstance(node, ast.Name), node)


def smooth_variables(smooth: Smooth) -> Term:
    """Its column, and then any factor."""
    return tuple(_variable(node) for node in (smooth.x, smooth.by) if node is not None)


def _unpenalised(smooth: Smooth) -> list[Term]:
    """The fixed effects that go with a smooth: each curve's level, and its slope if it has one."""
    x, *by = smooth_variables(smooth)
    return [term for term in (tuple(by), () if smooth.period else (x, *by)) if term]


def _has_offset(term: Term) -> bool:
    return any(function_name(variable.node) == "offset" for variable in term)


@dataclass
class _Expansion:
    """R's algebra. The intercept is no term in it: the last 0 or 1, in any brackets, decides.

    `bars` gathers the group terms, `smooths` the smooths and `dependences` the calls of ar(). They
    are None where there may be none.
    """

    others: Sequence[str] = ()
    bars: list[ast.BinOp] | None = None
    smooths: list[Smooth] | None = None
    dependences: list[Dependence] | None = None
    intercept: bool = True

    def with_intercept(self, node: ast.expr) -> list[Term]:
        terms = sorted(self.terms(node), key=len)
        return [(), *terms] if self.intercept else terms

    def terms(self, node: ast.expr, adds: bool = True, summand: bool = True) -> list[Term]:
        """`adds` is false under an odd number of minus signs."""
        match node:
            case ast.Constant(value=0 | 1 as value):
                self.intercept = adds == bool(value)
                return []
            case ast.Name(id="."):
                return _distinct([(Variable(name, False, ast.Name(name)),) for name in self.others])
            case ast.Call() if (
                function_name(node) == FUNCTION and summand and self.smooths is not None
            ):
                self.smooths.append(smooth := smooth_of(node))
                return _unpenalised(smooth)
            case ast.Call() if (
                function_name(node) == autoregression.FUNCTION
                and summand
                and self.dependences is not None
            ):
                self.dependences.append(dependence_of(node))
                return []
            case ast.Name() | ast.Call():
                check_expression(node)
                return [(_variable(node),)]
            case ast.BinOp() if is_bar(node):
                if self.bars is None or not summand:
                    raise InputError(
                        'Add a group term on its own, as in "y ~ x + (1 | g)". Correlations '
                        "between the effects of two parameters, as in (1 | p | g), are not offered."
                    )
                self.bars.append(node)
                return []
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.terms(operand, adds, summand)
            case ast.UnaryOp(ast.USub(), operand):
                self._removed(operand, adds)
                return []
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node, adds, summand)
            case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(power))) if power > 0:
                base = terms = self._factor(left, adds)
                if isinstance(left, ast.Name | ast.Call) and len(base) == 1:
                    name = ast.unparse(left)
                    raise InputError(
                        f"For a power of a column, write I({name}**{power}) or use poly()."
                    )
                for _ in range(min(power, MAX_FACTORS_IN_TERM + 1) - 1):
                    terms = _distinct(terms + _cross(terms, base))
                return terms
            case ast.BinOp(left, ast.MatMult() | ast.Mult() | ast.Div() as op, right):
                first, second = self._factor(left, adds), self._factor(right, adds)
                if isinstance(op, ast.Div):
                    outer = tuple(dict.fromkeys(v for term in first for v in term))
                    return _distinct(first + _cross([outer], second))
                both = _cross(first, second)
                return both if isinstance(op, ast.MatMult) else _distinct(first + second + both)
        raise InputError(
            f'"{_shown(node)}" is not a term. Put arithmetic and comparisons inside I(), as in '
            "I(2 * x), and write an interaction as x:z."
        )

    def _sum(self, node: ast.expr, adds: bool, summand: bool) -> list[Term]:
        steps = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            steps.append((isinstance(node.op, ast.Add), node.right))
            node = node.left
        terms = self.terms(node, adds, summand)
        for plus, part in reversed(steps):
            if plus:
                terms = _distinct(terms + self.terms(part, adds, summand))
            else:
                removed = self._removed(part, adds)
                terms = [term for term in terms if frozenset(term) not in removed]
        return terms

    def _removed(self, node: ast.expr, adds: bool) -> set[frozenset[Variable]]:
        terms = self.terms(node, not adds, summand=False)
        if any(map(_has_offset, terms)):
            raise InputError("An offset cannot be subtracted. Write + offset(-z), or leave it out.")
        return set(map(frozenset, terms))

    def _factor(self, node: ast.expr, adds: bool) -> list[Term]:
        if not (terms := self.terms(node, adds, summand=False)):
            raise InputError(
                f'"{_shown(node)}" has no term to multiply. Write 0 or 1 as a summand, as in '
                '"y ~ 0 + x:z", and arithmetic inside I().'
            )
        return terms


def _shown(node: ast.expr) -> str:
    check_height(node)
    return ast.unparse(node).replace(" @ ", ":")[:80]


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
    terms = tuple(_Expansion().with_intercept(bar.left))
    groupings = _Expansion().terms(bar.right)
    plain = all(by and not any(variable.is_call for variable in by) for by in groupings)
    if not terms or not groupings or not plain or any(map(_has_offset, terms)):
        raise InputError(
            "A group term needs effects on the left of the bar and column names on the right, "
            "as in (1 | g), (x | g) or (1 | a/b). Those columns are labels without C()."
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
