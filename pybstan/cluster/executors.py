"""Where work runs: on a user's executor or Dask cluster, or on processes of our own."""

import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

import loky
from tqdm import tqdm

from pybstan.errors import InputError
from pybstan.signals import scratch_folder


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


def cancel(executor: Executor, futures: Iterable[Future[Any]]) -> None:
    # loky drops its pending work itself, and stumbles over futures that were cancelled.
    if not isinstance(executor, loky.ProcessPoolExecutor):
        for future in futures:
            future.cancel()


@contextmanager
def own_processes(workers: int) -> Iterator[Executor]:
    """Unlike multiprocessing's, loky's workers do not run the user's script again.

    They end by being killed with their descendants, so their scratch files go in our folder.
    """
    with scratch_folder(lenient=True) as scratch:
        # loky would take imports and a partition for a leak, and restart the worker with a warning.
        env = {"TMPDIR": str(scratch), "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        pool = loky.ProcessPoolExecutor(workers, initializer=_set_up, env=env)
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
