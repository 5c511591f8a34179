"""The frame that moves with a threshold, and takes the ridge out of its posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybstan.arrays import Array, weighted_quantile
from pybstan.model.edges import edge_levels, edges, within_edges
from pybstan.model.layout import Layout


@dataclass(frozen=True)
class Frame:
    """How the location and scale of log(y - threshold) move with the threshold.

    Coefficients and sds are sampled, and have their default priors, relative to these two.

    Attributes
    ----------
    node, share, coordinate
        Quantiles of y above the edge, their weights, and the log gap that goes with each.
    moments
        The mean and log sd at the pilot's threshold, where the frame changes nothing.
    response
        Per coordinate: its change with the mean, its change with the log sd, whether it is
        scaled by the sd, and about which value.
    """

    node: Array
    share: Array
    coordinate: Array
    moments: Array
    response: Array


def log_excess_moments(excess: Array, share: Array) -> Array:
    logged = np.log(excess)
    centre = logged @ share
    return np.stack([centre, 0.5 * np.log((logged - centre[..., None]) ** 2 @ share)], axis=-1)


def threshold_frame(layout: Layout) -> Frame | None:
    model = layout.model
    location, scale, gap = (*layout.blocks.values(), None, None)[:3]
    if not model.family.log_excess or location is None or scale is None or gap is None:
        return None
    if any(c.scale.link != "log" for c in layout.coordinates[gap.place]):
        return None
    count = model.spec.reference_rows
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
        return None
    level = np.arange(len(nodes)).repeat(len(places))
    lowered = edges(model, gap.parameter, count) - edges(model, gap.parameter, len(model.table))

    free = np.array([c.is_free for c in layout.coordinates])
    response = np.zeros((layout.size, 4))
    own = free[location.place]
    response[location.place, 0], response[location.place, 2] = location.constant * own, own
    response[location.place, 3] = location.level
    if model.links[scale.parameter.name].name == "log":
        response[scale.place, 1] = scale.constant * free[scale.place]
    for group in layout.groups:
        if group.parameter == location.parameter.name:
            response[group.sds, 1] = free[group.sds]
            response[group.effects, 2] = free[group.sds].repeat(group.data.levels)
    moments = log_excess_moments(node + np.exp(np.mean(gap.guess.start)), share)
    return Frame(node + lowered[level], share, gap.place.start + level, moments, response)


def frame_data(layout: Layout, frame: Frame | None) -> dict[str, Any]:
    nothing = np.empty(0)
    frame = frame or Frame(nothing, nothing, np.empty(0, int), np.zeros(2), np.empty((0, 4)))
    stated = [c.prior.stated for c in layout.coordinates]
    return {
        "Q": len(frame.node),
        "node": frame.node,
        "node_share": frame.share,
        "node_coordinate": frame.coordinate + 1,
        "node_moments": frame.moments,
        "frame": frame.response,
        "frame_stated": float(
            sum(s * scaled for s, scaled in zip(stated, frame.response[:, 2], strict=False))
        ),
    }
