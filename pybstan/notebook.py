"""Showing things in a Jupyter notebook. Nothing here imports IPython unless it is running."""

import sys
from collections.abc import Iterable
from html import escape
from typing import Any


def running_shell() -> Any:
    """The notebook's IPython shell, or None in a script, a terminal or Spyder's console."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") and "spyder_kernels" not in sys.modules else None


def display(bundle: dict[str, Any], **options: Any) -> Any:
    """Show content, given by its MIME types, under the running cell."""
    return sys.modules["IPython.display"].display(bundle, raw=True, **options)


class Line:
    """A file for a progress bar: one line of a cell's output, which each write replaces."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        bundle = {"text/plain": text.strip()}
        if self._handle:
            self._handle.update(bundle if text.strip() else {}, raw=True)
        elif text.strip():
            self._handle = display(bundle, display_id=True)

    def flush(self) -> None:
        """Nothing waits."""


def without_maths(html: str) -> str:
    """HTML in which a label's dollar signs are not read as LaTeX."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def html_list(title: str, items: Iterable[object]) -> str:
    """A title and its bullets, or nothing if there are none."""
    bullets = "".join(f"<li>{escape(str(item))}</li>" for item in items)
    return bullets and f"<p><b>{title}</b></p><ul>{bullets}</ul>"
