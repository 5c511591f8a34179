"""The frame in which the first parameter's coefficients and group effects are sampled.

It moves with a threshold, or with sigma under truncation. Both make a ridge along which the
coefficients grow while the fit hardly changes, and in the frame that ridge is straight.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from pybstan.arrays import Array, StanData, weighted_quantile
from pybstan.engine.codes import code, matrix
from pybstan.engine.layout import Layout
from pybstan.model.priors.in_force import Follows
from pybstan.model.terms.threshold import ridge_columns, thresholds, within_edges


@dataclass(frozen=True)
class Frame:
    """The arguments of Stan's `frame_motion` and `move_frame`, which describe them."""

    follows: Follows = Follows.NOTHING
    coordinate: Array = field(default_factory=lambda: np.empty(0, int))
    node: Array = field(default_factory=lambda: np.empty((0, 0)))
    share: Array = field(default_factory=lambda: np.empty((0, 0)))
    log_limit: float = 0.0
    rest: Array = field(default_factory=lambda: np.zeros(1))
    # The columns of Stan's `frame`, with a row for each global value.
    slope: Array = field(default_factory=lambda: np.empty(0))
    scaled: Array = field(default_factory=lambda: np.empty(0))
    centre: Array = field(default_factory=lambda: np.empty(0))
    rises: Array = field(default_factory=lambda: np.empty(0))
    # For each row: the predictor about which the frame scales, and the level that it rises with.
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
        still = values - self.rises @ rise - log_gain * self.slope
        return np.asarray(self.centre + (still - self.centre) * np.exp(-log_gain * self.scaled))


def frame_of(layout: Layout, values: Array) -> Frame:
    """The frame that is at rest at these values."""
    frame = _threshold_frame(layout) if layout.model.family.log_excess else _sigma_frame(layout)
    if not frame.follows:
        return frame
    means, log_gain = frame.motion(values)
    fit = layout.rough.location
    centre = layout.location.guess.centre if frame.level is None else means[frame.level]
    base = np.broadcast_to(centre - fit.offset, len(fit.weight))
    return _followed(layout, replace(frame, rest=np.r_[means, log_gain], base=base))


def _sigma_frame(layout: Layout) -> Frame:
    if (factor := layout.definition.factor) is None:
        return Frame()
    coordinate = np.array([layout.places[label] for label in factor.labels])
    share = (factor.weights @ layout.to_user[np.ix_(coordinate, coordinate)])[:, None]
    return Frame(Follows.SIGMA, coordinate, 0 * share, share, np.log(factor.limit))


def _threshold_frame(layout: Layout) -> Frame:
    model, (term,) = layout.model, thresholds(layout.model)
    gap = layout.blocks[term.name]
    if any(c.scale.link != "log" for c in layout.coordinates[gap.place]):
        return Frame()
    rows, level = within_edges(model), term.levels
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


def _followed(layout: Layout, frame: Frame) -> Frame:
    """How each global value follows the frame. Without data, only a widened prior makes a ridge."""
    model, fit, location = layout.model, layout.rough.location, layout.location
    assert frame.base is not None and location.design is not None and model.family.dispersion
    alone, place, levels = model.spec.prior_only, location.place, len(frame.rest) - 1
    moves = np.array([c.is_free and bool(c.prior.factor or not alone) for c in layout.coordinates])
    (slope, scaled, centre), rises = np.zeros((3, len(moves))), np.zeros((len(moves), levels))
    scaled[place], centre[place] = 1, fit.project(frame.base)
    for level in range(levels * (not alone)):
        rise = fit.project(frame.level == level)
        rises[place, level] = np.where(np.abs(rise) > 1e-10, rise, 0)
    if levels and (sigma := layout.blocks[model.family.dispersion]).link == "log":
        own = layout.rough.least_squares.get(model.family.dispersion)
        slope[sigma.place] = own.project(1.0) if own else 1
    for group in layout.groups:
        if group.term.parameter == model.family.location:
            slope[group.sds] = group.on_ridge
            if not group.on_ridge.all():
                # These effects set the levels' scales, so their sd decides how well the like
                # coefficients are known.
                scaled[place] *= ridge_columns(model, location.design.matrix)
    slope, scaled, centre, rises = (
        slope * moves,
        scaled * moves,
        centre * moves,
        rises * moves[:, None],
    )
    return replace(frame, slope=slope, scaled=scaled, centre=centre, rises=rises)


def frame_data(frame: Frame) -> StanData:
    follows = {name: getattr(frame, name) for name in ("slope", "scaled", "centre", "rises")}
    return {
        "frame_follows": code("follows", frame.follows.name),
        "n_levels": len(frame.rest) - 1,
        "n_followed": len(frame.coordinate),
        "n_nodes": frame.node.shape[1],
        "n_framed": len(frame.slope),
        "frame_coordinate": frame.coordinate + 1,
        "node": frame.node,
        "node_share": frame.share,
        "frame_rest": frame.rest,
        "frame": matrix("frame", **follows),
    }
