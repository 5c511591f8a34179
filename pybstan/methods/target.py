"""A model's posterior as its Stan program sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.model.frame import Frame, frame_data, frame_of
from pybstan.model.layout import Layout
from pybstan.model.sketch import group_data, sketch_groups
from pybstan.model.stan_priors import prior_data, range_data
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

    def undo(self, point: Array) -> Array:
        """The z that is mapped to a point."""
        z, mixed = point - self.shift, len(self.basis)
        return np.r_[np.linalg.solve(self.basis, z[:mixed]), z[mixed:]]


class Target:
    """The Stan program with a model's data, which new rows, starts or whitening rewrite."""

    def __init__(self, layout: Layout, program: Program) -> None:
        self.layout, self.program = layout, program
        self.frame = frame_of(layout)
        self.whitening = Whitening.none(layout.size)
        self._rest: dict[str, Any] = prior_data(layout) | frame_data(layout, self.frame)
        self._rest |= {"D": layout.size, "G": len(layout.coordinates), "scored": 0}
        self._rest |= {"E": 0, "series": np.empty((0, 0)), "reach": 0}
        self.set_rows()
        self._sketch(layout.start, layout.start)

    def set_rows(self, rows: Array | None = None, memberships: Array | None = None) -> None:
        """Use all rows or some. With memberships, the target is EM's expected log density."""
        data = row_data(self.layout, rows, memberships)
        self.row_count: int = data["N"]
        self.program.set_rows(data)
        self._write()

    def start_at(self, found: Output) -> None:
        """Put z = 0 at a point that Stan has found, and sketch the likelihood around it."""
        unmoved = frame_data(self.layout, Frame())
        inside = self._generate(found.z, **unmoved) if self.frame.follows else found.draw
        self._sketch(inside[0, : self.layout.size], found.draw[0, : self.layout.size])

    def _sketch(self, inside: Array, final: Array) -> None:
        sketches = sketch_groups(self.layout, inside, final)
        widening, variances = widening_data(self.layout, inside, sketches)
        self._rest |= range_data(self.layout, inside, widening) | variances
        self._rest |= group_data(self.layout, sketches)
        self.whiten(Whitening.none(self.layout.size))

    def whiten(self, whitening: Whitening) -> None:
        self.whitening = whitening
        self._write()

    def mode(self, start: Array | None = None) -> Output:
        found = self.program.optimize(np.zeros(self.layout.size) if start is None else start)
        if found is None:
            raise InputError(
                "The model gives these data no probability at its starting values. Check for a "
                "prior or a constant that contradicts the data, for an offset on the wrong scale, "
                "and for an identity or log link that cannot reach every row."
            )
        return found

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
        shift, basis = self.whitening.shift, self.whitening.basis
        self.program.set_rest(
            self._rest | {"shift": shift, "W": len(basis), "basis": basis} | changes
        )


@contextmanager
def open_target(layout: Layout, progress: Progress) -> Iterator[Target]:
    with started(executable(layout.model.family.program, progress.say)) as program:
        yield Target(layout, program)
