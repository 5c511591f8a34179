"""Draws of a model's named quantities, as the posterior group holds them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from pybstan.arrays import Array

SAMPLE_DIMS = ("chain", "draw")


@dataclass(frozen=True)
class Posterior:
    """`draws` holds each variable of `posterior` as (draws, ...), chain after chain."""

    posterior: xr.Dataset
    draws: dict[str, Array]
    seed: int

    @property
    def size(self) -> int:
        """The number of draws in all."""
        return len(next(iter(self.draws.values())))

    def thinned(self, most: int) -> Self:
        """With at most this many evenly spaced `draws`. Its `posterior` stays whole."""
        kept = np.linspace(0, self.size - 1, min(most, self.size)).round().astype(int)
        return replace(self, draws={name: x[kept] for name, x in self.draws.items()})

    def generator(self, *keys: object) -> np.random.Generator:
        """Random numbers that depend only on the fit's seed and the keys."""
        return np.random.default_rng([self.seed, *hashlib.sha256(repr(keys).encode()).digest()])


def flat_draws(posterior: xr.Dataset) -> dict[str, Array]:
    variables = posterior.data_vars.items()
    values = {str(name): x.variable.transpose(*SAMPLE_DIMS, ...).values for name, x in variables}
    return {name: x.reshape(-1, *x.shape[2:]) for name, x in values.items()}


def storable(name: str, taken: Iterable[str] = ()) -> str:
    """A name that netCDF and ArviZ accept, and that is not yet taken."""
    name = "".join(c if c.isprintable() and c != "/" else "_" for c in name).strip(" .") or "_"
    while name in (*SAMPLE_DIMS, "row", "sample", *taken):
        name += "_"
    return name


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
