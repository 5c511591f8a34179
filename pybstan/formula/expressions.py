"""The functions and operators that a formula may use, and their evaluation on a table.

Formulas are also read from saved fits, so nothing outside these lists is ever run.
"""

import ast
import operator
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybstan import spellings
from pybstan.arrays import Array
from pybstan.errors import InputError, listing, unknown
from pybstan.formula import bases
from pybstan.table.columns import as_factor, days, label_of, rows_named
from pybstan.table.labels import near_matches

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos")
} | {"logit": lambda x: np.log(x) - np.log1p(-x), "offset": np.positive}
_LEARNED: dict[str, tuple[Callable[..., bases.State], Callable[[Array, bases.State], Array]]] = {
    "scale": (bases.learn_scale, bases.apply_scale),
    "center": (bases.learn_center, bases.apply_scale),
    "poly": (bases.learn_poly, bases.apply_poly),
    "bs": (bases.learn_bs, bases.apply_bs),
}
FACTOR_FUNCTIONS = ("C", "factor")
COLUMN_FUNCTIONS = (*FACTOR_FUNCTIONS, *_LEARNED)
"""Those that depend on a whole column."""
FUNCTIONS = (*_ELEMENTWISE, "I", *COLUMN_FUNCTIONS)
_AS_FACTOR = (1, ("ref",), 'C(a) or C(a, ref="q"); order other levels with a Categorical')
_ARGUMENTS: dict[str, tuple[int, tuple[str, ...], str]] = {
    "poly": (2, ("degree", "raw"), "poly(x, 3) or poly(x, 3, raw=TRUE), of one column"),
    "bs": (4, ("df", "knots", "degree"), "bs(x, df=5) or bs(x, knots=[1, 2]), with any degree="),
    "scale": (1, (), "scale(x), or center(x) to centre it only"),
    "log": (1, (), "log(x), log2(x) or log10(x)"),
} | dict.fromkeys(FACTOR_FUNCTIONS, _AS_FACTOR)
"""The most arguments by position, the keywords, and the usage."""
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_NODES = (ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List)
_MAX_HEIGHT = 100


