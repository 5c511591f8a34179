"""A model's posterior as its Stan program sees it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.data import Placement, engine_data
from pybstan.engine.layout import Layout
from pybstan.errors import InputError
from pybstan.progress import Progress
from pybstan.stan.cache import executable
from pybstan.stan.program import Output, Program, started


class Target:
    """The Stan program with a model's data, which new rows or a new placement rewrite."""

    def __init__(self, layout: Layout, program: Program, progress: Progress) -> None:
        self.layout, self.program, self.progress = layout, program, progress
        self.placement = Placement.at(layout)
        self.set_rows()

    def set_rows(self, rows: Array | None = None, memberships: Array | None = None) -> None:
        """Use all rows or some. With memberships, the target is EM's expected log density."""
        data, changing = engine_data(self.placement, rows, memberships), self.placement.data()
        self.row_count = int(data["n_rows"])
        self.program.set_fixed({name: data[name] for name in data if name not in changing})
        self.program.set_rest(changing)

    def place(self, placement: Placement) -> None:
        self.placement = placement
        self.program.set_rest(placement.data())

    def start_at(self, draw: Array) -> None:
        """Put z = 0 at a point that Stan has found."""
        self.place(Placement.at(self.placement.layout, draw))

    def mode(self, start: Array | None = None) -> Output | None:
        """The end of a climb from z = 0 or from `start`, or None if that point is impossible."""
        return self.program.mode(np.zeros(self.layout.size) if start is None else start)

    def evaluate(self, points: Array, scored: bool = True) -> tuple[Array, Array]:
        """Stan's draws at some z, and their log density (-inf where they are impossible)."""
        with self.using(scored=int(scored)):
            found = self.program.generate(points)
        log_density = found.log_prior + found.log_likelihood
        possible = np.isfinite(found.draw).all(axis=1) & np.isfinite(log_density)
        return found.draw, np.where(possible, log_density, -np.inf)

    @contextmanager
    def using(self, **changes: Array | float) -> Iterator[None]:
        self.program.set_rest(self.placement.data() | changes)
        try:
            yield
        finally:
            self.place(self.placement)


def impossible_start() -> InputError:
    return InputError(
        "The model gives these data no probability at its starting values. Check for a prior or a "
        "constant that contradicts the data, for an offset on the wrong scale, and for an identity "
        "or log link that cannot reach every row."
    )


@contextmanager
def open_target(layout: Layout, progress: Progress) -> Iterator[Target]:
    with started(executable(layout.model.family.program, progress.say)) as program:
        yield Target(layout, program, progress)
