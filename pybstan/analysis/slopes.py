"""Moving rows a small way along one column, through every transform of every sub-model."""

import ast
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.formula.design import Design, build_design
from pybstan.formula.expressions import Scope
from pybstan.model.model import Model, Rows
from pybstan.table.columns import days, rows_named

_MOVE = 1e-4
"""How far a row's design moves, as a share of the fitted range of its fastest column."""


@dataclass(frozen=True)
class _Nearby(Scope):
    """Rows next to those of `origin`. Factors stay as they were, and a value may be undefined."""

    origin: Scope | None = None

    def evaluate(self, node: ast.expr) -> Array | pd.Categorical:
        assert self.origin is not None
        before = self.origin.evaluate(node)
        return before if isinstance(before, pd.Categorical) else super().evaluate(node)

    def _finite(self, value: Array, node: ast.expr) -> Array:
        return value


def _arrays(design: Design) -> list[Array]:
    offset = [] if design.offset is None else [design.offset[:, None]]
    random = [group.matrix for group in design.groups] + [curve.matrix for curve in design.smooths]
    return [design.matrix, *random, *offset]


def _packed(designs: dict[str, Design]) -> Array:
    """All that the designs hold, as the columns of one matrix."""
    return np.column_stack([array for design in designs.values() for array in _arrays(design)])


def _unpacked(designs: dict[str, Design], packed: Array) -> dict[str, Design]:
    widths = [array.shape[1] for design in designs.values() for array in _arrays(design)]
    pieces = iter(np.split(packed, np.cumsum(widths), axis=1))
    return {
        name: replace(
            design,
            matrix=next(pieces),
            groups=tuple(replace(group, matrix=next(pieces)) for group in design.groups),
            smooths=tuple(replace(curve, matrix=next(pieces)) for curve in design.smooths),
            offset=None if design.offset is None else next(pieces)[:, 0],
        )
        for name, design in designs.items()
    }


def _numbers(column: pd.Series) -> Array:
    return days(column) if column.dtype.kind == "M" else column.to_numpy(float)


def _design_slopes(model: Model, rows: Rows, name: str) -> Array:
    """The derivative of the packed designs. Each entry takes the first step that is fine enough."""
    x, here = _numbers(rows.table[name]), _packed(rows.designs)
    origin = Scope(rows.table, model.spec.learned)
    first = 1e-6 * (np.ptp(_numbers(model.table[name])) or 1)

    def one_sided(step: Array | float) -> list[Array]:
        sides = []
        for sign in (-1, 1):
            moved = x + sign * np.maximum(step, 64 * np.spacing(np.abs(x)))
            scope = _Nearby(rows.table.assign(**{name: moved}), origin.learned, origin=origin)
            there = _packed(
                {p: build_design(f, scope, model.group_columns) for p, f in model.formulas.items()}
            )
            sides.append((there - here) / (moved - x)[:, None])
        return sides

    slopes, tried = np.full_like(here, np.nan), []
    with np.errstate(all="ignore"):
        for step in (first, first / 1e2, first / 1e4, np.where(x, 1e-6 * np.abs(x), first)):
            left, right = one_sided(step)
            smooth = np.isfinite(left + right) & (abs(left - right) <= 1e-3 * abs(left + right))
            slopes = np.where(np.isnan(slopes) & smooth, (left + right) / 2, slopes)
            if not np.isnan(slopes).any():
                return slopes
            # At a kink, a jump or the end of a domain, the gentler side counts.
            gentler = np.where(np.isfinite(left) & ~(abs(right) < abs(left)), left, right)
            tried.append(np.where(left * right < 0, 0, gentler))
        slopes = np.where(np.isnan(slopes) & (abs(tried[1]) <= 2 * abs(tried[0])), tried[1], slopes)
    if (steep := np.any(~np.isfinite(slopes), axis=1)).any():
        raise InputError(
            f'The formula is infinitely steep in "{name}" in {rows_named(rows.table.index, steep)}'
            ", so there is no average slope. Pass the other rows as new."
        )
    return slopes


def either_side(model: Model, rows: Rows, name: str) -> tuple[Rows, Rows, Array]:
    """The rows moved down and up along a column's tangent, and the distance between the two."""
    slopes, here = _design_slopes(model, rows, name), _packed(rows.designs)
    spans = np.ptp(_packed(model.designs), axis=0)
    speed = np.max(np.abs(slopes) / np.where(spans > 0, spans, 1), axis=1)
    moves = [bound == name for bound in model.spec.bounds]
    if any(moves):
        room = np.minimum(rows.upper - rows.lower, np.ptp(model.observations.y))
        speed = np.maximum(speed, 1 / room)
    if not speed.any():
        raise InputError(
            f'The model has no slope in "{name}" at these rows. If it acts only in steps, as in '
            f"I({name} > 0), make that a column of its own and fit with it."
        )
    step = _MOVE / np.where(speed > 0, speed, 1)
    down, up = (
        replace(
            rows,
            designs=_unpacked(rows.designs, here + shift[:, None] * slopes),
            lower=rows.lower + shift * moves[0],
            upper=rows.upper + shift * moves[1],
        )
        for shift in (-step, step)
    )
    return down, up, 2 * step
