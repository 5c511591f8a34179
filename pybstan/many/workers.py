"""Handing groups to an executor, and taking their fits back as they finish."""

from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from dataclasses import dataclass

import pandas as pd

from pybstan.cluster.executors import cancel, own_processes
from pybstan.errors import InputError, StanError, message_of
from pybstan.fitting import fit_checked
from pybstan.many.keys import Key
from pybstan.model.spec import Spec
from pybstan.results.fitted import InferenceData
from pybstan.results.record import Run
from pybstan.stan.process import cores, using_cores


@dataclass(frozen=True)
class Task:
    """One group's fit, before it is made."""

    spec: Spec
    run: Run
    rows: pd.DataFrame


@dataclass(frozen=True)
class Outcome:
    """A fit and its problems, or why there is no fit."""

    idata: InferenceData | None = None
    problems: tuple[str, ...] = ()
    failure: str | None = None


def outcomes(
    tasks: Mapping[Key, Task], executor: Executor | None
) -> Generator[tuple[Key, Outcome]]:
    """Each task's outcome as it comes. Closing the iterator cancels the rest."""
    workers = min(cores(), len(tasks))
    if executor is not None:
        yield from _submitted(tasks, executor, 1)
    elif workers > 1:
        with own_processes(workers) as pool:
            yield from _submitted(tasks, pool, cores() // workers)
    else:
        yield from ((key, fit_group(task)) for key, task in tasks.items())


def fit_group(task: Task, threads: int | None = None) -> Outcome:
    try:
        with using_cores(threads):
            idata, problems = fit_checked(task.spec, task.run, task.rows, progress=False)
    except Exception as error:
        return _failed(error)
    return Outcome(idata, tuple(problems))


def _failed(error: Exception) -> Outcome:
    worded = isinstance(error, InputError | StanError)
    return Outcome(failure=message_of(error) if worded else f"{type(error).__name__}: {error}")


def _submitted(
    tasks: Mapping[Key, Task], executor: Executor, threads: int
) -> Iterator[tuple[Key, Outcome]]:
    futures: dict[Future[Outcome], Key] = {}
    try:
        for key, task in tasks.items():
            try:
                futures[executor.submit(fit_group, task, threads)] = key
            except BrokenExecutor as error:
                yield key, _failed(error)
        for future in as_completed(futures):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = _failed(error)
            yield futures[future], outcome
    finally:
        cancel(executor, futures)
