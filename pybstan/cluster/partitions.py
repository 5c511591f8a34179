"""A table that is read one partition at a time, and the shards that its rows are dealt into."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pybstan.errors import InputError, advice, message_of
from pybstan.model.columns import columns_in_use
from pybstan.model.model import Model, read_rows
from pybstan.model.spec import Spec
from pybstan.table.columns import is_dask


@dataclass(frozen=True)
class Partition:
    """Some of a user's rows, which are read where they are needed."""

    name: str
    # A function that reads the rows, or Dask's Delayed of them, which `Workers` turns into one.
    source: Any
    # Of so many equal slices of the rows, which one is meant.
    part: tuple[int, int] = (0, 1)

    def read(self) -> pd.DataFrame:
        rows = self.source()
        return rows.iloc[_slices(len(rows), self.part[1])[self.part[0]]]

    @contextmanager
    def named(self) -> Iterator[None]:
        """An error about these rows says where they are."""
        try:
            yield
        except InputError as error:
            raise InputError(f"In {self.name}: " + message_of(error)) from None


Shard = Sequence[Partition] | Model
"""The rows of one site: partitions that a worker reads, or checked rows that it is sent."""


@dataclass(frozen=True)
class Partitioned:
    """A table's columns, and a function that gives its partitions with only some of them."""

    columns: Sequence[object]
    select: Callable[[list[Any]], list[Partition]]

    def partitions(self, spec: Spec) -> tuple[list[str], list[Partition]]:
        """The columns that a model reads, and the partitions of those."""
        used = columns_in_use(spec, self.columns)
        columns = [name for name in self.columns if str(name) in used]
        return list(map(str, columns)), self.select(columns)


def partitioned(data: Any) -> Partitioned | None:
    """The data in partitions, if they come so."""
    if not is_dask(data):
        return data if isinstance(data, Partitioned) else None

    def select(columns: list[Any]) -> list[Partition]:
        # Tuning would merge small partitions, whose numbers the user knows.
        with sys.modules["dask"].config.set({"optimization.tune.active": False}):
            return [
                Partition(f"partition {k}", x) for k, x in enumerate(data[columns].to_delayed())
            ]

    return Partitioned(list(data.columns), select)


def joined(tables: Sequence[pd.DataFrame], keys: Sequence[str] | None = None) -> pd.DataFrame:
    """The tables end to end. A factor whose levels differ between them has them all, sorted."""
    whole = pd.concat(tables, keys=keys)
    for name in tables[0].select_dtypes("category"):
        if not isinstance(whole[name].dtype, pd.CategoricalDtype):
            levels = pd.Index(whole[name].dropna().unique())
            numbers = pd.to_numeric(levels, errors="coerce")
            order = (levels.astype(str) if numbers.hasnans else numbers).argsort()
            whole[name] = pd.Categorical(whole[name], levels[order])
    return whole


def shards_of_partitions(partitions: Sequence[Partition], count: int) -> list[Shard]:
    """Runs of neighbouring partitions or, for more shards than there are of those, their slices."""
    if count <= len(partitions):
        return [partitions[own] for own in _slices(len(partitions), count)]
    cuts = (own.stop - own.start for own in _slices(count, len(partitions)))
    pairs = zip(partitions, cuts, strict=True)
    return [[replace(one, part=(i, n))] for one, n in pairs for i in range(n)]


def shards_of_model(model: Model, count: int) -> list[Shard]:
    """Runs of neighbouring rows."""
    if count > len(model.table):
        raise InputError(
            advice("{shards} is more than the ", shards=count)
            + f"{len(model.table):,} rows. Ask for fewer."
        )
    return [model.take(own) for own in _slices(len(model.table), count)]


def in_blocks[T](shard: Shard, spec: Spec, most: int, work: Callable[[Model], T]) -> Iterator[T]:
    """Some work on each block of a shard, which has `most` rows at most."""
    if isinstance(shard, Model):
        count = len(shard.table)
        yield from (work(shard.take(own)) for own in _slices(count, -(-count // most)))
        return
    for partition in shard:
        with partition.named():
            rows = Model(spec, read_rows(spec, partition.read()))
            yield from in_blocks(rows, spec, most, work)


def _slices(total: int, count: int) -> list[slice]:
    return [
        slice(*ends) for ends in pairwise(np.linspace(0, total, count + 1).astype(int).tolist())
    ]
