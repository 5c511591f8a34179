"""Design matrices and group indices, for the fitted rows and for new ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, listing
from pybstan.formula.algebra import Formula, GroupTerm, Term, Variable
from pybstan.formula.expressions import Scope
from pybstan.limits import MAX_CELLS, MAX_COLUMNS, MAX_LEVELS
from pybstan.table.columns import as_factor, rows_named

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class GroupDesign:
    """A group term on some rows: each row's level, and the columns that its effects multiply."""

    term: GroupTerm
    levels: pd.Categorical | None
    columns: tuple[str, ...]
    matrix: Array
    products: tuple[bool, ...]

    @property
    def codes(self) -> Array:
        assert self.levels is not None
        return np.asarray(self.levels.codes)

    @property
    def level_names(self) -> list[str]:
        return [] if self.levels is None else list(self.levels.categories)


@dataclass(frozen=True)
class Design:
    """One parameter's predictor on some rows: matrix @ coefficients + offset + group effects.

    `products` marks the columns of interactions.
    """

    columns: tuple[str, ...]
    matrix: Array
    products: tuple[bool, ...]
    offset: Array | None
    groups: tuple[GroupDesign, ...]

    @property
    def has_intercept(self) -> bool:
        return self.columns[0] == INTERCEPT

    @property
    def is_constant(self) -> bool:
        return self.columns == (INTERCEPT,) and self.offset is None and not self.groups


def build_design(formula: Formula, scope: Scope, grouped: bool = True) -> Design:
    """A formula's design. Without `grouped`, the grouping columns are not read."""
    offsets = [scope.evaluate(variable.node) for variable in formula.offsets]
    if any(np.ndim(offset) > 1 for offset in offsets):
        raise InputError("offset() takes one column of numbers.")
    groups = tuple(
        GroupDesign(
            term, _levels(term, scope.table) if grouped else None, *_matrix(term.terms, scope)
        )
        for term in formula.groups
    )
    offset = np.sum(offsets, axis=0) if offsets else None
    return Design(*_matrix(formula.terms, scope), offset, groups)


def _levels(term: GroupTerm, table: pd.DataFrame) -> pd.Categorical:
    factors = [as_factor(table[variable.label]) for variable in term.by]
    if len(factors) == 1:
        return factors[0]
    cells, codes = np.unique([f.codes for f in factors], axis=1, return_inverse=True)
    # Escaping keeps ("a:b", "c") apart from ("a", "b:c").
    parts = [
        [label.replace("\\", "\\\\").replace(":", "\\:") for label in factor.categories[cell]]
        for factor, cell in zip(factors, cells, strict=True)
    ]
    labels = [":".join(cell) for cell in zip(*parts, strict=True)]
    return pd.Categorical.from_codes(codes.ravel(), pd.Index(labels, dtype=object))


def _matrix(
    terms: tuple[Term, ...], scope: Scope
) -> tuple[tuple[str, ...], Array, tuple[bool, ...]]:
    rows = len(scope.table)
    values = {v: _evaluate(v, scope) for v in dict.fromkeys(v for term in terms for v in term)}
    factors = {v for v, value in values.items() if isinstance(value, pd.Categorical)}
    pieces = [
        [(v, _names(v, values[v], full)) for v, full in piece] for piece in _pieces(terms, factors)
    ]
    width = sum(prod(len(names) for _, names in piece) for piece in pieces)
    if width > MAX_COLUMNS or (scope.weight is not None and width * rows > MAX_CELLS):
        raise InputError(
            f"The formula makes {width:,} columns for {rows:,} rows; the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Use fewer terms, or (1 | g) for a "
            "factor with many levels."
        )
    labels: list[str] = []
    matrix = np.ones((rows, width), order="F")
    for piece in pieces:
        names = [names for _, names in piece] or [[INTERCEPT]]
        for cell in np.ndindex(*map(len, reversed(names))):
            for (variable, own), i in zip(piece, reversed(cell), strict=False):
                matrix[:, len(labels)] *= _column(values[variable], i - len(own))
            labels.append(":".join(own[i] for own, i in zip(names, reversed(cell), strict=True)))
    if len(set(labels)) < width:
        twice = [label for label in dict.fromkeys(labels) if labels.count(label) > 1]
        raise InputError(f"Two terms share the label {listing(twice)}. Rename the column.")
    products = (len(p) > 1 for p in pieces for _ in range(prod(len(names) for _, names in p)))
    return tuple(labels), matrix, tuple(products)


