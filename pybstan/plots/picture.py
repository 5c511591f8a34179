"""Figures that show where pyplot's would, although it does not hold them."""

import functools
import io
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from pybstan.analysis.options import known_options
from pybstan.notebook import display, running_shell

_waiting: list[Picture] = []
"""What a notebook's running cell has drawn, and has neither shown nor saved."""


class Picture(Figure):
    """A Matplotlib figure that shows in a notebook, or with `show` in a window."""

    def show(self, warn: bool = True) -> None:
        if running_shell():
            self._ipython_display_()
        else:
            from matplotlib import pyplot

            pyplot.figure(self)
            pyplot.show()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        _waiting[:] = [other for other in _waiting if other is not self]
        super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()

    def _ipython_display_(self) -> None:
        """The figures that the cell drew before this one come first."""
        for picture in [*(_waiting[: _waiting.index(self)] if self in _waiting else ()), self]:
            display({"image/png": picture._repr_png_(), "text/plain": repr(picture)})


def plot[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Check a plot's options, and in a notebook show its figure by the end of the cell."""
    checked = known_options(draw)

    @functools.wraps(draw)
    def drawn(*arguments: P.args, **options: P.kwargs) -> Figure:
        figure = checked(*arguments, **options)
        if (shell := running_shell()) and isinstance(figure, Picture) and figure not in _waiting:
            _waiting.append(figure)
            shell.events.register("post_execute", _show_waiting)
        return figure

    return drawn


def _show_waiting() -> None:
    while _waiting:
        _waiting.pop(0).show()
