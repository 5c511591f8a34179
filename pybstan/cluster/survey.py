"""The model of a partitioned table, from passes over it: types, transforms, and a sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.cluster.partitions import Partition, joined
from pybstan.cluster.workers import Workers
from pybstan.errors import InputError, message_of
from pybstan.formula.expressions import Scope, unlearned
from pybstan.model.model import (
    Model,
    column_types,
    measured_columns,
    prepare,
    read_rows,
    with_others,
)
from pybstan.model.sample import SAMPLE_ROWS, sampled_rows
from pybstan.model.spec import Spec
from pybstan.table.columns import ColumnType

MOST_HELD = 10 * SAMPLE_ROWS
"""Rows that the caller gathers before it samples them again."""


@dataclass(frozen=True)
class _Sample:
    """Some of the user's rows with their random keys, and the totals of the rows behind them."""

    rows: pd.DataFrame
    keys: Array
    count: int
    weight: float


def surveyed(
    spec: Spec, columns: Sequence[str], partitions: Sequence[Partition], workers: Workers, seed: int
) -> Model:
    """The model on a sample of the rows, with the levels and transforms of them all."""

    def over[T](stage: str, work: Callable[[Partition], T]) -> Iterator[T]:
        return workers.run(stage, [(partial(_named, work), [one]) for one in partitions])

    stated, spec = spec, with_others(spec, columns)
    counts, types = zip(*over("Reading the partitions", partial(_typed, spec)), strict=True)
    if not sum(counts):
        raise InputError("The table has no rows.")
    spec = replace(spec, types=_agreed(partitions, types) | measured_columns(spec), learned={})
    formulas = Model(spec, pd.DataFrame()).formulas.values()
    nodes = [variable.node for formula in formulas for variable in formula.variables()]
    scope = Scope(pd.DataFrame(), spec.learned)
    while calls := unlearned(nodes, spec.learned):
        found = list(over("Learning the transforms", partial(_summaries, spec, calls)))
        for call, summaries in zip(calls, zip(*found, strict=True), strict=True):
            scope.learn(call, *np.concatenate(summaries, axis=1))
    share = SAMPLE_ROWS / sum(counts)
    held: list[_Sample] = []
    for sample in over("Checking the rows", partial(_sample, spec, share, seed)):
        held.append(sample)
        if sum(len(one.rows) for one in held) > MOST_HELD:
            held = [_merged(spec, share, held)]
    return _prepared(stated, spec, _merged(spec, share, held), sum(counts))


def _named[T](work: Callable[[Partition], T], shard: Sequence[Partition]) -> T:
    (partition,) = shard
    with partition.named():
        return work(partition)


def _typed(spec: Spec, partition: Partition) -> tuple[int, dict[str, ColumnType | None]]:
    """The number of rows, and the predictors' types. One that has no value here has none."""
    rows = partition.read().rename(columns=str)
    types = column_types(Model(spec, rows), rows)
    return len(rows), {name: x if rows[name].notna().any() else None for name, x in types.items()}


def _agreed(
    partitions: Sequence[Partition], types: Sequence[dict[str, ColumnType | None]]
) -> dict[str, ColumnType]:
    agreed: dict[str, ColumnType] = {}
    for name in types[0]:
        pairs = zip(partitions, types, strict=True)
        where = {kind: one.name for one, own in reversed([*pairs]) if (kind := own[name])}
        if len(where) > 1:
            found = ", but ".join(
                f"{kind}s in {where[kind]}" for kind in sorted(where, key=where.__getitem__)
            )
            raise InputError(f'Column "{name}" holds {found}. Give it one type.')
        agreed[name] = next(iter(where), "number")
    return agreed


def _summaries(spec: Spec, calls: Sequence[Any], partition: Partition) -> list[Array]:
    """For each transform, a few values and weights that teach it what these rows would."""
    model = Model(spec, read_rows(spec, partition.read()))
    scope = Scope(model.table, spec.learned)
    return [scope.summary(call, model.observations.weight) for call in calls]


def _sample(spec: Spec, share: float, seed: int, partition: Partition) -> _Sample:
    rows = partition.read()
    weight = Model(spec, read_rows(spec, rows)).observations.weight
    keys = np.random.default_rng([seed, *partition.name.encode(errors="replace")]).random(len(rows))
    kept = _thinned(spec, share, _Sample(rows, keys, len(weight), float(weight.sum())))
    labels = [f"{partition.name}, {label}" for label in kept.rows.index]
    return replace(kept, rows=kept.rows.set_axis(labels))


def _thinned(spec: Spec, share: float, sample: _Sample) -> _Sample:
    rows = sample.rows
    table = read_rows(spec, rows.reset_index(drop=True))
    places = table.index.to_numpy()
    model = Model(spec, table.set_axis(rows.index[places]))
    kept = places[sampled_rows(model, sample.keys[places], share)]
    return replace(sample, rows=rows.iloc[kept], keys=sample.keys[kept])


def _merged(spec: Spec, share: float, samples: Sequence[_Sample]) -> _Sample:
    filled = [one for one in samples if len(one.rows)] or samples[:1]
    whole = _Sample(
        joined([one.rows for one in filled]),
        np.concatenate([one.keys for one in filled]),
        sum(one.count for one in samples),
        sum(one.weight for one in samples),
    )
    return _thinned(spec, share, whole)


def _prepared(stated: Spec, spec: Spec, sample: _Sample, given: int) -> Model:
    try:
        model = prepare(stated, sample.rows, spec.learned, given - sample.count)
    except InputError as error:
        if len(sample.rows) == sample.count:
            raise
        where = f"In a sample of {len(sample.rows):,} of the {sample.count:,} rows: "
        raise InputError(where + message_of(error)) from None
    unstored = sample.count - len(model.table)
    weight = (sample.weight - model.observations.weight.sum()) * (unstored > 0)
    return Model(replace(model.spec, unstored=unstored, unstored_weight=weight), model.table)
