"""A model's posterior as its Stan program sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pybstan.arrays import Array, StanData
from pybstan.engine.data import Placement, engine_data
from pybstan.engine.layout import Layout
from pybstan.engine.rows import gradient_cost
from pybstan.errors import InputError
from pybstan.progress import Progress
from pybstan.stan.cache import executable
from pybstan.stan.program import Output, Program, started

BATCH_CELLS = 2**21
"""Numbers in one file of points."""


class Target:
    """The Stan program with a model's data, which new rows or a new placement rewrite."""

    def __init__(
        self, placement: Placement, program: Program, progress: Progress, rows: Array | None = None
    ) -> None:
        self.layout, self.program, self.progress = placement.layout, program, progress
        self.placement, self._rows = placement, rows

    def set_rows(self, rows: Array | None = None, memberships: Array | None = None) -> None:
        """Use its own rows or others. With memberships, the target is EM's expected log density."""
        self._write(engine_data(self.placement, self._rows if rows is None else rows, memberships))

    def _write(self, data: StanData) -> None:
        self.row_count, changing = int(data["n_rows"]), self.placement.data()
        self.on_surrogate, self.cost = bool(data["n_inputs"]), gradient_cost(self.layout, data)
        self.program.set_fixed({name: data[name] for name in data if name not in changing})
        self.program.set_rest(changing)

    @contextmanager
    def replaced(self, placement: Placement, surrogate: StanData) -> Iterator[Target]:
        """Another target, on a surrogate. It keeps the rows unless it lacks some effects."""
        rows = None if placement.layout.size == self.layout.size else np.empty(0, int)
        with started(Path(self.program.exe_file)) as program:
            other = Target(placement, program, self.progress)
            other._write(engine_data(placement, rows) | surrogate)
            yield other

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

    def draws_at(self, points: Array) -> Array:
        """Stan's draws at some z. They need no row, so this drops the rows."""
        self.set_rows(np.empty(0, int))
        return self.evaluate(points, scored=False)[0]

    def log_likelihood(self, values: Array) -> Array:
        """At rows of the model's values; -inf where they are impossible."""
        found = []
        for part in np.array_split(values, -(-values.size // BATCH_CELLS)):
            flat = part[:, : self.layout.size].ravel()
            with self.using(likelihood_only=1, scored=1, n_points=len(part), point_flat=flat):
                found.append(self.program.generate(np.arange(len(part))[:, None]).log_likelihood)
        return np.where(np.isfinite(total := np.concatenate(found)), total, -np.inf)

    def likelihood_gradients(self, values: Array) -> tuple[Array, Array]:
        """The log-likelihood, NaN where it has no gradient, and its gradient in the values."""
        with self.using(likelihood_only=1):
            found = self.program.gradients(values[:, : self.layout.size])
        if found is None:
            return np.full(len(values), np.nan), np.zeros_like(values)
        gradients = np.pad(found[1], ((0, 0), (0, self.layout.factor_size)))
        return np.where(np.isfinite(gradients).all(axis=1), found[0], np.nan), gradients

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
def open_target(layout: Layout, progress: Progress, rows: Array | None = None) -> Iterator[Target]:
    """On all the layout's rows or the given ones, with z = 0 at its start."""
    with placed_target(Placement.at(layout), progress, rows) as target:
        yield target


@contextmanager
def placed_target(
    placement: Placement, progress: Progress, rows: Array | None = None
) -> Iterator[Target]:
    with started(executable(placement.layout.model.family.program, progress.say)) as program:
        target = Target(placement, program, progress, rows)
        target.set_rows()
        yield target
