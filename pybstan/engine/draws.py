"""From the engine's values to the named posterior."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.engine.layout import Layout
from pybstan.engine.series import coefficients
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.model.predictive import Predictive
from pybstan.model.terms import Smooths
from pybstan.model.terms.autocorrelation import AR, LAG


def predictive_at(layout: Layout, values: Array) -> Predictive:
    """The model at one point. Its covariance factors, which no fitted row needs, are left at I."""
    factors = [np.eye(group.width).ravel() for group in layout.groups]
    point = np.concatenate([values[: layout.size], *factors])
    return Predictive.of(layout.model, posterior_dataset(layout, point[None, None]))


def posterior_dataset(layout: Layout, draws: Array) -> xr.Dataset:
    """The user's quantities, from Stan's output of shape (chains, draws, values and factors)."""
    model, coordinates = layout.model, layout.coordinates
    size = len(coordinates)
    mixed = draws[..., :size] @ layout.to_user.T
    quantities = np.stack([c.scale.quantity(mixed[..., j]) for j, c in enumerate(coordinates)], -1)
    for j, c in enumerate(coordinates):
        own = quantities[..., j]
        if c.is_constant and not c.prior.transform and j not in layout.lags:
            own[:] = c.prior.distribution.arguments[0]
        elif c.scale.link == "log":
            # A gap too small for y's digits must still leave the extreme row inside the support.
            own[own == c.scale.offset] = np.nextafter(c.scale.offset, c.scale.slope * np.inf)

    scalars = {n: quantities[..., b.place.start] for n, b in layout.blocks.items() if not b.design}
    if model.family.derive:
        scalars = model.family.derive(scalars)
    variables: dict[str, tuple[tuple[str, ...], Array]] = {}
    coords: dict[str, object] = {
        dim: np.arange(n) for dim, n in zip(SAMPLE_DIMS, draws.shape, strict=False)
    }

    def add(name: str, values: Array, **labels: Iterable[str]) -> None:
        variables[name] = ((*SAMPLE_DIMS, *labels), values)
        coords.update({dim: np.array(list(names), object) for dim, names in labels.items()})

    for name in dict.fromkeys([*layout.blocks, *scalars]):
        if name in scalars:
            add(name, scalars[name])
        else:
            own = quantities[..., layout.blocks[name].place]
            add(f"{name}_coef", own, **{f"{name}_term": model.designs[name].columns})

    if len(layout.lags):
        add(
            AR,
            coefficients(draws[..., layout.lags]),
            **{LAG: [str(k + 1) for k in range(len(layout.lags))]},
        )

    end = layout.size
    for group in layout.groups:
        first, end = end, end + group.width**2
        if isinstance(group.term, Smooths):
            continue
        prefix, names = group.term.prefix, group.term.design.columns
        shape, term = (*draws.shape[:2], len(names), -1), {f"{prefix}_term": names}
        factor = draws[..., first:end].reshape(shape)
        factor = group.data.to_user @ factor
        covariance = factor @ factor.swapaxes(2, 3)
        sd = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3))
        fixed = [c.is_constant for c in coordinates[group.sds]]
        add(f"{prefix}_sd", np.where(fixed, quantities[..., group.sds], sd), **term)
        if group.term.correlation:
            a, b = np.triu_indices(len(names), 1)
            pairs = [f"{names[i]}, {names[j]}" for i, j in zip(a, b, strict=True)]
            correlation = np.clip(covariance[..., a, b] / (sd[..., a] * sd[..., b]), -1, 1)
            add(f"{prefix}_corr", correlation, **{f"{prefix}_pair": pairs})
        effects = draws[..., group.effects].reshape(shape).swapaxes(2, 3) @ group.data.to_user.T
        levels = {f"{prefix}_level": group.term.design.level_names}
        add(f"{prefix}_effect", effects, **levels, **term)
    for smooths in (term for term in layout.definition.terms if isinstance(term, Smooths)):
        curves = [group for group in layout.groups if group.term is smooths]
        sds = quantities[..., curves[0].sds.start : curves[-1].sds.stop]
        add(
            smooths.variable, sds, **{f"{smooths.variable}_term": [c.label for c in smooths.curves]}
        )
        weights = draws[..., curves[0].effects.start : curves[-1].effects.stop]
        add(smooths.weights, weights, **{f"{smooths.weights}_term": smooths.weight_names})
    return xr.Dataset(variables, coords)
