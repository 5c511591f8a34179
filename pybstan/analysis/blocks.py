"""Working through rows in blocks of bounded size, and summarising each row's draws."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pybstan.arrays import Array, distinct
from pybstan.progress import progress_bar
from pybstan.stan.process import cores
from pybstan.threads import one_blas_thread

T = TypeVar("T")
CELLS = 2**16
"""Draws times rows in a block: few enough for its arrays to stay in the processor's cache."""
MOST_THREADS = 8


def in_blocks(
    work: Callable[[Array], T], positions: Array, step: int, label: str, progress: bool
) -> Iterator[tuple[Array, T]]:
    """Each block of `step` row positions with its result, in order, computed on several threads."""
    parts = [positions[first : first + step] for first in range(0, len(positions), step)]
    threads = min(cores(), len(parts), MOST_THREADS)
    with ExitStack() as stack:
        bar = stack.enter_context(progress_bar(progress, label, len(positions)))
        results: Iterator[T] = map(work, parts)
        if threads > 1:
            stack.enter_context(one_blas_thread())
            pool = ThreadPoolExecutor(threads)
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(work, parts)
        for part, result in zip(parts, results, strict=True):
            bar.advance(len(part))
            yield part, result


def row_table(
    work: Callable[[Array], Sequence[Array]],
    columns: Sequence[str],
    index: pd.Index,
    keys: Iterable[Any],
    step: int,
    label: str,
    progress: bool,
) -> pd.DataFrame:
    """A table whose columns `work` gives for some row positions. Equal `keys` share one result."""
    first, kind = distinct(keys, len(index))
    values = np.empty((len(first), len(columns)))
    for part, found in in_blocks(work, first, step, label, progress):
        values[kind[part]] = np.column_stack(np.broadcast_arrays(*found))
    return pd.DataFrame(values[kind], index, list(columns))


def block_rows(draws: int) -> int:
    return max(1, CELLS // draws)


def sorted_quantile(ordered: Array, level: float) -> Array:
    """NumPy's default quantile of draws sorted along the first axis, which may be infinite."""
    place, share = divmod(level * (len(ordered) - 1), 1)
    low, high = ordered[int(place)], ordered[int(place) + (share > 0)]
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(low), low, low + share * (high - low))


def point_value(ordered: Array, median: bool) -> Array:
    """The median or the mean of sorted draws. Rounding cannot take it outside their range."""
    if median:
        return sorted_quantile(ordered, 0.5)
    return np.asarray(np.clip(ordered.mean(axis=0), ordered[0], ordered[-1]))


def summarise(draws: Array, ends: Sequence[float], median: bool = False) -> list[Array]:
    """The point value and the interval's ends, over the first axis."""
    ordered = np.sort(draws, axis=0)
    return [point_value(ordered, median), *(sorted_quantile(ordered, end) for end in ends)]
