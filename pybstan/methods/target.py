"""A model's posterior as its Stan program sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.model.frame import frame_data, threshold_frame
from pybstan.model.layout import Layout
from pybstan.model.stan_priors import prior_data, range_data
from pybstan.model.stan_rows import row_data
from pybstan.model.transport import transport_data
from pybstan.progress import Progress
from pybstan.stan.cache import executable
from pybstan.stan.program import Output, Program, started


@dataclass(frozen=True)
class Whitening:
    """The affine map from the sampler's z: `basis` mixes the first coordinates, and then `shift`."""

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
    """The Stan program with a model's data. Setting rows, sketch or whitening rewrites that data."""

    def __init__(self, layout: Layout, program: Program) -> None:
        self.layout, self.program = layout, program
        self.frame = threshold_frame(layout)
        self.whitening = Whitening.none(layout.size)
        self._rest: dict[str, Any] = prior_data(layout) | frame_data(layout, self.frame)
        self._rest |= {"D": layout.size, "G": len(layout.coordinates), "scored": 0}
        self.set_rows()
        self.sketch(layout.start, layout.start)

    def set_rows(self, rows: Array | None = None, memberships: Array | None = None) -> None:
        """Use all rows or some. With memberships, the target is EM's expected log density."""
        data = row_data(self.layout, rows, memberships)
        self.row_count: int = data["N"]
        self.program.set_rows(data)
        self._write()

    def sketch(self, start: Array, around: Array) -> None:
        """Put z = 0 at `start`, and sketch the likelihood around some values."""
        transport = transport_data(self.layout, around)
        self._rest |= range_data(self.layout, start, transport.pop("widening")) | transport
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

    def outside_frame(self, found: Output) -> Array:
        """A point's values before the threshold's frame has moved them."""
        draws = (
            found.draw
            if self.frame is None
            else self._generate(found.z, **frame_data(self.layout, None))
        )
        return draws[0, : self.layout.size]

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
