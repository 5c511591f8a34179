"""A model's posterior as its Stan program sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.model.frame import Frame, frame_data, frame_of
from pybstan.model.layout import Layout
from pybstan.model.ranges import free_values, log_volume, range_data
from pybstan.model.sketch import group_data, sketch_groups
from pybstan.model.stan_priors import prior_data
from pybstan.model.stan_rows import row_data
from pybstan.model.widening import widening_data
from pybstan.progress import Progress
from pybstan.stan.cache import executable
from pybstan.stan.program import Output, Program, started


@dataclass(frozen=True)
class Whitening:
    """The affine map from the sampler's z: `basis` mixes its first part, and `shift` is added."""

    shift: Array
    basis: Array

    @classmethod
    def none(cls, size: int) -> Self:
        return cls(np.zeros(size), np.empty((0, 0)))

    def apply(self, z: Array) -> Array:
        mixed = len(self.basis)
        return np.asarray(self.shift + np.r_[self.basis @ z[:mixed], z[mixed:]])

    def undo(self, point: Array) -> Array:
        """The z that is mapped to a point."""
        z, mixed = point - self.shift, len(self.basis)
        return np.r_[np.linalg.solve(self.basis, z[:mixed]), z[mixed:]]


@dataclass(frozen=True)
class Placement:
    """The whole map from z to the model's values, with the data that tell it to Stan."""

    layout: Layout
    frame: Frame
    data: dict[str, Any]
    whitening: Whitening

    @classmethod
    def at(cls, layout: Layout, values: Array | None = None) -> Self:
        """The map that puts z = 0 at the values, or at the start, and is set up around them."""
        values = layout.start if values is None else values[: layout.size]
        frame = frame_of(layout, values)
        sketches = sketch_groups(layout, frame, values)
        widening, variances = widening_data(layout, values, sketches)
        data = range_data(layout, values, widening) | variances | group_data(layout, sketches)
        return cls(layout, frame, data | frame_data(frame), Whitening.none(layout.size))

    def free(self, draw: Array) -> Array:
        """A draw's global values as they are before any step but the whitening."""
        with np.errstate(all="ignore"):
            return free_values(self.data, self.frame.inside(draw[: len(self.layout.coordinates)]))

    def locate(self, draw: Array) -> Array:
        """The z of a draw's global values. The group effects are left at their centre."""
        free = self.free(draw)
        return self.whitening.undo(np.r_[free, self.whitening.shift[len(free) :]])

    def log_volume(self) -> float:
        """What makes Stan's log density that of z, up to a constant that all placements share."""
        return log_volume(self.data) + float(np.linalg.slogdet(self.whitening.basis)[1])


class Target:
    """The Stan program with a model's data, which new rows or a new placement rewrite."""

    def __init__(self, layout: Layout, program: Program) -> None:
        self.layout, self.program = layout, program
        self.placement = Placement.at(layout)
        self._rest: dict[str, Any] = prior_data(layout)
        self._rest |= {"D": layout.size, "G": len(layout.coordinates), "scored": 0}
        self._rest |= {"E": 0, "series": np.empty((0, 0)), "reach": 0}
        self.set_rows()

    def set_rows(self, rows: Array | None = None, memberships: Array | None = None) -> None:
        """Use all rows or some. With memberships, the target is EM's expected log density."""
        data = row_data(self.layout, rows, memberships)
        self.row_count: int = data["N"]
        self.program.set_rows(data)
        self._write()

    def place(self, placement: Placement) -> None:
        self.placement = placement
        self._write()

    def start_at(self, draw: Array) -> None:
        """Put z = 0 at a point that Stan has found."""
        self.place(Placement.at(self.placement.layout, draw))

    def whiten(self, whitening: Whitening) -> None:
        self.place(replace(self.placement, whitening=whitening))

    def mode(self, start: Array | None = None) -> Output | None:
        """The end of a climb from z = 0 or from `start`, or None if that point is impossible."""
        return self.program.optimize(np.zeros(self.layout.size) if start is None else start)

    def evaluate(self, points: Array, scored: bool = True) -> tuple[Array, Array]:
        """Stan's draws at some z, and their log density (-inf where they are impossible)."""
        draws = self._generate(points, scored=int(scored))
        log_density = draws[:, -2] + draws[:, -1]
        return draws, np.where(np.isfinite(draws).all(axis=1), log_density, -np.inf)

    @contextmanager
    def using_series(self, matrix: Array, reach: float) -> Iterator[None]:
        """Let a quartic stand in for the density near z = 0, and score draws by the true one."""
        self._write(E=len(matrix), series=matrix, reach=reach, scored=1)
        try:
            yield
        finally:
            self._write()

    def _generate(self, points: Array, **changes: Any) -> Array:
        self._write(**changes)
        draws = self.program.generate(points)
        self._write()
        return draws

    def _write(self, **changes: Any) -> None:
        shift, basis = self.placement.whitening.shift, self.placement.whitening.basis
        whitening = {"shift": shift, "W": len(basis), "basis": basis}
        self.program.set_rest(self._rest | self.placement.data | whitening | changes)


def impossible_start() -> InputError:
    return InputError(
        "The model gives these data no probability at its starting values. Check for a prior or a "
        "constant that contradicts the data, for an offset on the wrong scale, and for an identity "
        "or log link that cannot reach every row."
    )


@contextmanager
def open_target(layout: Layout, progress: Progress) -> Iterator[Target]:
    with started(executable(layout.model.family.program, progress.say)) as program:
        yield Target(layout, program)