def _names(variable: Variable, value: Array | pd.Categorical, full: bool) -> list[str]:
    label = f"`{INTERCEPT}`" if variable.label == INTERCEPT else variable.label
    if isinstance(value, pd.Categorical):
        return [f"{label}[{level}]" for level in value.categories[0 if full else 1 :]]
    return [label] if value.ndim == 1 else [f"{label}[{i + 1}]" for i in range(value.shape[1])]


def _column(value: Array | pd.Categorical, from_end: int) -> Array:
    if isinstance(value, pd.Categorical):
        return np.asarray(value.codes == len(value.categories) + from_end)
    return value if value.ndim == 1 else value[:, from_end]


def _evaluate(variable: Variable, scope: Scope) -> Array | pd.Categorical:
    """A variable's values; a factor gets the levels that the fit learned."""
    value = scope.evaluate(variable.node)
    if not isinstance(value, pd.Categorical):
        return value
    key, label = f"levels of {variable.label}", variable.label
    if key not in scope.learned and scope.weight is not None:
        levels = list(value[scope.weight > 0].remove_unused_categories().categories)
        if len(levels) == 1:
            raise InputError(
                f'"{label}" is constant: every row is "{levels[0]}". Remove it from the formula.'
            )
        if len(levels) > MAX_LEVELS or len(levels) == scope.weight.sum() > 20:
            written = label if variable.is_call or label.isidentifier() else f"`{label}`"
            raise InputError(
                f'"{label}" has {len(levels):,} levels in {len(value):,} rows '
                f"({listing(levels, 3)}). A factor needs fewer levels than rows, and at most "
                f"{MAX_LEVELS:,}. If it is an ID, remove it from the formula, as in "
                f"y ~ . - {written}. If it marks groups, write (1 | {written})."
            )
        scope.learned[key] = {"levels": levels}
    levels = scope.learned[key]["levels"]
    known = value.set_categories(levels)
    if (unseen := np.asarray(known.codes < 0)).any():
        raise InputError(
            f'"{label}" has levels that the fit has not seen ({listing(value[unseen].unique())}) '
            f"in {rows_named(scope.table.index, unseen)}. It knows {listing(levels, 20)}. Use one "
            f"of those, or fit it as a group effect, (1 | {label}), which allows new levels."
        )
    return known


def _pieces(
    terms: tuple[Term, ...], factors: set[Variable]
) -> Iterator[list[tuple[Variable, bool]]]:
    """Each block of columns, as its variables and whether a factor keeps its first level.

    A term spans every subset of its factors, times its numbers. Subsets that earlier terms span
    are left out, and the rest are joined into as few blocks as can be, so no column is redundant.
    """
    spanned: set[frozenset[Variable]] = set()
    for term in terms:
        numbers, own = frozenset(term) - factors, [v for v in term if v in factors]
        subsets = [set(s) for size in range(len(own) + 1) for s in combinations(own, size)]
        blocks = [dict.fromkeys(s, False) for s in subsets if numbers | s not in spanned]
        spanned.update(numbers | s for s in subsets)
        for block in reduce(_join, own, blocks):
            yield [(v, block.get(v, True)) for v in term if v in numbers or v in block]


def _join(blocks: list[dict[Variable, bool]], factor: Variable) -> list[dict[Variable, bool]]:
    """A block, and the same block times a factor's contrasts, make that block times all levels."""
    lacking = [b for b in blocks if factor not in b and b | {factor: False} in blocks]
    partners = [block | {factor: False} for block in lacking]
    return [b | {factor: True} if b in partners else b for b in blocks if b not in lacking]
