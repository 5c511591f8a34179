"""SIGTERM and SIGHUP, which end Python without the clean-up that Ctrl-C gets."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
last_steps: list[Callable[[], object]] = []
"""Clean-up that waits for `atexit`, which a signal skips."""


class Terminated(BaseException):
    """One of these signals, by its number, raised so that it unwinds as Ctrl-C does."""


def let_interrupt() -> None:
    """Let Ctrl-C end a wait, as it does until polars is imported, which cmdstanpy may do."""
    if os.name == "posix":
        signal.siginterrupt(signal.SIGINT, True)


@contextmanager
def unwinding() -> Iterator[list[int]]:
    """Raise `Terminated` for the signals that have no handler yet, which it yields.

    Only the main thread can catch a signal.
    """
    let_interrupt()
    main = threading.current_thread() is threading.main_thread()
    caught = [one for one in _ENDING if main and signal.getsignal(one) == signal.SIG_DFL]

    def unwind(number: int, _: object) -> None:
        for one in caught:  # A closing terminal sends two, and the second would stop the clean-up.
            signal.signal(one, signal.SIG_IGN)
        raise Terminated(number)

    try:
        for one in caught:
            signal.signal(one, unwind)
        yield caught
    finally:
        for one in caught:
            signal.signal(one, signal.SIG_DFL)


@contextmanager
def cleaning_up_first() -> Iterator[None]:
    """A signal that would end the process still does, but after the block has unwound."""
    caught: list[int] = []
    try:
        with unwinding() as caught:
            yield
    except Terminated as stop:
        if caught:
            for step in last_steps:
                step()
            signal.raise_signal(stop.args[0])
        raise


@contextmanager
def scratch_folder(
    prefix: str = "pybstan-", parent: Path | str | None = None, lenient: bool = False
) -> Iterator[Path]:
    """A temporary folder that no catchable signal leaves behind."""
    with (
        cleaning_up_first(),
        TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=lenient) as folder,
    ):
        yield Path(folder).resolve()
