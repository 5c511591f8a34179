"""Running many small fits on every core."""

import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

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


def percentages(
    function: Callable, cases: Iterable[str], sets: int, seed: int, *more
) -> pd.DataFrame:
    """The shares from `function(case, seed, *more)`, for `sets` seeds of each case, in percent."""
    names = [name for name in cases for _ in range(sets)]
    jobs = [(name, seed + i, *more) for i, name in enumerate(names)]
    return 100 * pd.DataFrame(in_parallel(function, jobs), names, dtype=float)