def function_name(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def factor_column(node: ast.AST) -> str | None:
    """The column that a call such as C(k) takes as a factor."""
    match node:
        case ast.Call(args=[ast.Name(id=name)]) if function_name(node) in FACTOR_FUNCTIONS:
            return name
    return None


def check_height(root: ast.expr) -> None:
    level: list[ast.AST] = [root]
    for _ in range(_MAX_HEIGHT):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise InputError("An expression in the formula is too long. Compute it as a column first.")


def check_expression(root: ast.expr) -> None:
    """Refuse anything that is not on the lists."""
    check_height(root)
    for node in ast.walk(root):
        if isinstance(node, ast.Call):
            name = function_name(node)
            if name not in FUNCTIONS:
                error = unknown("function", name, FUNCTIONS, spellings.FUNCTIONS)
                if name in spellings.FUNCTIONS:
                    raise error
                raise InputError(f"{error} If it is part of a column's name, use backticks.")
            if not node.args:
                raise InputError(f"{name}() needs a column, as in log(x).")
        elif not isinstance(node, (*_NODES, ast.keyword, *_OPERATORS)):
            raise InputError(
                'A function takes arithmetic, comparisons, &, | and !, but not ":" or "||". '
                "Write a product as I(x * z)."
            )
    for node in ast.walk(root):
        if isinstance(node, ast.Call) and function_name(node) not in _LEARNED:
            _check_arguments(node)


def _check_arguments(call: ast.Call) -> None:
    name = str(function_name(call))
    most, keywords, usage = _ARGUMENTS.get(name, (1, (), f"{name}(x), with one argument"))
    settings = [*call.args[1:], *(key.value for key in call.keywords)]
    plain = all(set(column_names(setting)) <= {"pi"} for setting in settings)
    if len(call.args) > most or not plain or any(k.arg not in keywords for k in call.keywords):
        raise InputError(f"Cannot compute {ast.unparse(call)}. Write {usage}.")


def column_names(root: ast.expr) -> list[str]:
    """The names that an expression reads."""
    called = {id(node.func) for node in ast.walk(root) if isinstance(node, ast.Call)}
    found = [node for node in ast.walk(root) if isinstance(node, ast.Name)]
    return [node.id for node in found if id(node) not in called]


def unlearned(roots: Iterable[ast.expr], learned: Container[str]) -> list[ast.Call]:
    """The transforms that have yet to learn, and whose arguments can be computed already."""

    def waiting(root: ast.expr) -> list[ast.Call]:
        calls = (node for node in ast.walk(root) if isinstance(node, ast.Call))
        return [x for x in calls if function_name(x) in _LEARNED and ast.unparse(x) not in learned]

    calls = {ast.unparse(call): call for root in roots for call in waiting(root)}
    return [call for call in calls.values() if not waiting(call.args[0])]


@contextmanager
def _computing(node: ast.expr) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot compute {ast.unparse(node)}: {error}.") from None


@dataclass(frozen=True)
class Scope:
    """A checked table and what the transforms have learned. With `weight`, they may learn more."""

    table: pd.DataFrame
    learned: dict[str, bases.State]
    weight: Array | None = None

    def evaluate(self, node: ast.expr) -> Array | pd.Categorical:
        """A factor, or finite numbers of shape (rows,) or (rows, columns)."""
        with _computing(node):
            value = self._value(node)
        if np.shape(value)[:1] != (len(self.table),) or isinstance(value, list):
            raise InputError(f"{ast.unparse(node)} does not depend on a column. Remove it.")
        if isinstance(value, pd.Categorical):
            return value
        if value.dtype == bool:
            return as_factor(pd.Series(value))
        return self._finite(value, node)

    def constant(self, node: ast.expr) -> float | None:
        """The value of arithmetic on numbers alone, or None if it is no number."""
        try:
            with np.errstate(all="ignore"):
                return float(self._number(node))
        except TypeError, ValueError, OverflowError:
            return None

    def learn(self, call: ast.Call, x: Array, weight: Array) -> None:
        """Store what a transform, such as scale(), learns from these values of its argument."""
        _check_arguments(call)
        label, learn = ast.unparse(call), _LEARNED[str(function_name(call))][0]
        try:
            options = {str(key.arg): self._value(key.value) for key in call.keywords}
            self.learned[label] = learn(x, weight, *map(self._value, call.args[1:]), **options)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"Cannot compute {label}: {error}.") from None

    def summary(self, call: ast.Call, weight: Array) -> Array:
        """A few values and weights that teach a transform what these rows would."""
        with _computing(call):
            x = self._finite(self._number(call.args[0]), call.args[0])
        return bases.summary(x, weight, of_quantiles=function_name(call) == "bs")

    def _finite(self, value: Array, node: ast.expr) -> Array:
        bad = np.asarray(~np.isfinite(value).all(axis=tuple(range(1, value.ndim))))
        if bad.any():
            name = next((n for n in column_names(node) if n in self.table), self.table.columns[0])
            raise InputError(
                f"{ast.unparse(node)} is not finite in {rows_named(self.table.index, bad)}, where "
                f'column "{name}" is {listing(self.table[name][bad].tolist())}. Correct or remove '
                "these rows, or use a function that suits them, such as log1p or sqrt."
            )
        return value

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                if name == "pi" and name not in self.table:
                    return np.pi
                column = self.table[name]
                if isinstance(column.dtype, pd.CategoricalDtype):
                    return column.array
                return days(column) if column.dtype.kind == "M" else column.to_numpy()
            case ast.Constant(value=value):
                return value if isinstance(value, str | bool) else float(str(value))
            case ast.List(elts=items):
                return [self._value(item) for item in items]
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self._number(operand))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._number(left), self._number(right))
            case ast.Compare(left, [test], [right]):
                return self._compare(left, _OPERATORS[type(test)], right)
            case ast.Call():
                return self._call(node)
        raise InputError(f"Cannot compute {ast.unparse(node)}.")

    def _compare(self, left: ast.expr, test: Callable[..., Any], right: ast.expr) -> Array:
        sides = [self._value(left), self._value(right)]
        texts = [isinstance(side, str | pd.Categorical) for side in sides]
        if any(texts) and (not all(texts) or test not in (operator.eq, operator.ne)):
            raise TypeError('labels can only be compared with labels, as in I(g == "a")')
        for factor, text in (sides, sides[::-1]):
            if self.weight is not None and isinstance(factor, pd.Categorical):
                near = near_matches([text], factor.categories) if isinstance(text, str) else {}
                if near:
                    raise InputError(
                        f'The formula compares with "{text}", but the label is "{near[text]}". '
                        "Spell it as the table does."
                    )
        return np.asarray(test(*(np.asarray(side) for side in sides)))

    def _number(self, node: ast.expr) -> Array:
        value = self._value(node)
        if isinstance(value, str | pd.Categorical):
            raise TypeError(f'"{ast.unparse(node)}" holds labels, not numbers')
        return np.asarray(value, float)

    def _call(self, node: ast.Call) -> Any:
        name, first, label = str(function_name(node)), node.args[0], ast.unparse(node)
        if name in _LEARNED:
            x = self._finite(self._number(first), first)
            if label not in self.learned and self.weight is not None:
                self.learn(node, x, self.weight)
            return _LEARNED[name][1](x, self.learned[label])
        if name in FACTOR_FUNCTIONS:
            factor = as_factor(pd.Series(self._value(first)))
            if not node.keywords or self.weight is None:
                return factor
            reference = label_of(self._value(node.keywords[0].value))
            levels = list(factor[self.weight > 0].remove_unused_categories().categories)
            if reference not in levels:
                raise unknown(f"reference level in {label}:", reference, levels)
            return factor.reorder_categories(sorted(factor.categories, key=reference.__ne__))
        return self._value(first) if name == "I" else _ELEMENTWISE[name](self._number(first))
