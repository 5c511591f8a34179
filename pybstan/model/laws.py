"""From linear predictors to the family's distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.families.base import Observations
from pybstan.model.layout import Layout
from pybstan.model.model import Model

_TINY, _HUGE = 1e-300, 1e300


def natural(model: Model, name: str, eta: Array) -> Array:
    """A parameter from its predictor. An inverse link that rounds to a limit stays just inside."""
    with np.errstate(over="ignore"):
        value = model.links[name].inverse(eta)
    low, high = next(p.support for p in model.family.parameters if p.name == name)
    if low == -np.inf:
        return value
    return np.clip(value, _TINY, np.nextafter(high, 0) if high < np.inf else _HUGE)


def law_of(model: Model, values: Mapping[str, Array], lower: Array, upper: Array) -> Distribution:
    """The distribution with these parameter values. Bounds that are numbers stay scalar."""
    bounds = {
        side: per_row if isinstance(stated, str) or not len(per_row) else per_row.flat[0]
        for side, per_row, stated in zip(
            ("lower", "upper"), (lower, upper), model.spec.bounds, strict=True
        )
    }
    return model.family.law(**(bounds | dict(values)))


def predictors_at(layout: Layout, values: Array) -> dict[str, Array]:
    """Each parameter's linear predictor on the fitted rows; a threshold is in y's units."""
    etas = {}
    for name, block in layout.blocks.items():
        own, design = values[block.place], block.design
        if block.parameter.edge:
            pairs = zip(layout.coordinates[block.place], own, strict=True)
            own = np.array([c.scale.quantity(value) for c, value in pairs])
        if design is None:
            etas[name] = own
        elif block.basis is None:
            etas[name] = design.matrix @ own
        else:
            etas[name] = (design.matrix - block.basis.mean) @ (block.basis.to_centred @ own)
            etas[name] += 0 if design.offset is None else design.offset
    for group in layout.groups:
        effects = values[group.effects].reshape(-1, group.data.levels).T
        etas[group.parameter] += group.data.predict(effects)
    return etas


def law_at(model: Model, etas: Mapping[str, Array], lower: Array, upper: Array) -> Distribution:
    """The distribution at the sampler's own predictors."""
    values = {name: natural(model, name, eta) for name, eta in etas.items()}
    return law_of(
        model, model.family.derive(values) if model.family.derive else values, lower, upper
    )


def memberships(rows: Observations, mixture: Any) -> tuple[Array, Array]:
    """Each row's log-likelihood, and its probability of each component (on the last axis)."""
    with np.errstate(divide="ignore"):
        parts = [np.log(weight) + rows.log_likelihood(law) for weight, law in mixture.components()]
    joint = np.stack(np.broadcast_arrays(*parts), axis=-1)
    total = np.logaddexp.reduce(joint, axis=-1)
    return total, np.exp(joint - total[..., None])
