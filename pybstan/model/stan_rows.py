"""The rows and predictors as Stan data: repeated rows merged, sorted by kind, cut into shards."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.families.base import Kind
from pybstan.families.links import LINKS
from pybstan.model.coordinates import Scale
from pybstan.model.design import INTERCEPT
from pybstan.model.edges import within_edges
from pybstan.model.layout import Block, Layout
from pybstan.model.model import Model

SHARD_ROWS = 2048
"""Rows per shard: its autodiff tape then stays in the processor's cache."""
SPARSE_GAIN = 16
"""A slot costs about as much as this many dense columns."""


def row_data(
    layout: Layout, rows: Array | None = None, memberships: Array | None = None
) -> dict[str, Any]:
    """Stan's rows: all that count, or the given ones. Memberships select EM's objective."""
    model = layout.model
    weight = model.likelihood_weight
    rows = np.flatnonzero(weight) if rows is None else rows[weight[rows] > 0]
    observations = within_edges(model, len(weight)).take(rows)
    features, weight = model.family.features(observations), weight[rows]
    if memberships is not None:
        features = np.column_stack([features, memberships[rows]])
    rows, features, weight = _merge_repeats(model, rows, features, weight)
    order = np.argsort(model.observations.kind[rows], kind="stable")
    rows = rows[order]
    shards = _shards(model.observations.kind[rows])
    return _predictors(layout, rows) | {
        "N": len(rows),
        "C": features.shape[1],
        "y_flat": features[order].ravel(order="F"),
        "weight": weight[order],
        "S": len(shards),
        "shard": np.array(shards, int).reshape(-1, 3),
        "threaded": int(len(rows) > 2 * SHARD_ROWS),
    }


def _merge_repeats(
    model: Model, rows: Array, features: Array, weight: Array
) -> tuple[Array, Array, Array]:
    """Rows that share all their parameters become one, where the likelihood allows it."""
    family, kind = model.family, model.observations.kind[rows]
    exact = kind == Kind.EXACT
    keys = [model.table[name].array[rows] for name in model.predictors()]
    keys += [
        kind,
        *(np.where(exact & (j in family.averaged), 0, f) for j, f in enumerate(features.T)),
    ]
    codes = np.zeros(len(rows), np.int64)
    for key in keys:
        own, distinct = pd.factorize(key)
        codes, cells = pd.factorize(codes * len(distinct) + own)
        if len(cells) >= 0.9 * len(rows):
            return rows, features, weight
    first = np.unique(codes, return_index=True)[1]
    total, merged, pooled = np.bincount(codes, weight), features[first], exact[first]

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(codes, np.where(exact, weight * values, 0)) / total)

    for j in family.averaged:
        # Deviations from the first row keep the digits that a large level would take.
        base = np.where(pooled, merged[:, j], 0)
        merged[pooled, j] += mean(features[:, j] - base[codes])[pooled]
    if family.variance_column is not None:
        j = family.averaged[0]
        deviation = features[:, j] - np.where(pooled, merged[:, j], 0)[codes]
        merged[pooled, family.variance_column] = mean(deviation**2)[pooled]
    return rows[first], merged, total


def _shards(kinds: Array) -> list[tuple[int, int, int]]:
    shards = []
    for kind, first, count in zip(
        *np.unique(kinds, return_index=True, return_counts=True), strict=True
    ):
        ends = first + np.linspace(0, count, -(-count // SHARD_ROWS) + 1).astype(int)
        shards += [(kind, start + 1, stop) for start, stop in pairwise(ends)]
    return shards


def _predictors(layout: Layout, rows: Array) -> dict[str, Any]:
    """The data of ``stan_models/include/predictors.stan``. Its indices start at 1."""
    model = layout.model
    columns: list[Array] = []
    slots: list[tuple[Array, int]] = []
    lifts = np.empty((0, len(layout.coordinates)))
    spans, links, ranges = [], [], []

    def add(column: Array) -> int:
        columns.append(column)
        return len(columns)

    for name, block in layout.blocks.items():
        coefficient, first_column, first_slot = (
            block.place.start + 1,
            len(columns) + 1,
            len(slots) + 1,
        )
        dense, sparse, lift = _split(block, rows)
        if lift is not None:
            coefficient = layout.size + layout.factor_size + len(lifts) + 1
            lifts = np.vstack([lifts, lift @ np.eye(len(layout.coordinates))[block.place]])
        columns += list(dense.T)
        for index, value in _slots(sparse):
            slots.append(
                (coefficient + dense.shape[1] + index, 0 if (value == 1).all() else add(value))
            )
        for group in (group for group in layout.groups if group.parameter == name):
            for j, z in enumerate(group.data.columns[rows].T):
                index = group.effects.start + j * group.data.levels + group.data.codes[rows] + 1
                slots.append((index, 0 if (z == 1).all() else add(z)))
        offset = None if block.design is None else block.design.offset
        offset_column = 0 if offset is None else add(offset[rows])
        used = len(slots) + 1 - first_slot
        spans.append([coefficient, first_column, dense.shape[1], first_slot, used, offset_column])
        link = "log" if block.parameter.edge else model.links[name].name
        links.append(LINKS[link].code)
        ranges.append(Scale(link).values_within(*block.parameter.support))
    return {
        "P": len(spans),
        "link": np.array(links),
        "span": np.array(spans),
        "eta_range": np.array(ranges),
        "K": len(columns),
        "X_flat": np.concatenate(columns) if columns else np.empty(0),
        "I": len(slots),
        "slot_coef": np.array([index for index, _ in slots], int),
        "slot_column": np.array([column for _, column in slots], int),
        "L": len(lifts),
        "lift": lifts,
    }


def _split(block: Block, rows: Array) -> tuple[Array, Array, Array | None]:
    """A predictor's dense and sparse columns and, with sparse ones, the lift to coefficients."""
    design, basis, nothing = block.design, block.basis, np.empty((len(rows), 0))
    if design is None or design.columns == (INTERCEPT,):
        return nothing, nothing, None
    matrix = design.matrix[rows]
    filled = matrix != 0
    sparse = filled.sum(axis=0) < 0.2 * len(rows)
    sparse[0] = False
    if sparse.sum() <= SPARSE_GAIN * max(filled[:, sparse].sum(axis=1).max(initial=0), 1):
        return matrix if basis is None else basis.columns(matrix), nothing, None
    mean = np.zeros(len(sparse)) if basis is None else basis.mean
    lift = np.eye(len(sparse)) if basis is None else basis.to_centred.copy()
    # The sparse columns stay uncentred, so the intercept takes their means.
    lift[0] -= (mean * sparse) @ lift
    return (
        matrix[:, ~sparse] - mean[~sparse],
        matrix[:, sparse],
        np.vstack([lift[~sparse], lift[sparse]]),
    )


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
