"""Interactions of factors in which some combinations of levels, or cells, have no row."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, listing
from pybstan.formula.algebra import Term, Variable
from pybstan.formula.expressions import Scope
from pybstan.limits import MAX_COLUMNS
from pybstan.table.columns import rows_named

CELLS = "cells of "
"""How a key of `Spec.learned` begins that holds an interaction's filled cells."""
Column = Mapping[Variable, int]
"""A design's column: each factor's level, and each number's own column."""


class EmptyCellError(InputError):
    """Some rows lie in a cell that the fit has no row of. `rows` marks them."""

    rows: Array


def idle_columns(
    terms: Sequence[Term],
    factors: Mapping[Variable, pd.Categorical],
    columns: Sequence[Column],
    scope: Scope,
) -> set[int]:
    """The columns that empty cells make redundant. The others give each filled cell its mean."""
    idle: set[int] = set()
    for term in terms:
        own = {v: factors[v] for v in term if v in factors}
        if len(own) < 2 or (cells := _filled_cells(own, scope)) is None:
            continue
        numbers = [v for v in term if v not in own]
        within: dict[tuple[int, ...], list[int]] = {}
        for j, column in enumerate(columns):
            if column.keys() - own.keys() == set(numbers):
                within.setdefault(tuple(column[v] for v in numbers), []).append(j)
        for places in within.values():
            basis, rank = np.zeros((len(cells), len(cells))), 0
            for j in places:
                x = np.ones(len(cells))
                for variable, codes in zip(own, cells.T, strict=True):
                    x *= codes == columns[j].get(variable, codes)
                if x.any():
                    x -= (basis[:rank] @ x) @ basis[:rank]
                if (length := np.linalg.norm(x)) < 1e-6:
                    idle.add(j)
                else:
                    basis[rank], rank = x / length, rank + 1
    return idle


def _filled_cells(factors: Mapping[Variable, pd.Categorical], scope: Scope) -> Array | None:
    """The fitted cells' level codes, or None if no cell is empty. A row outside them is refused."""
    name = ":".join(variable.label for variable in factors)
    key, shape = CELLS + name, [len(factor.categories) for factor in factors.values()]
    if scope.weight is None and key not in scope.learned:
        return None
    cell = pd.MultiIndex.from_arrays([factor.codes for factor in factors.values()])
    if key not in scope.learned:
        assert scope.weight is not None
        filled = cell[scope.weight > 0].unique()
        if len(filled) == prod(shape) or len(filled) > MAX_COLUMNS:
            return None
        scope.learned[key] = {"cells": np.array(sorted(filled)).tolist()}
    cells = np.array(scope.learned[key]["cells"])
    if (empty := ~cell.isin(list(map(tuple, cells)))).any():
        levels = zip(*(factor[empty] for factor in factors.values()), strict=True)
        named = listing([":".join(one) for one in dict.fromkeys(levels)])
        error = EmptyCellError(
            f'"{name}" has no fitted row in the cells {named}, '
            f"so the fit says nothing about {rows_named(scope.table.index, empty)}. Leave them "
            "out, or fit without the interaction."
        )
        error.rows = empty
        raise error
    return cells
