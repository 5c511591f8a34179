"""Handing groups to an executor, and taking their fits back as they finish."""

import signal
import threading
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

import loky
import pandas as pd
from tqdm import tqdm

from pybstan.errors import InputError, StanError, message_of
from pybstan.fitting import fit_checked
from pybstan.many.keys import Key
from pybstan.model.spec import Spec
from pybstan.results.fitted import InferenceData
from pybstan.results.record import Run
from pybstan.signals import scratch_folder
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


def as_executor(given: Any) -> Executor | None:
    if given is None or isinstance(given, Executor):
        return given
    if hasattr(given, "get_executor"):
        # Otherwise Dask hashes every table, to share one result among calls that look alike.
        return as_executor(given.get_executor(pure=False))
    raise InputError(
        "executor= takes a concurrent.futures.Executor or a Dask Client, "
        f"not {type(given).__name__}."
    )


def outcomes(
    tasks: Mapping[Key, Task], executor: Executor | None
) -> Generator[tuple[Key, Outcome]]:
    """Each task's outcome as it comes. Closing the iterator cancels the rest."""
    workers = min(cores(), len(tasks))
    if executor is not None:
        yield from _submitted(tasks, executor, 1)
    elif workers > 1:
        with _own_processes(workers) as pool:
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
        # loky drops its pending work itself, and stumbles over futures that were cancelled.
        if not isinstance(executor, loky.ProcessPoolExecutor):
            for future in futures:
                future.cancel()


@contextmanager
def _own_processes(workers: int) -> Iterator[Executor]:
    """Unlike multiprocessing's, loky's workers do not run the user's script again.

    They end by being killed with their descendants, so their scratch files go in our folder.
    """
    with scratch_folder(lenient=True) as scratch:
        pool = loky.ProcessPoolExecutor(workers, initializer=_set_up, env={"TMPDIR": str(scratch)})
        try:
            _start_deaf_to_ctrl_c(pool)
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


def _set_up() -> None:
    # tqdm's default lock is a system semaphore, which would outlive a killed worker.
    tqdm.set_lock(threading.RLock())


def _start_deaf_to_ctrl_c(pool: Executor) -> None:
    """The first job starts the workers. They inherit the signal mask, so only the caller stops."""
    resource_tracker.ensure_running()  # starting it later would clear the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        pool.submit(int)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
