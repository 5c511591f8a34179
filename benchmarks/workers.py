"""Running many small fits on every core."""

import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

from pybstan.errors import DiagnosticWarning
from pybstan.stan.cache import compile_all
from pybstan.stan.process import cores


def _prepare() -> None:
    os.environ["PYBSTAN_CORES"] = "1"
    warnings.simplefilter("ignore", DiagnosticWarning)


def in_parallel(function: Callable, jobs: Sequence[tuple]) -> Iterator:
    """`function(*job)` for each job, in order."""
    compile_all()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores(), context, _prepare) as pool:
        yield from pool.map(function, *zip(*jobs, strict=True))
