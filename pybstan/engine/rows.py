"""The rows and predictors as Stan data: repeated rows merged, sorted by kind, cut into shards."""

from itertools import pairwise

import numpy as np

from pybstan.arrays import Array, StanData, distinct
from pybstan.engine.codes import code, matrix, stacked
from pybstan.engine.layout import Block, Layout
from pybstan.engine.series import series_data
from pybstan.engine.sites import site_rows
from pybstan.families.base import Kind
from pybstan.families.links import Scale
from pybstan.formula.design import INTERCEPT
from pybstan.model.least_squares import BasisColumns, GroupColumns
from pybstan.model.model import Model
from pybstan.model.terms.threshold import within_edges

SHARD_ROWS = 2048
"""Rows per shard: its autodiff tape then stays in the processor's cache."""
SPARSE_GAIN = 16
"""A slot costs about as much as this many dense columns."""


def row_data(
    layout: Layout, rows: Array | None = None, memberships: Array | None = None
) -> StanData:
    """Stan's rows: all that count, or the given ones. Memberships select EM's objective."""
    model = layout.model
    weight = model.likelihood_weight
    rows = np.flatnonzero(weight) if rows is None else rows[weight[rows] > 0]
    observations, family = within_edges(model), model.family
    kept: list[Array] = []
    features, weights, shards = [], [], []
    for kind in Kind:
        own = rows[observations.kind[rows] == kind]
        columns = family.features(observations.take(own), kind == Kind.INTERVAL)
        if kind in (Kind.AT_LOWER, Kind.AT_UPPER):
            columns = dict.fromkeys(columns, np.zeros(len(own)))
        if memberships is not None:
            columns.setdefault(
                "nodes", np.zeros((len(own), code("y", "memberships") - code("y", "nodes")))
            )
            columns["memberships"] = memberships[own]
        first, columns, total = _merged(model, own, columns, family.averaged * (kind == Kind.EXACT))
        cuts = np.linspace(0, len(first), -(-len(first) // SHARD_ROWS) + 1).astype(int)
        for start, stop in pairwise(cuts + sum(map(len, kept))):
            shards.append(
                {"kind": code("kind", kind.name), "first_row": start + 1, "last_row": stop}
            )
        kept.append(first)
        features.append(matrix("y", **columns))
        weights.append(total)
    series, of_cut = series_data(model, rows)
    rows, width = np.concatenate(kept), max(one.shape[1] for one in features)
    y = np.vstack([np.pad(one, ((0, 0), (0, width - one.shape[1]))) for one in features])
    predictors = _predictors(layout, np.r_[rows, site_rows(layout), of_cut])
    return {
        **predictors,
        **series,
        "n_rows": len(rows),
        "n_features": y.shape[1],
        "y_flat": y.ravel(order="F"),
        "weight": np.concatenate(weights),
        "n_shards": len(shards),
        "shard": stacked("shard", shards),
        "threaded": int(len(rows) > 2 * SHARD_ROWS),
    }


def gradient_cost(layout: Layout, data: StanData) -> float:
    """Roughly that of the rows, in exact rows of a beta. No clock decides anything in a fit."""
    shards = np.reshape(data["shard"], (-1, code("shard", "last_row")))
    kind, first, last = (shards[:, code("shard", x) - 1] for x in ("kind", "first_row", "last_row"))
    rows = (last + 1 - first) @ np.where(kind == code("kind", "interval"), 5, 1)
    return float(layout.model.family.row_cost * rows + 20 * data["n_cuts"])


def _merged(
    model: Model, rows: Array, columns: dict[str, Array], averaged: tuple[str, ...]
) -> tuple[Array, dict[str, Array], Array]:
    """Rows that share all their parameters become one, where the likelihood allows it."""
    weight = model.likelihood_weight[rows]
    keys = [model.table[name].array[rows] for name in model.predictors()]
    keys += [x for name in columns if name not in averaged for x in np.atleast_2d(columns[name].T)]
    first, cell = distinct(keys, len(rows))
    if len(first) >= 0.9 * len(rows):
        return rows, columns, weight
    total, merged = np.bincount(cell, weight), {name: x[first] for name, x in columns.items()}
    for name in averaged:
        # Deviations from the first row keep the digits that a large level would take.
        merged[name] += np.bincount(cell, weight * (columns[name] - merged[name][cell])) / total
        if "variance" in merged:
            squares = weight * (columns[name] - merged[name][cell]) ** 2
            merged["variance"] = np.bincount(cell, squares) / total
    return rows[first], merged, total


def _predictors(layout: Layout, rows: Array) -> StanData:
    """The data of ``predictors.stan``. Its indices start at 1."""
    columns: list[Array] = []
    slots: list[tuple[Array, int]] = []
    lifts = np.empty((0, len(layout.coordinates)))
    spans: list[dict[str, int]] = []
    links, ranges = [], []
    gathered: list[int] = []
    starts: dict[int, int] = {}

    def add(column: Array) -> int:
        columns.append(column)
        return len(columns)

    def add_slot(index: Array, value: Array) -> None:
        slots.append((index, 0 if (value == 1).all() else add(value)))

    for name, block in layout.blocks.items():
        coefficient = block.place.start + 1
        first_column, first_slot = len(columns) + 1, len(slots) + 1
        dense, sparse, lift = _split(block, rows)
        if lift is not None:
            coefficient = layout.size + layout.factor_size + len(lifts) + 1
            lifts = np.vstack([lifts, lift @ np.eye(len(layout.coordinates))[block.place]])
        random = [group for group in layout.groups if group.term.name == name]
        curves = [
            (g.effects, g.data.basis[rows]) for g in random if isinstance(g.data, BasisColumns)
        ]
        first_sparse = coefficient + dense.shape[1]
        if curves:
            # The dense columns take in the bases, so their coefficients must lie in one run.
            dense = dense if dense.shape[1] else np.ones((len(rows), 1))
            own = [*range(coefficient, coefficient + dense.shape[1])]
            starts[len(spans)] = len(gathered)
            gathered += own + [j + 1 for place, _ in curves for j in range(place.start, place.stop)]
            dense = np.hstack([dense, *(basis for _, basis in curves)])
        columns += list(dense.T)
        for index, value in _slots(sparse):
            add_slot(first_sparse + index, value)
        for group in random:
            if isinstance(data := group.data, GroupColumns):
                for j, z in enumerate(data.columns[rows].T):
                    add_slot(group.effects.start + j * data.levels + data.codes[rows] + 1, z)
        offset = None if block.design is None else block.design.offset
        spans.append(
            {"first_coef": coefficient, "first_column": first_column, "columns": dense.shape[1]}
            | {"first_slot": first_slot, "slots": len(slots) + 1 - first_slot}
            | {"offset": 0 if offset is None else add(offset[rows])}
        )
        links.append(code("link", block.link))
        ranges.append(Scale(block.link).values_within(*block.term.parameter.support))
    for place, start in starts.items():
        spans[place]["first_coef"] = layout.size + layout.factor_size + len(lifts) + start + 1
    low, high = np.transpose(ranges)
    return {
        "n_predictors": len(spans),
        "link": np.array(links),
        "span": stacked("span", spans),
        "eta_range": matrix("range", low=low, high=high),
        "n_columns": len(columns),
        "X_flat": np.concatenate(columns) if columns else np.empty(0),
        "n_slots": len(slots),
        "slot_coef": np.array([index for index, _ in slots], int),
        "slot_column": np.array([column for _, column in slots], int),
        "n_lifted": len(lifts),
        "lift": lifts,
        "n_gathered": len(gathered),
        "gathered": np.array(gathered, int),
    }


def _split(block: Block, rows: Array) -> tuple[Array, Array, Array | None]:
    """A predictor's dense and sparse columns and, with sparse ones, the lift to coefficients."""
    design, basis, nothing = block.design, block.basis, np.empty((len(rows), 0))
    if design is None or design.columns == (INTERCEPT,):
        return nothing, nothing, None
    x = design.matrix[rows]
    filled = x != 0
    sparse = filled.sum(axis=0) < 0.2 * len(rows)
    sparse[0] = False
    if sparse.sum() <= SPARSE_GAIN * max(filled[:, sparse].sum(axis=1).max(initial=0), 1):
        return x if basis is None else basis.columns(x), nothing, None
    mean = np.zeros(len(sparse)) if basis is None else basis.mean
    lift = np.eye(len(sparse)) if basis is None else basis.to_centred.copy()
    # The sparse columns stay uncentred, so the intercept takes their means.
    lift[0] -= (mean * sparse) @ lift
    return (x - mean)[:, ~sparse], x[:, sparse], np.vstack([lift[~sparse], lift[sparse]])


def _slots(sparse: Array) -> list[tuple[Array, Array]]:
    """Each row's first non-zero as (column, value), then its second, and so on."""
    row, column = np.nonzero(sparse)
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    slots = []
    for k in range(rank.max(initial=-1) + 1):
        index, value, own = np.zeros(len(sparse), int), np.zeros(len(sparse)), rank == k
        index[row[own]], value[row[own]] = column[own], sparse[row[own], column[own]]
        slots.append((index, value))
    return slots
