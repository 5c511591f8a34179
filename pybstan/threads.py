"""Process-wide settings that a fit touches, kept safe when fits run in several threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

warnings_lock = threading.RLock()
"""Held to warn, and to call ArviZ, which silences every thread's warnings while it works."""
_saved_filters: list[Any] = []


def one_blas_thread() -> Any:
    """Idle BLAS threads spin, and their number changes how sums are rounded.

    The limit is the whole process's, so only the main thread sets it.
    """
    if threading.current_thread() is not threading.main_thread():
        return nullcontext()
    return _pools().limit(limits=1, user_api="blas")


@contextmanager
def filters_kept() -> Iterator[None]:
    """Once the last of several threads is done, undo what interleaved `catch_warnings` leave."""
    with warnings_lock:
        _saved_filters.append(_saved_filters[0] if _saved_filters else warnings.filters)
    try:
        yield
    finally:
        with warnings_lock:
            first = _saved_filters.pop()
            if not _saved_filters and threading.current_thread() is not threading.main_thread():
                warnings.filters = first


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
