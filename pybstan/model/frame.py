"""The frame in which the first parameter's coefficients are sampled.

It moves with a threshold, or with sigma under truncation. Both make a ridge along which the
coefficients grow while the fit hardly changes, and in the frame that ridge is straight.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pybstan.arrays import Array, weighted_quantile
from pybstan.model.default_priors import ridge_columns
from pybstan.model.edges import edge_levels, within_edges
from pybstan.model.layout import Layout
from pybstan.model.prior_factor import Follows


@dataclass(frozen=True)
class Frame:
    """The arguments of Stan's `move_frame`. At the pilot fit, a frame changes nothing.

    Attributes
    ----------
    response
        Per coordinate: its change with the rise, its change with the log gain, whether it is
        scaled by the gain, and about which value.
    coordinate, share, node
        The coordinates that move the frame, their weights and, for a threshold, the quantile of
        y above the edge that goes with each.
    """

    follows: Follows = Follows.NOTHING
    response: Array = field(default_factory=lambda: np.empty((0, 4)))
    reference: Array = field(default_factory=lambda: np.zeros(2))
    coordinate: Array = field(default_factory=lambda: np.empty(0, int))
    share: Array = field(default_factory=lambda: np.empty(0))
    node: Array = field(default_factory=lambda: np.empty(0))

    def motion(self, values: Array) -> tuple[Array, Array]:
        """The rise and the log gain at the values on the last axis: Stan's `frame_motion`."""
        own = values[..., self.coordinate]
        if self.follows == Follows.SIGMA:
            log_gain = 0.5 * np.logaddexp(0, 4 * (own @ self.share - self.reference[0]))
            return 0 * log_gain, log_gain - self.reference[1]
        logged = np.log(self.node + np.exp(own))
        by_level = logged.reshape(*own.shape[:-1], len(np.unique(self.coordinate)), -1)
        share = self.share.reshape(by_level.shape[-2:])
        level = (by_level * share).sum(axis=-1, keepdims=True) / share.sum(axis=1, keepdims=True)
        spread = (share * (by_level - level) ** 2).sum(axis=(-2, -1))
        return logged @ self.share - self.reference[0], 0.5 * np.log(spread) - self.reference[1]

    def inside(self, values: Array) -> Array:
        """The values that the frame moves to the given ones."""
        if not self.follows:
            return values
        rise, log_gain = self.motion(values)
        rising, growing, scaled, about = self.response.T
        still = values - rise * rising - log_gain * growing
        return np.asarray(about + (still - about) * np.exp(-log_gain * scaled))


def frame_of(layout: Layout) -> Frame:
    if (factor := layout.prior_factor) is None and not layout.model.family.log_excess:
        return Frame()
    if factor is None or factor.follows == Follows.THRESHOLD:
        return _threshold_frame(layout)
    scale = list(layout.blocks.values())[1]
    coordinate = np.arange(layout.size)[scale.place]
    share = factor.weights @ layout.to_user[scale.place, scale.place]
    reference = np.array([np.log(factor.limit), 0])
    frame = Frame(Follows.SIGMA, _scaling(layout), reference, coordinate, share, 0 * share)
    reference[1] = frame.motion(layout.start)[1]
    return frame


def _framed(layout: Layout) -> Array:
    """Which global coordinates may move. Without data, only a widened prior makes a ridge."""
    alone = layout.model.spec.prior_only
    return np.array([c.is_free and bool(c.prior.factor or not alone) for c in layout.coordinates])


def _scaling(layout: Layout, by_level: bool = False) -> Array:
    """The response that scales the first predictor about its centre, group effects included.

    With a threshold `by_level`, what is constant within its levels is left as it is.
    """
    model, location = layout.model, next(iter(layout.blocks.values()))
    framed, response = _framed(layout), np.zeros((layout.size, 4))
    if by_level and location.design:
        framed[location.place] &= ridge_columns(model, location.design.matrix)
    response[location.place, 2], response[location.place, 3] = (
        framed[location.place],
        location.level,
    )
    for group in layout.groups:
        if group.parameter == location.parameter.name:
            if by_level:
                framed[group.sds] &= ridge_columns(model, group.design.matrix, group.data.codes)
            response[group.sds, 1] = framed[group.sds]
            response[group.effects, 2] = framed[group.sds].repeat(group.data.levels)
    return response


def _threshold_frame(layout: Layout) -> Frame:
    model = layout.model
    location, scale, gap = layout.blocks.values()
    if any(c.scale.link != "log" for c in layout.coordinates[gap.place]):
        return Frame()
    rows, levels = within_edges(model, len(model.table)), edge_levels(model, gap.parameter)
    excess, weight = np.maximum(rows.typical - rows.lower, 0), model.design_weight
    per_level = max(2, 24 // (levels.max() + 1))
    places = np.r_[0, (np.arange(per_level) + 0.5) / per_level, 1]
    nodes, shares = [], []
    for own in (levels == level for level in range(levels.max() + 1)):
        nodes.append(weighted_quantile(excess[own], weight[own], places))
        shares.append(np.r_[0.5, np.full(per_level, weight[own].sum() / per_level), 0.5])
    node, share = np.concatenate(nodes), np.concatenate(shares) / np.sum(shares)
    if np.ptp(node) == 0:
        return Frame()
    response, framed = _scaling(layout, len(nodes) > 1), _framed(layout)
    response[location.place, 0] = location.constant * framed[location.place]
    if model.links[scale.parameter.name].name == "log":
        response[scale.place, 1] = scale.constant * framed[scale.place]
    coordinate = gap.place.start + np.arange(len(nodes)).repeat(len(places))
    frame = Frame(Follows.THRESHOLD, response, np.zeros(2), coordinate, share, node)
    frame.reference[:] = frame.motion(layout.start)
    return frame


def frame_data(frame: Frame) -> dict[str, Any]:
    return {
        "frame_kind": int(frame.follows),
        "Q": len(frame.node),
        "node": frame.node,
        "node_share": frame.share,
        "node_coordinate": frame.coordinate + 1,
        "frame_reference": frame.reference,
        "frame": frame.response,
    }
