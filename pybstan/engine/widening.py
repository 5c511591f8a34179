"""How a coefficient's step widens with the noise and the group sds; see Stan's `global_values`.

Like the curvatures that it draws on, this changes the speed and never the posterior.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.group_curvature import GroupCurvature
from pybstan.engine.layout import Layout
from pybstan.engine.priors import prior_combinations
from pybstan.engine.series import Innovation, decorrelating


@dataclass(frozen=True)
class Widening:
    """Step j is multiplied by (1 / (fixed_j + sum_k shares_jk v_k) + cap_j)^(-1/2).

    v_k = exp(power_k u_k) is a variance, relative to its start, and u_k the coordinate at
    `sources[k]`. `sharpness` holds the fixed share and the others for each group term's noise.
    """

    cap: Array
    fixed: Array
    shares: Array
    sources: Array
    power: Array
    sharpness: Array


def widening_of(layout: Layout, values: Array, curvatures: Sequence[GroupCurvature]) -> Widening:
    coordinates, model, location = layout.coordinates, layout.model, layout.location
    size = len(coordinates)
    # variance[j, k]: how much of coordinate j's variance follows coordinate k; the last is fixed.
    variance, power, cap = np.zeros((size, size + 1)), np.zeros(size), np.zeros(size)
    variance[:, -1] = 1
    fixed = variance[0].copy()
    if (noise := model.family.noise) and (j := _dispersion(layout)) is not None:
        share = noise.share(float(np.exp(values[j])))
        variance[location.place, j], variance[location.place, -1] = share, 1 - share
        power[j] = noise.power
        cap[location.place] = (location.guess.noise / location.guess.ceiling) ** 2
    if len(layout.lags) and coordinates[j := int(layout.lags[0])].is_free and _in_steps(layout):
        # Towards a unit root, the variance of a slow column's coefficient grows as 1 / (1 - r).
        slow = _slowness(layout, float(values[j]))
        variance[location.place] *= 1 - slow[:, None]
        variance[location.place, j], power[j] = slow, 1
    sharpness = np.array(
        [variance[layout.blocks[g.term.name].place.start] for g in layout.groups]
    ).reshape(-1, size + 1)
    # Under heavy truncation the noise hardly grows with sigma.
    sharpness[[cap[layout.blocks[g.term.name].place.start] > 0.15 for g in layout.groups]] = fixed

    for group, curvature in zip(layout.groups, curvatures, strict=True):
        if group.term.name in model.family.confounded[:-1]:
            continue  # Its coefficients' variance is that of the ridge, whatever the sd.
        place = layout.blocks[group.term.name].place
        for j, mimicked in enumerate(curvature.mimicked, group.sds.start):
            if coordinates[j].is_free and not model.spec.prior_only:
                # Such a coefficient's variance is that of the noise plus sd^2 / levels.
                variance[place, j] = (
                    mimicked * np.exp(2 * values[j]) * curvature.typical_information
                )
                power[j] = 2
    sources = np.flatnonzero(power)
    total = variance.sum(axis=1)
    variance, cap = variance / total[:, None], cap * (total == 1)
    widths = np.array(
        [(c.prior.distribution.location_scale or (0, np.inf))[1] for c in coordinates]
    )
    prior_precision = ((prior_combinations(layout) / widths[:, None]) ** 2).sum(axis=0)
    for j, c in enumerate(coordinates):
        # A source must not widen with another, or the map's Jacobian is not triangular.
        if not c.is_free or power[j]:
            variance[j], cap[j] = fixed, 0
        else:
            cap[j] += c.step**2 * prior_precision[j]
    power = np.array([power[j] * coordinates[j].step for j in sources])
    sharpness = sharpness[:, [-1, *sources]]
    return Widening(cap, variance[:, -1], variance[:, sources], sources, power, sharpness)


def _in_steps(layout: Layout) -> bool:
    """Whether most rows come one step after another."""
    gaps = layout.model.counted_timeline.gaps
    return bool((gaps == 1).sum() > (gaps > 1).sum())


def _slowness(layout: Layout, free: float) -> Array:
    """For each of the location's columns, the share of its information that a level would have."""
    columns = layout.rough.location.columns
    columns = np.column_stack([np.ones(len(columns)), columns])
    left = np.square(decorrelating(layout.model, free) @ columns).sum(0) / np.square(columns).sum(0)
    return np.asarray(np.minimum(left[0] / left[1:], 1) * (free > 0))


def innovation_of(layout: Layout) -> Innovation:
    noise, j = layout.model.family.noise, _dispersion(layout)
    if noise is None or j is None or not (len(layout.lags) and _in_steps(layout)):
        return Innovation(layout.lags)
    return Innovation(layout.lags, j, 1 / noise.power)


def _dispersion(layout: Layout) -> int | None:
    """The coordinate that is the log of the dispersion's mean level, if there is a free one."""
    family = layout.model.family
    if not (family.noise and family.dispersion) or layout.model.spec.prior_only:
        return None
    block = layout.blocks[family.dispersion]
    usable = block.link == "log" and (block.design is None or block.design.has_intercept)
    return block.place.start if usable and layout.coordinates[block.place.start].is_free else None


def drift_of(layout: Layout, step: Array, widening: Widening, root: Array) -> Array | None:
    """How the location's centre follows the noise's sd, or None without censored rows.

    The slope is that of its regression on the noise in a Gaussian fit with covariance root root'.
    """
    rows, source = layout.model.observations, _dispersion(layout)
    if source is None or not np.isinf(rows.high - rows.low).any():
        return None
    slope = root[: len(step)] @ root[source] / (root[source] @ root[source])
    drift, place = np.zeros(len(step)), layout.location.place
    drift[place] = (slope * step / np.sqrt(1 + widening.cap) * (widening.fixed < 1))[place]
    return np.asarray(drift / (widening.power[0] / 2))
