"""Keeping BLAS to one thread while pybstan's own threads and Stan have the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders: list[None] = []
_limit = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Idle BLAS threads spin, and their number changes how sums are rounded.

    The limit is the whole process's, so the first caller sets it and the last one lifts it.
    """
    with _lock:
        if not _holders:
            _limit.enter_context(_pools().limit(limits=1, user_api="blas"))
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limit.close()


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
