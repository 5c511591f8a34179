"""How a coefficient's step widens with the noise and the group sds; see Stan's `global_values`.

Like the sketches that it draws on, this changes the speed and never the posterior.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pybstan.arrays import Array
from pybstan.model.layout import Layout
from pybstan.model.sketch import Sketch
from pybstan.model.stan_priors import prior_combinations


def widening_data(
    layout: Layout, values: Array, sketches: Sequence[Sketch]
) -> tuple[Array, dict[str, Any]]:
    """The columns of Stan's `stretch` after start and step, and the data that go with them."""
    coordinates, model = layout.coordinates, layout.model
    size, location = len(coordinates), next(iter(layout.blocks.values()))
    # variance[j, k]: how much of coordinate j's variance follows coordinate k; the last is fixed.
    variance, power, cap = np.zeros((size, size + 1)), np.zeros(size), np.zeros(size)
    variance[:, -1] = 1
    fixed = variance[0].copy()
    if (noise := model.family.noise) and (j := _dispersion(layout, noise.parameter)) is not None:
        share = noise.share(float(np.exp(values[j])))
        variance[location.place, j], variance[location.place, -1], power[j] = (
            share,
            1 - share,
            noise.power,
        )
        cap[location.place] = (location.guess.noise / location.guess.ceiling) ** 2
    sharpness = np.array(
        [variance[layout.blocks[g.parameter].place.start] for g in layout.groups]
    ).reshape(-1, size + 1)
    # Under heavy truncation the noise hardly grows with sigma.
    sharpness[[cap[layout.blocks[g.parameter].place.start] > 0.15 for g in layout.groups]] = fixed

    for group, sketch in zip(layout.groups, sketches, strict=True):
        place = layout.blocks[group.parameter].place
        for j, mimicked in enumerate(sketch.mimicked, group.sds.start):
            if coordinates[j].is_free and not model.spec.prior_only:
                # Such a coefficient's variance is that of the noise plus sd^2 / levels.
                variance[place, j], power[j] = (
                    mimicked * np.exp(2 * values[j]) * sketch.typical_information,
                    2,
                )
    sources = np.flatnonzero(power)
    total = variance.sum(axis=1)
    variance, cap = variance / total[:, None], cap * (total == 1)
    widths = np.array([(c.prior.law.location_scale or (0, np.inf))[1] for c in coordinates])
    prior_precision = ((prior_combinations(layout) / widths[:, None]) ** 2).sum(axis=0)
    for j, c in enumerate(coordinates):
        # A source must not widen with another, or the map's Jacobian is not triangular.
        if not c.is_free or power[j]:
            variance[j], cap[j] = fixed, 0
        else:
            cap[j] += c.step**2 * prior_precision[j]
    order = [-1, *sources]
    return np.column_stack([cap, variance[:, order]]), {
        "V": len(sources),
        "variance_coordinate": sources + 1,
        "variance_power": np.array([power[j] * coordinates[j].step for j in sources]),
        "sharpness": sharpness[:, order],
    }


def _dispersion(layout: Layout, name: str) -> int | None:
    """The coordinate that is the log of a parameter's mean level, if there is a free one."""
    block, model = layout.blocks[name], layout.model
    usable = model.links[name].name == "log" and (
        block.design is None or block.design.has_intercept
    )
    free = layout.coordinates[block.place.start].is_free
    return block.place.start if usable and free and not model.spec.prior_only else None


def drift_data(layout: Layout, data: dict[str, Any], root: Array) -> dict[str, Any]:
    """How the first predictor's centre follows the noise's sd, or nothing without censored rows.

    The slope is that of its regression on the noise in a Gaussian fit with covariance root root'.
    """
    model, rows = layout.model, layout.model.observations
    source = model.family.noise and _dispersion(layout, model.family.noise.parameter)
    if not source or not np.isinf(rows.high - rows.low).any():
        return {}
    _, step, cap, fixed = data["stretch"][:, :4].T
    slope = root[: len(step)] @ root[source] / (root[source] @ root[source])
    drift, place = np.zeros(len(step)), next(iter(layout.blocks.values())).place
    drift[place] = (slope * step / np.sqrt(1 + cap) * (fixed < 1))[place]
    return {"drifts": 1, "drift": drift / (data["variance_power"][0] / 2)}
