"""From sampled coordinates to the named posterior, and from that to labelled draws."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.model.layout import Layout
from pybstan.model.stated import group_prefix, is_correlated

SAMPLE_DIMS = ("chain", "draw")


def storable(name: str, taken: Iterable[str] = ()) -> str:
    """A name that netCDF and ArviZ accept, and that is not yet taken."""
    name = "".join(c if c.isprintable() and c != "/" else "_" for c in name).strip(" .") or "_"
    while name in (*SAMPLE_DIMS, "row", "sample", *taken):
        name += "_"
    return name


def posterior_dataset(layout: Layout, draws: Array) -> xr.Dataset:
    """The user's quantities, from Stan's output of shape (chains, draws, values and factors)."""
    model, coordinates = layout.model, layout.coordinates
    size = len(coordinates)
    mixed = draws[..., :size] @ layout.to_user.T
    quantities = np.stack([c.scale.quantity(mixed[..., j]) for j, c in enumerate(coordinates)], -1)
    for j, c in enumerate(coordinates):
        if c.is_constant and c.prior.about is None:
            quantities[..., j] = c.prior.law.arguments[0]
    for block in layout.blocks.values():
        if side := block.parameter.edge:
            # A gap too small for y's digits must still leave the extreme row inside the support.
            for j in range(block.place.start, block.place.stop):
                if coordinates[j].scale.link == "log":
                    edge = coordinates[j].scale.offset
                    quantities[..., j][quantities[..., j] == edge] = np.nextafter(
                        edge, side * np.inf
                    )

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

    end = layout.size
    for group in layout.groups:
        prefix, names = storable(group_prefix(group.parameter, group.design)), group.design.columns
        shape, term = (*draws.shape[:2], len(names), -1), {f"{prefix}_term": names}
        factor = draws[..., end : end + len(names) ** 2].reshape(shape)
        factor = group.to_user @ factor
        end += len(names) ** 2
        covariance = factor @ factor.swapaxes(2, 3)
        sd = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3))
        fixed = [c.is_constant for c in coordinates[group.sds]]
        add(f"{prefix}_sd", np.where(fixed, quantities[..., group.sds], sd), **term)
        if is_correlated(group.design):
            a, b = np.triu_indices(len(names), 1)
            pairs = [f"{names[i]}, {names[j]}" for i, j in zip(a, b, strict=True)]
            correlation = np.clip(covariance[..., a, b] / (sd[..., a] * sd[..., b]), -1, 1)
            add(f"{prefix}_corr", correlation, **{f"{prefix}_pair": pairs})
        effects = draws[..., group.effects].reshape(shape).swapaxes(2, 3) @ group.to_user.T
        add(f"{prefix}_effect", effects, **{f"{prefix}_level": group.design.level_names}, **term)
    return xr.Dataset(variables, coords)


def labelled_draws(posterior: xr.Dataset) -> tuple[list[str], Array]:
    """Every quantity's label, such as ``mu_coef[x]``, and the draws as (label, chain, draw)."""
    labels, parts = [], []
    for name, variable in posterior.data_vars.items():
        dims = [dim for dim in variable.dims if dim not in SAMPLE_DIMS]
        values = variable.variable.transpose(*dims, *SAMPLE_DIMS).values
        names = [posterior[dim].values for dim in dims]
        for cell in np.ndindex(values.shape[:-2]):
            inner = ", ".join(str(own[i]) for own, i in zip(names, cell, strict=True))
            labels.append(f"{name}[{inner}]" if dims else str(name))
        parts.append(values.reshape(-1, *values.shape[-2:]))
    return labels, np.concatenate(parts)
