"""A pooled quantity with one column set to each of its levels in turn."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev

from pybstan.analysis.answers import gathered
from pybstan.analysis.pools import By, by_columns, pools_of
from pybstan.analysis.query import Query, named_columns
from pybstan.analysis.readings import Groups, enclosing, reading_of
from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.formula.algebra import smooth_variables
from pybstan.formula.cells import EmptyCellError
from pybstan.formula.expressions import column_names
from pybstan.model.model import Model, Rows
from pybstan.model.new_rows import marks
from pybstan.progress import progress_bar
from pybstan.results.fitted import Fitted
from pybstan.table.columns import label_of, rows_named

LONG_WAIT = 5.0
"""Seconds of work from which the user is told how long it will take."""
_NODES = (5, 9, 17, 33)
_TOLERANCE = 0.002
"""Of a Chebyshev series' last two terms, in posterior sds."""


@dataclass(frozen=True)
class Quantity:
    """`of(distribution, rows)`, which may depend on some `columns` of the rows."""

    of: Callable[[Any, Array], Array]
    columns: Sequence[Array | None] = ()


def levels_of_column(fit: Fitted, column: str) -> list[Any]:
    """A column's levels, or none for a number or a date that no formula takes as a factor."""
    model, kind = fit.model, fit.model.spec.types[column]
    if kind == "flag":
        return [False, True]
    if kind != "label" and not model.fixed_levels(column):
        return []
    values = {label_of(value): value for value in model.table[column].drop_duplicates()}
    return [values.get(level, level) for level in fit.levels(column)]


def at_levels(
    fit: Fitted,
    new: pd.DataFrame | None,
    column: str,
    levels: list[Any],
    quantity: Quantity,
    groups: Groups,
    by: By,
    weights: Any,
    progress: bool,
) -> tuple[Query, Array]:
    """The query at the first level, and the pools' means as (levels, draws, pools)."""
    model = fit.model
    columns = by_columns(by, fit, new) or []
    outer = enclosing(model, [column])
    named = named_columns(model, new, [column, *outer, *(str(own.name) for own in columns)])
    reading, pools = reading_of(model, groups, named), pools_of(columns, weights, model, new)
    if column not in model.needed(reading.left_out):
        raise InputError(
            f'"{column}" acts only through group effects, which this reading ({reading.words}) '
            "leaves out, so its levels do not differ. Name the other columns of its group term, "
            'or pass groups="fitted".'
        )
    # A district takes its region with it.
    settings = model.table[[column, *outer]].drop_duplicates(column).set_index(column, drop=False)
    settings, table = (
        settings.reindex(levels).assign(**{column: levels}),
        model.table if new is None else new,
    )

    def rows_at(place: int) -> Rows:
        try:
            return fit.rows(table.assign(**settings.iloc[place].to_dict()), reading.left_out)
        except EmptyCellError as error:
            raise InputError(
                f'The effect of "{column}" sets it to each level in every row, and with '
                f'"{label_of(levels[place])}", {rows_named(table.index, error.rows)} are in a '
                "cell that has no fitted row. Pass the other rows as new."
            ) from None

    rows = rows_at(0)
    query = Query(fit, rows, reading, pools, marks(model, rows)).depending_on(*quantity.columns)

    def means(rows: Rows) -> Array:
        moved = replace(query, rows=rows)

        def work(part: Array) -> list[Array]:
            return [moved.pooled(lambda block: quantity.of(moved.of_rows(block), block), part)]

        return np.asarray(gathered(moved, work, (1, fit.size), "effects", False)[0])

    values = None
    if len(levels) > _NODES[1] and _only_shifts(model, [column, *outer], reading.left_out):
        one_each = table.iloc[[0] * len(levels)].assign(
            **{k: x.to_numpy() for k, x in settings.items()}
        )
        values = _along_shift(query, fit.rows(one_each, reading.left_out), means)
    if values is None:
        values = _one_by_one(lambda place: means(rows_at(place)), len(levels), len(table), progress)
    return query, values


def _one_by_one(means: Callable[[int], Array], count: int, rows: int, progress: bool) -> Array:
    values, start = [], time.perf_counter()
    with progress_bar(progress, "effects", count) as bar:
        for place in range(count):
            values.append(means(place))
            bar.advance()
            if (
                place == 0
                and (wait := (time.perf_counter() - start) * count) > LONG_WAIT
                and count > 4
            ):
                warnings.warn(
                    f"Setting {rows:,} rows to each of {count:,} levels will take about {wait:,.0f}"
                    " s. It is quicker with a sample of the rows as new, such as data.sample(200), "
                    "or with fewer draws, such as idata.isel(draw=slice(100)).",
                    stacklevel=5,
                )
    return np.array(values)


def _only_shifts(model: Model, names: list[str], left_out: Sequence[str]) -> bool:
    """Whether these columns add to the predictors what does not depend on the other columns."""

    def read(term: Sequence[Any]) -> set[str]:
        return {name for variable in term for name in column_names(variable.node)}

    own, terms = set(names), []
    for formula in model.formulas.values():
        terms += [*formula.terms, *((offset,) for offset in formula.offsets)]
        terms += map(smooth_variables, formula.smooths)
        for group in formula.groups:
            if group.name in left_out and any(read(term) & own for term in group.terms):
                return False
            terms += [(*group.by, *term) for term in group.terms if group.name not in left_out]
    mixed = any(read(term) & own and not read(term) <= own for term in terms)
    return not mixed and not own & set(model.spec.bound_columns)


def _along_shift(query: Query, one_each: Rows, means: Callable[[Rows], Array]) -> Array | None:
    """If the levels shift one predictor, each draw's means are a smooth function of that shift.

    A Chebyshev series then needs a few passes over the rows, however many levels there are.
    """
    shifts = {name: eta - eta[:, :1] for name, eta in query.fit.predictors(one_each).items()}
    moved = [name for name, shift in shifts.items() if np.abs(shift).max() > 1e-12]
    if len(moved) != 1:
        return None
    shift, design = shifts[moved[0]], query.rows.designs[moved[0]]
    middle, half = (shift.max() + shift.min()) / 2, np.ptp(shift) / 2
    found: dict[float, Array] = {}

    def at(x: float) -> Array:
        offset = np.zeros(len(query.rows)) if design.offset is None else design.offset
        designs = query.rows.designs | {
            moved[0]: replace(design, offset=offset + middle + half * x)
        }
        return means(replace(query.rows, designs=designs))

    for count in (count for count in _NODES if count < len(one_each)):
        nodes = chebyshev.chebpts2(count).round(12)
        try:
            found |= {x: at(x) for x in nodes if x not in found}
        except InputError:  # The greatest shift of one draw can take another out of a link's range.
            return None
        values = np.array([found[x] for x in nodes])
        if not np.isfinite(values).all():
            return None
        series = np.tensordot(np.linalg.inv(chebyshev.chebvander(nodes, count - 1)), values, 1)
        levels = chebyshev.chebval(((shift - middle) / half).T[:, :, None], series, tensor=False)
        spread = np.median((levels[1:] - levels[0]).std(axis=1), axis=0)
        if (np.abs(series[-2:]).mean(axis=(0, 1)) <= _TOLERANCE * spread).all():
            return np.asarray(levels)
    return None
