"""The frame in which the first parameter's coefficients and group effects are sampled.

It moves with a threshold, or with sigma under truncation. Both make a ridge along which the
coefficients grow while the fit hardly changes, and in the frame that ridge is straight.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pybstan.arrays import Array, weighted_quantile
from pybstan.model.default_priors import ridge_columns
from pybstan.model.edges import edge_levels, within_edges
from pybstan.model.layout import Layout
from pybstan.model.prior_factor import Follows


@dataclass(frozen=True)
class Frame:
    """The arguments of Stan's `frame_motion` and `move_frame`, which describe them.

    Attributes
    ----------
    base, level
        For each row: the predictor about which the frame scales, and the level that it rises with.
    """

    follows: Follows = Follows.NOTHING
    coordinate: Array = field(default_factory=lambda: np.empty(0, int))
    node: Array = field(default_factory=lambda: np.empty((0, 0)))
    share: Array = field(default_factory=lambda: np.empty((0, 0)))
    log_limit: float = 0.0
    rest: Array = field(default_factory=lambda: np.zeros(1))
    response: Array = field(default_factory=lambda: np.empty((0, 3)))
    base: Array | None = None
    level: Array | None = None

    def motion(self, values: Array) -> tuple[Array, Array]:
        """The rises and the log gain, at the values on the last axis."""
        own = values[..., self.coordinate]
        if self.follows == Follows.SIGMA:
            log_gain = 0.5 * np.logaddexp(0, 4 * (own @ self.share[:, 0] - self.log_limit))
            return own[..., :0], log_gain - self.rest[-1]
        logged = np.log(self.node + np.exp(own)[..., None])
        centre = (logged * self.share).sum(axis=-1) / self.share.sum(axis=1)
        spread = (self.share * (logged - centre[..., None]) ** 2).sum(axis=(-2, -1))
        return centre - self.rest[:-1], 0.5 * np.log(spread) - self.rest[-1]

    def inside(self, values: Array) -> Array:
        """The global values that the frame moves to the given ones."""
        if not self.follows:
            return values
        rise, log_gain = self.motion(values)
        growing, scaled, about = self.response[:, :3].T
        still = values - self.response[:, 3:] @ rise - log_gain * growing
        return np.asarray(about + (still - about) * np.exp(-log_gain * scaled))


def frame_of(layout: Layout, values: Array) -> Frame:
    """The frame that is at rest at these values."""
    frame = _threshold_frame(layout) if layout.model.family.log_excess else _sigma_frame(layout)
    if not frame.follows:
        return frame
    means, log_gain = frame.motion(values)
    pilot, location = layout.pilot, next(iter(layout.blocks.values()))
    centre = location.guess.centre if frame.level is None else means[frame.level]
    base = np.broadcast_to(centre - pilot.offset, len(pilot.weight))
    frame = replace(frame, rest=np.r_[means, log_gain], base=base)
    return replace(frame, response=_response(layout, frame))


def _sigma_frame(layout: Layout) -> Frame:
    if (factor := layout.prior_factor) is None:
        return Frame()
    place = list(layout.blocks.values())[1].place
    share = (factor.weights @ layout.to_user[place, place])[:, None]
    coordinate = np.arange(layout.size)[place]
    return Frame(Follows.SIGMA, coordinate, 0 * share, share, np.log(factor.limit))


def _threshold_frame(layout: Layout) -> Frame:
    model, gap = layout.model, list(layout.blocks.values())[-1]
    if any(c.scale.link != "log" for c in layout.coordinates[gap.place]):
        return Frame()
    rows, level = within_edges(model, len(model.table)), edge_levels(model, gap.parameter)
    excess, weight = np.maximum(rows.typical - rows.lower, 0), model.design_weight
    if 0 < (seen := weight @ (measured := np.isfinite(rows.high - rows.low))) < weight.sum() / 2:
        # Censored rows say only where their limit is, so they count no more than the rest.
        weight = np.where(measured, weight, weight * seen / (weight.sum() - seen))
    inner = max(4, 24 // (level.max() + 1))
    places = np.r_[0, (np.arange(inner) + 0.5) / inner, 1]
    nodes, shares = [], []
    for own in (levels == level for levels in range(level.max() + 1)):
        nodes.append(weighted_quantile(excess[own], weight[own], places))
        shares.append(np.r_[0.5, np.full(inner, weight[own].sum() / inner), 0.5])
    if not np.ptp(nodes, axis=1).any():
        return Frame()
    coordinate, share = np.arange(layout.size)[gap.place], np.array(shares) / np.sum(shares)
    rest = np.zeros(len(nodes) + 1)
    return Frame(Follows.THRESHOLD, coordinate, np.array(nodes), share, rest=rest, level=level)


def _response(layout: Layout, frame: Frame) -> Array:
    """How each global value follows the frame. Without data, only a widened prior makes a ridge."""
    model, pilot, (location, scale, *_) = layout.model, layout.pilot, layout.blocks.values()
    assert frame.base is not None and location.design is not None
    alone, place, levels = model.spec.prior_only, location.place, len(frame.rest) - 1
    response = np.zeros((len(layout.coordinates), 3 + levels))
    response[place, 1], response[place, 2] = 1, pilot.project(frame.base)
    for level in range(levels * (not alone)):
        rise = pilot.project(frame.level == level)
        response[place, 3 + level] = np.where(np.abs(rise) > 1e-10, rise, 0)
    if levels and model.links[scale.parameter.name].name == "log":
        response[scale.place, 0] = scale.constant
    for group in layout.groups:
        if group.parameter == location.parameter.name:
            grows = ridge_columns(model, group.design.matrix, group.data.codes)
            response[group.sds, 0] = grows
            if not grows.all():
                # These effects set the levels' scales, so their sd decides how well the like
                # coefficients are known.
                response[place, 1] *= ridge_columns(model, location.design.matrix)
    moves = [c.is_free and bool(c.prior.factor or not alone) for c in layout.coordinates]
    return response * np.array(moves)[:, None]


def frame_data(frame: Frame) -> dict[str, Any]:
    return {
        "frame_kind": int(frame.follows),
        "Q": len(frame.rest) - 1,
        "node_shape": np.array(frame.node.shape),
        "frame_coordinate": frame.coordinate + 1,
        "node": frame.node,
        "node_share": frame.share,
        "frame_rest": frame.rest,
        "frame": frame.response,
    }
