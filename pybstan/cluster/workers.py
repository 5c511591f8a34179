"""One job for each shard, with the results in the shards' order wherever they were computed."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cloudpickle
import pandas as pd

from pybstan.cluster.executors import as_executor, cancel, own_processes
from pybstan.cluster.partitions import Partition, Shard
from pybstan.errors import StanError
from pybstan.model.model import Model
from pybstan.progress import Progress
from pybstan.stan.process import cores, using_cores
from pybstan.threads import one_blas_thread

type Job[T] = tuple[Callable[[Any], T], Shard]
"""A function, and the shard that it takes. A job keeps no state, so it can be run again."""


@dataclass(frozen=True)
class Workers:
    """An Executor, a Dask Client or None for this process, and the cores that a job may use."""

    executor: Any
    threads: int
    progress: Progress

    def run[T](self, stage: str, jobs: Sequence[Job[T]]) -> Generator[T]:
        self.progress.stage(stage, len(jobs))
        for result in self._results(jobs):
            self.progress.advance()
            yield result

    def _results[T](self, jobs: Sequence[Job[T]]) -> Iterator[T]:
        if (executor := as_executor(self.executor)) is None:
            yield from (work(_portable(shard)) for work, shard in jobs)
            return
        futures: deque[Any] = deque()
        try:
            futures.extend(self._submitted(executor, jobs))
            while futures:
                yield futures[0].result()
                futures.popleft()
        except BrokenExecutor as error:
            raise StanError(
                f"A worker died, so there is no result ({error}). It may have run out of memory: "
                "use smaller partitions, or a Dask Client, which repeats a lost worker's jobs."
            ) from error
        finally:
            cancel(executor, futures)

    def _submitted(self, executor: Executor, jobs: Sequence[Job[Any]]) -> Iterator[Any]:
        if executor is self.executor or not any(_delayed(shard) for _, shard in jobs):
            for work, shard in jobs:
                yield executor.submit(_run, work, _portable(shard), self.threads)
            return
        # Dask computes its own partitions, and sends each job to where its rows are.
        delayed = sys.modules["dask"].delayed
        yield from self.executor.compute(
            [
                delayed(partial(_run_on, work, _bare(shard), self.threads), "pybstan", pure=False)(
                    *(partition.source for partition in _delayed(shard))
                )
                for work, shard in jobs
            ]
        )


@contextmanager
def open_workers(executor: Any, count: int, progress: Progress) -> Iterator[Workers]:
    """On the given executor, or else on up to `count` of this machine's cores."""
    count = min(count, cores())
    if executor is not None or count < 2:
        yield Workers(executor, 1, progress)
    else:
        with own_processes(count) as pool:
            yield Workers(pool, cores() // count, progress)


def active_client() -> Any:
    """The Dask Client that would compute a Dask DataFrame, if there is one."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].default_client()
    return None


def _run[T](work: Callable[[Any], T], shard: Shard, threads: int) -> T:
    with using_cores(threads), one_blas_thread():
        return work(shard)


def _run_on[T](
    work: Callable[[Any], T], shard: Sequence[Partition], threads: int, *rows: pd.DataFrame
) -> T:
    pairs = zip(shard, rows, strict=True)
    return _run(work, [replace(one, source=partial(pd.DataFrame, x)) for one, x in pairs], threads)


def _delayed(shard: Shard) -> Sequence[Partition]:
    """The shard's partitions, if they are Dask's."""
    return shard if not isinstance(shard, Model) and hasattr(shard[0].source, "dask") else ()


def _bare(shard: Shard) -> list[Partition]:
    return [replace(partition, source=None) for partition in _delayed(shard)]


def _portable(shard: Shard) -> Shard:
    """Dask's partitions as functions that any executor can pickle, each with only its own tasks."""
    if not (partitions := _delayed(shard)):
        return shard
    graphs = (cloudpickle.dumps(sys.modules["dask"].optimize(x.source)[0]) for x in partitions)
    pairs = zip(partitions, graphs, strict=True)
    return [replace(one, source=partial(_computed, graph)) for one, graph in pairs]


def _computed(graph: bytes) -> pd.DataFrame:
    return cloudpickle.loads(graph).compute(scheduler="synchronous")
