"""The data of the engine's Stan programs, as a pure function of the map from z to the model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pybstan.arrays import Array, StanData
from pybstan.engine.frame import Frame, frame_data, frame_of
from pybstan.engine.group_curvature import GroupCurvature, group_curvatures, group_data
from pybstan.engine.layout import Layout
from pybstan.engine.priors import prior_data
from pybstan.engine.ranges import Ranges, ranges_of
from pybstan.engine.rows import row_data
from pybstan.engine.series import Innovation
from pybstan.engine.sites import site_data
from pybstan.engine.widening import innovation_of, widening_of
from pybstan.model.model import Model

_NO_SURROGATE: StanData = {
    **dict.fromkeys(("n_inputs", "n_warped", "n_core", "n_rest", "n_monomials"), 0),
    **dict.fromkeys(("reach", "edge", "surrogate_level"), 0),
    **dict.fromkeys(("input", "input_centre", "warp_sign", "events", "rotation"), np.empty(0)),
    **dict.fromkeys(("form", "rest_slope", "scaling", "curvature"), np.empty(0)),
}
RATES = np.array([-0.7, -0.35, 0, 0.35, 0.7])


@dataclass(frozen=True)
class Bend:
    """The arguments of Stan's `straighten`, with a share for each of `RATES`."""

    coordinates: Array
    levels: Array
    shares: Array

    def data(self) -> StanData:
        sizes: StanData = {"n_bent": len(self.levels), "n_rates": len(RATES), "bent_rate": RATES}
        own = {"bent_level": self.levels, "bent_share": self.shares}
        return {"bent_coordinate": self.coordinates + 1, **sizes, **own}


_UNBENT = Bend(np.empty(0, int), np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Placement:
    """The whole map from z to the model's values. It begins with u = shift + basis z."""

    layout: Layout
    ranges: Ranges
    innovation: Innovation
    frame: Frame
    curvatures: tuple[GroupCurvature, ...]
    groups: StanData
    shift: Array
    basis: Array
    # NUTS adds this last, so `u_of_draw` need not undo it.
    bend: Bend = _UNBENT

    @classmethod
    def at(cls, layout: Layout, values: Array | None = None) -> Self:
        """The map that puts z = 0 at the values, or at the start, and is set up around them."""
        values = layout.start if values is None else values[: layout.size]
        frame = frame_of(layout, values)
        curvatures = group_curvatures(layout, frame, values)
        ranges = ranges_of(layout, values, widening_of(layout, values, curvatures))
        groups = group_data(layout, curvatures) | site_data(layout, values, curvatures)
        innovation = innovation_of(layout).at_rest(values)
        shift, basis = np.zeros(layout.size), np.empty((0, 0))
        return cls(layout, ranges, innovation, frame, tuple(curvatures), groups, shift, basis)

    def without(self, terms: Collection[int]) -> Self:
        """For the posterior with some group terms' effects integrated out. It is not whitened."""
        layout, kept = self.layout.without_effects(terms)
        curvatures = tuple(
            one.among(kept, slice(0 if number in terms else None))
            for number, one in enumerate(self.curvatures)
        )
        groups = self.groups | group_data(layout, curvatures)
        moved = replace(self, layout=layout, curvatures=curvatures, groups=groups)
        return moved.whitened(self.shift[kept], np.empty((0, 0)))

    def on_rows(self, model: Model) -> Self:
        """The same map, for other rows of the model. It keeps nothing of the present ones."""
        frame = replace(self.frame, base=None, level=None)
        return replace(self, layout=self.layout.on_rows(model), frame=frame)

    def whitened(self, shift: Array, basis: Array) -> Self:
        """`basis` mixes the first part of z, and leaves the rest as it is."""
        return replace(self, shift=shift, basis=basis)

    def centred(self, z: Array) -> Self:
        return self.whitened(self.u_of_z(z), self.basis)

    def u_of_z(self, z: Array) -> Array:
        mixed = len(self.basis)
        return np.asarray(self.shift + np.r_[self.basis @ z[:mixed], z[mixed:]])

    def u_of_draw(self, draw: Array) -> Array:
        """The u of a draw's global values. The group effects are left at their centre."""
        count = len(self.layout.coordinates)
        with np.errstate(all="ignore"):
            values = self.innovation.inside(self.frame.inside(draw[:count]))
            return np.r_[self.ranges.free(values), self.shift[count:]]

    def locate(self, draw: Array) -> Array:
        """The z of `u_of_draw`."""
        away, mixed = self.u_of_draw(draw) - self.shift, len(self.basis)
        return np.r_[np.linalg.solve(self.basis, away[:mixed]), away[mixed:]]

    def log_volume(self) -> float:
        """What makes Stan's log density that of z, up to a constant that all placements share."""
        return self.ranges.log_volume() + float(np.linalg.slogdet(self.basis)[1])

    def data(self) -> StanData:
        """The part of the data that changes during a fit.

        It asks for the posterior with no scoring, and holds any latent scores at their medians.
        """
        whitening: StanData = {"shift": self.shift, "basis": self.basis}
        whitening |= {"n_whitened": len(self.basis), "scored": 0, "n_latent": 0}
        whitening |= {"likelihood_only": 0, "n_points": 0, "point_flat": np.empty(0)}
        moves = self.bend.data() | self.innovation.data() | frame_data(self.frame)
        return whitening | self.ranges.data() | self.groups | moves


def engine_data(
    placement: Placement, rows: Array | None = None, memberships: Array | None = None
) -> StanData:
    """A program's data, for all rows or the given ones. Memberships select EM's objective."""
    layout = placement.layout
    sizes = {"n_globals": len(layout.coordinates), "n_coordinates": layout.size}
    sizes["n_values"] = layout.size + layout.factor_size
    fixed = row_data(layout, rows, memberships) | sizes | prior_data(layout) | _NO_SURROGATE
    return fixed | placement.data()
