"""The one progress bar of a long call. It shows only after a short wait, and goes at the end."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from pybstan.notebook import Line, running_shell


class _Bar(tqdm):
    """With a lock for threads alone. tqdm's own, for processes, starts one to track it."""


_Bar.set_lock(threading.RLock())


@dataclass(frozen=True)
class Progress:
    bar: Any

    def stage(self, description: str, total: int = 1) -> None:
        """Begin a stage of `total` steps, on the same bar."""
        self.bar.set_description_str(description, refresh=False)
        self.bar.total, self.bar.n, self.bar.last_print_n = total, 0, 0
        self.bar.update(0)

    def advance(self, steps: int = 1) -> None:
        self.bar.update(steps)

    def say(self, message: str) -> None:
        """Print a line. It is shown even without a bar, since it explains a long wait."""
        _Bar.write(message, file=sys.stderr)


@contextmanager
def progress_bar(show: bool, description: str = "", total: int = 1) -> Iterator[Progress]:
    line = Line() if running_shell() else None
    with _Bar(
        file=line or sys.stderr,
        desc=description,
        total=total,
        disable=not show,
        delay=1.0,
        leave=False,
        miniters=0,
        mininterval=0.2 if line or sys.stderr.isatty() else 2.0,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}",
    ) as bar:
        yield Progress(bar)
