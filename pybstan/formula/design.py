"""Design matrices and group indices, for the fitted rows and for new ones."""

from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, listing
from pybstan.formula.algebra import Formula, GroupTerm, Term, Variable, smooth_variables
from pybstan.formula.cells import idle_columns
from pybstan.formula.coding import blocks_of, check_as_in_r
from pybstan.formula.expressions import Scope, factor_column
from pybstan.formula.smooths import Smooth, SmoothDesign, smooth_designs
from pybstan.limits import MAX_CELLS, MAX_COLUMNS, MAX_LEVELS
from pybstan.table.columns import as_factor, rows_named

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class GroupDesign:
    """A group term on some rows: each row's level, and the columns that its effects multiply.

    A row without a level has the code -1, and no effect of its own.
    """

    term: GroupTerm
    levels: pd.Categorical | None
    columns: tuple[str, ...]
    matrix: Array
    products: tuple[bool, ...]
    terms: tuple[Term, ...]

    @property
    def codes(self) -> Array:
        return np.asarray(
            np.broadcast_to(-1, len(self.matrix)) if self.levels is None else self.levels.codes
        )

    @property
    def level_names(self) -> list[str]:
        return [] if self.levels is None else list(self.levels.categories)


@dataclass(frozen=True)
class Design:
    """One parameter's predictor on some rows: matrix @ coefficients + offset + group effects
    + smooths.

    `products` marks the columns of interactions, and `terms` has each column's term.
    """

    columns: tuple[str, ...]
    matrix: Array
    products: tuple[bool, ...]
    terms: tuple[Term, ...]
    offset: Array | None
    groups: tuple[GroupDesign, ...]
    smooths: tuple[SmoothDesign, ...]

    @property
    def has_intercept(self) -> bool:
        return self.columns[0] == INTERCEPT

    @property
    def is_constant(self) -> bool:
        varies = self.offset is not None or self.groups or self.smooths
        return self.columns == (INTERCEPT,) and not varies

    def take(self, rows: Array) -> Design:
        groups = tuple(
            replace(g, matrix=g.matrix[rows], levels=None if g.levels is None else g.levels[rows])
            for g in self.groups
        )
        offset = None if self.offset is None else self.offset[rows]
        smooths = tuple(replace(one, matrix=one.matrix[rows]) for one in self.smooths)
        return replace(
            self, matrix=self.matrix[rows], offset=offset, groups=groups, smooths=smooths
        )


def build_design(formula: Formula, scope: Scope, left_out: Container[str] = ()) -> Design:
    """A formula's design. The group terms named in `left_out` get no levels."""
    offsets = [scope.evaluate(variable.node) for variable in formula.offsets]
    if any(np.ndim(offset) > 1 or isinstance(offset, pd.Categorical) for offset in offsets):
        raise InputError("offset() takes one column of numbers.")
    groups = tuple(
        GroupDesign(
            term,
            None if term.name in left_out else _levels(term, scope.table),
            *_matrix(term.terms, scope),
        )
        for term in formula.groups
    )
    offset = np.sum(offsets, axis=0) if offsets else None
    smooths = tuple(one for smooth in formula.smooths for one in _smooth(smooth, scope))
    return Design(*_matrix(formula.terms, scope), offset, groups, smooths)


def _smooth(smooth: Smooth, scope: Scope) -> list[SmoothDesign]:
    by = next((_evaluate(variable, scope) for variable in smooth_variables(smooth)[1:]), None)
    if by is not None and not isinstance(by, pd.Categorical):
        raise InputError(
            f"In {smooth.label}, by= takes a factor. If its numbers are labels, write by=C(g)."
        )
    designs = smooth_designs(smooth, scope, by)
    width, rows = sum(one.matrix.shape[1] for one in designs), len(scope.table)
    _check_size(
        width, rows, width > MAX_COLUMNS or (scope.weight is not None and width * rows > MAX_CELLS)
    )
    return designs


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
) -> tuple[tuple[str, ...], Array, tuple[bool, ...], tuple[Term, ...]]:
    rows = len(scope.table)
    values = {v: _evaluate(v, scope) for v in dict.fromkeys(v for term in terms for v in term)}
    factors = {v: value for v, value in values.items() if isinstance(value, pd.Categorical)}
    if scope.weight is not None:
        check_as_in_r(terms, set(factors))
    names = {v: _names(v, value) for v, value in values.items()}
    blocks = [
        (term, {v: range(int(not full), len(names[v])) for v, full in block})
        for term, block in blocks_of(terms, set(factors))
    ]
    # Most of a nested factor's cells are empty, so their columns count only once those are gone.
    width = sum(prod(map(len, block.values())) for _, block in blocks)
    _check_size(width, rows, width > 100 * MAX_COLUMNS)
    # The first variable of an interaction varies fastest, as in R.
    columns = [
        (term, dict(zip(block, reversed(cell), strict=True)))
        for term, block in blocks
        for cell in product(*reversed(block.values()))
    ]
    idle = idle_columns(terms, factors, [column for _, column in columns], scope)
    columns = [one for j, one in enumerate(columns) if j not in idle]
    width = len(columns)
    too_long = scope.weight is not None and width * rows > MAX_CELLS
    _check_size(width, rows, width > MAX_COLUMNS or too_long)
    matrix = np.ones((rows, width), order="F")
    for j, (_, column) in enumerate(columns):
        for variable, i in column.items():
            matrix[:, j] *= _column(values[variable], i)
    labels = [":".join(names[v][i] for v, i in own.items()) or INTERCEPT for _, own in columns]
    if len(set(labels)) < width:
        twice = [label for label in dict.fromkeys(labels) if labels.count(label) > 1]
        raise InputError(f"Two terms share the label {listing(twice)}. Rename the column.")
    products = tuple(len(column) > 1 for _, column in columns)
    return tuple(labels), matrix, products, tuple(term for term, _ in columns)


def _check_size(width: int, rows: int, too_large: bool) -> None:
    if too_large:
        raise InputError(
            f"The formula makes {width:,} columns for {rows:,} rows; the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Use fewer terms, or (1 | g) for a "
            "factor with many levels."
        )


def _names(variable: Variable, value: Array | pd.Categorical) -> list[str]:
    label = f"`{INTERCEPT}`" if variable.label == INTERCEPT else variable.label
    if isinstance(value, pd.Categorical):
        return [f"{label}[{level}]" for level in value.categories]
    return [label] if value.ndim == 1 else [f"{label}[{i + 1}]" for i in range(value.shape[1])]


def _column(value: Array | pd.Categorical, i: int) -> Array:
    if isinstance(value, pd.Categorical):
        return np.asarray(value.codes == i)
    return value if value.ndim == 1 else value[:, i]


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
        column = factor_column(variable.node) if variable.is_call else label
        pooled = f", or fit it as a group effect, (1 | {column}), which allows new levels"
        raise InputError(
            f'"{label}" has levels that the fit has not seen ({listing(value[unseen].unique())}) '
            f"in {rows_named(scope.table.index, unseen)}. It knows {listing(levels, 20)}. Use one "
            f"of those{pooled if column else ''}."
        )
    return known
