"""Working through rows in blocks of bounded size, and summarising each row's draws."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from pybstan.arrays import Array
from pybstan.progress import progress_bar
from pybstan.stan.process import cores
from pybstan.threads import one_blas_thread

CELLS = 2**16
"""Draws times rows in a block: few enough for its arrays to stay in the processor's cache."""
MOST_THREADS = 8
_WORKER = "pybstan blocks"


def each_block[T](work: Callable[[Array], T], blocks: Sequence[Array]) -> Iterator[T]:
    """The result of each block in order, computed on several threads unless this is one of them."""
    threads = min(cores(), len(blocks), MOST_THREADS)
    if threads < 2 or threading.current_thread().name.startswith(_WORKER):
        yield from map(work, blocks)
        return
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        pool = ThreadPoolExecutor(threads, _WORKER)
        stack.callback(pool.shutdown, cancel_futures=True)
        yield from pool.map(work, blocks)


def in_parts[T](
    work: Callable[[Array], T], parts: Sequence[Array], label: str, progress: bool
) -> Iterator[tuple[Array, T]]:
    """Each part with its result, under a progress bar."""
    with progress_bar(progress, label, sum(map(len, parts))) as bar, one_blas_thread():
        for part, result in zip(parts, each_block(work, parts), strict=True):
            bar.advance(len(part))
            yield part, result


def in_blocks[T](
    work: Callable[[Array], T], positions: Array, step: int, label: str, progress: bool
) -> Iterator[tuple[Array, T]]:
    """Each block of `step` row positions with its result."""
    parts = [positions[first : first + step] for first in range(0, len(positions), step)]
    return in_parts(work, parts, label, progress)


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
