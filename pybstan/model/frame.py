"""The frame in which the first parameter's coefficients are sampled and have their default prior.

It moves with a threshold, or with sigma under truncation. Both make a ridge along which the
coefficients grow while the fit hardly changes. A fixed prior would give the ridge's wide end a
weight that grows with the number of coefficients, and so bias the fit; one in the frame does not.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from pybstan.arrays import Array, weighted_quantile
from pybstan.model.edges import edge_levels, edges, within_edges
from pybstan.model.layout import Layout


class Follows(IntEnum):
    """What moves the frame, with the codes of `frame_motion` in ``coordinates.stan``."""

    NOTHING = 0
    THRESHOLD = 1
    SIGMA = 2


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


def frame_of(layout: Layout) -> Frame:
    if layout.model.family.log_excess:
        return _threshold_frame(layout)
    location, *others = layout.blocks.values()
    if (
        np.isinf(location.guess.ceiling)
        or layout.model.links[others[0].parameter.name].name != "log"
    ):
        return Frame()
    scale, ceiling = others[0], np.log(location.guess.ceiling)
    reference = np.array([ceiling, 0.5 * np.logaddexp(0, 4 * (scale.guess.centre - ceiling))])
    response = _scaling(layout)
    coordinate = np.arange(layout.size)[scale.place]
    return Frame(Follows.SIGMA, response, reference, coordinate, scale.average, 0 * scale.average)


def _framed(layout: Layout) -> Array:
    """Which global coordinates may move. Without data there is no ridge for a stated one."""
    alone = layout.model.spec.prior_only
    return np.array([c.is_free and not (alone and c.prior.stated) for c in layout.coordinates])


def _scaling(layout: Layout) -> Array:
    """The response that scales the first predictor about its centre, group effects included."""
    location, framed = next(iter(layout.blocks.values())), _framed(layout)
    response = np.zeros((layout.size, 4))
    response[location.place, 2], response[location.place, 3] = (
        framed[location.place],
        location.level,
    )
    for group in layout.groups:
        if group.parameter == location.parameter.name:
            response[group.sds, 1] = framed[group.sds]
            response[group.effects, 2] = framed[group.sds].repeat(group.data.levels)
    return response


def log_excess_moments(excess: Array, share: Array) -> Array:
    """The mean and the log sd of log(excess), on the last axis."""
    logged = np.log(excess)
    centre = logged @ share
    return np.stack([centre, 0.5 * np.log((logged - centre[..., None]) ** 2 @ share)], axis=-1)


def _threshold_frame(layout: Layout) -> Frame:
    model, count = layout.model, layout.model.spec.reference_rows
    location, scale, gap = layout.blocks.values()
    if any(c.scale.link != "log" for c in layout.coordinates[gap.place]):
        return Frame()
    rows, levels = within_edges(model, count), edge_levels(model, gap.parameter)[:count]
    excess = np.maximum(rows.typical - rows.lower, 0)
    per_level = max(2, 24 // (levels.max() + 1))
    places = np.r_[0, (np.arange(per_level) + 0.5) / per_level, 1]
    nodes, shares = [], []
    for own in (levels == level for level in range(levels.max() + 1)):
        nodes.append(weighted_quantile(excess[own], rows.weight[own], places))
        shares.append(np.r_[0.5, np.full(per_level, rows.weight[own].sum() / per_level), 0.5])
    node, share = np.concatenate(nodes), np.concatenate(shares) / np.sum(shares)
    if np.ptp(node) == 0:
        return Frame()
    level = np.arange(len(nodes)).repeat(len(places))
    lowered = edges(model, gap.parameter, count) - edges(model, gap.parameter, len(model.table))

    response, framed = _scaling(layout), _framed(layout)
    response[location.place, 0] = location.constant * framed[location.place]
    if model.links[scale.parameter.name].name == "log":
        response[scale.place, 1] = scale.constant * framed[scale.place]
    reference = log_excess_moments(node + np.exp(np.asarray(gap.guess.start)), share)
    return Frame(
        Follows.THRESHOLD,
        response,
        reference,
        gap.place.start + level,
        share,
        node + lowered[level],
    )


def frame_data(layout: Layout, frame: Frame) -> dict[str, Any]:
    scaled = zip(layout.coordinates, frame.response[:, 2], strict=False)
    return {
        "frame_kind": int(frame.follows),
        "Q": len(frame.node),
        "node": frame.node,
        "node_share": frame.share,
        "node_coordinate": frame.coordinate + 1,
        "frame_reference": frame.reference,
        "frame": frame.response,
        "frame_stated": float(sum(c.prior.stated * flag for c, flag in scaled)),
    }
