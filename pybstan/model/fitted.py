"""A fit as analysis sees it: each draw's distribution of y, on the fitted rows or on new ones."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.errors import InputError
from pybstan.model.coordinates import Scale
from pybstan.model.design import Design, GroupDesign, build_design
from pybstan.model.expressions import Scope
from pybstan.model.laws import law_of, natural
from pybstan.model.model import Model
from pybstan.model.posterior import SAMPLE_DIMS, storable
from pybstan.model.record import Record, read_record
from pybstan.model.response import row_bounds
from pybstan.model.stated import group_prefix, is_correlated
from pybstan.model.stored_table import restore_model
from pybstan.model.table import as_frame, checked_table, rows_named

Part = slice | Array
BLOCK_CELLS = 2**19
"""Draws times rows that are worked on at once."""


@dataclass(frozen=True)
class Rows:
    """Checked rows with every sub-model's design. Without `grouped`, group effects are left out."""

    table: pd.DataFrame
    designs: dict[str, Design]
    lower: Array
    upper: Array
    grouped: bool = True

    def __len__(self) -> int:
        return len(self.table)


@dataclass(frozen=True)
class Fitted:
    """A model and its draws. Arrays have one line per draw, chain after chain.

    Attributes
    ----------
    draws
        Each posterior variable, as (draws, ...).
    """

    model: Model
    record: Record
    posterior: xr.Dataset
    draws: dict[str, Array]

    @property
    def size(self) -> int:
        """The number of draws in all."""
        return len(next(iter(self.draws.values())))

    def rows(self, new: Any = None, grouped: bool = True) -> Rows:
        """The fitted rows, or new ones under the fitted levels and bases. They need no y."""
        model = self.model
        if new is None:
            seen = model.observations
            return Rows(model.table, model.designs, seen.lower, seen.upper, grouped)
        new = as_frame(new, "new")
        types = model.new_types(new.columns, grouped)
        table = checked_table(new, types, False, "Fill them in or remove the rows.")
        scope = Scope(table, model.spec.learned)
        designs = {name: build_design(f, scope, grouped) for name, f in model.formulas.items()}
        return Rows(table, designs, *row_bounds(model.spec, table), grouped)

    def parts(self, count: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
        """Slices of `count` rows that are small enough to take at once."""
        step = max(1, cells // self.size)
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    def predictors(self, rows: Rows, part: Part = slice(None)) -> dict[str, Array]:
        """The linear predictor of each parameter with a formula, as (draws, rows) or (draws, 1)."""
        etas = {}
        for name, design in rows.designs.items():
            eta = self.draws[f"{name}_coef"]
            if not design.is_constant:
                # Each row's draws lie together in memory, which speeds up all later steps.
                eta = (design.matrix[part] @ eta.T).T
            if design.offset is not None:
                eta += design.offset[part]
            for group in design.groups if rows.grouped else ():
                eta += np.einsum("srq,rq->sr", self._effects(name, group, part), group.matrix[part])
            etas[name] = eta
        return etas

    def law(
        self, rows: Rows, part: Part = slice(None), etas: Mapping[str, Array] | None = None
    ) -> Distribution:
        """Each draw's distribution of y. Its parameters broadcast to (draws, rows).

        Given `etas` replace the predictors, and may have further leading axes.
        """
        etas = self.predictors(rows, part) if etas is None else etas
        values = self.scalars()
        for parameter in self.model.family.parameters:
            if (name := parameter.name) in etas:
                self._check_range(name, parameter.support, etas[name], rows, part)
                values[name] = natural(self.model, name, etas[name])
        return law_of(self.model, values, rows.lower[part], rows.upper[part])

    def scalars(self) -> dict[str, Array]:
        """The quantities without a formula, as (draws, 1)."""
        values = {name: x[:, None] for name, x in self.draws.items() if x.ndim == 1}
        for parameter in self.model.family.parameters:
            if (name := parameter.name) in values:
                values[name] = np.clip(values[name], *np.nextafter(parameter.support, 0.5))
        return values

    def thinned(self, most: int) -> "Fitted":
        """The fit with at most this many evenly spaced `draws`. Its `posterior` stays whole."""
        kept = np.linspace(0, self.size - 1, min(most, self.size)).round().astype(int)
        return replace(self, draws={name: x[kept] for name, x in self.draws.items()})

    def group_factor(self, name: str, group: GroupDesign) -> Array:
        """A square root of the covariance of a term's effects, as (draws, effects, effects)."""
        prefix = storable(group_prefix(name, group))
        sd = self.draws[f"{prefix}_sd"]
        if not is_correlated(group):
            return np.asarray(sd[:, :, None] * np.eye(sd.shape[1]))
        correlation = np.tile(np.eye(sd.shape[1]), (len(sd), 1, 1))
        a, b = np.triu_indices(sd.shape[1], 1)
        correlation[:, a, b] = correlation[:, b, a] = self.draws[f"{prefix}_corr"]
        strength, axes = np.linalg.eigh(correlation)
        root = (axes * np.sqrt(np.maximum(strength, 0))[:, None]) @ axes.swapaxes(1, 2)
        return np.asarray(sd[:, :, None] * root)

    def generator(self, *keys: object) -> np.random.Generator:
        """Random numbers that depend only on the fit's seed and the keys."""
        digest = hashlib.sha256(repr(keys).encode()).digest()
        return np.random.default_rng([self.record.run.seed, *digest])

    def _effects(self, name: str, group: GroupDesign, part: Part) -> Array:
        """The rows' effects, as (draws, rows, effects). A new level's name seeds its own."""
        assert group.levels is not None
        prefix = storable(group_prefix(name, group))
        present, of_row = np.unique(group.levels.codes[part], return_inverse=True)
        labels = group.levels.categories[present]
        known = self.posterior.indexes[f"{prefix}_level"].get_indexer(labels)
        effects = self.draws[f"{prefix}_effect"][:, known]
        if (known < 0).any():
            factor = self.group_factor(name, group)
            for i in np.flatnonzero(known < 0):
                noise = self.generator(prefix, str(labels[i])).standard_normal(factor.shape[:2])
                effects[:, i] = np.einsum("sab,sb->sa", factor, noise)
        return effects[:, of_row]

    def _check_range(
        self, name: str, support: tuple[float, float], eta: Array, rows: Rows, part: Part
    ) -> None:
        link = self.model.links[name].name
        low, high = Scale(link).values_within(*support)
        if np.isinf(low) and np.isinf(high):
            return
        invalid = ((eta < low) | (eta > high)).reshape(-1, eta.shape[-1]).any(axis=0)
        if invalid.any():
            bad = np.zeros(len(rows), bool)
            bad[part] = invalid
            default = next(p.links[0] for p in self.model.family.parameters if p.name == name)
            raise InputError(
                f'With the {link} link, some draws put "{name}" outside {support} in at least '
                f"{rows_named(rows.table.index, bad)}. Stay nearer the fitted rows, or fit with "
                f'links={{"{name}": "{default}"}}.'
            )


def with_draws(model: Model, record: Record, posterior: xr.Dataset) -> Fitted:
    draws = {}
    for name, variable in posterior.data_vars.items():
        values = variable.variable.transpose(*SAMPLE_DIMS, ...).values
        draws[str(name)] = values.reshape(-1, *values.shape[2:])
    return Fitted(model, record, posterior, draws)


def group_of(idata: Any, name: str) -> xr.Dataset:
    """One group of an InferenceData or a DataTree, as a Dataset."""
    try:
        group = idata[name]
    except KeyError:
        raise InputError(
            f'The fit lacks its "{name}" group. Pass it as pb.fit returned it.'
        ) from None
    return group.to_dataset() if isinstance(group, xr.DataTree) else group


def open_fit(idata: Any) -> Fitted:
    """The model and the draws that a result of `fit` or `load` holds."""
    record = read_record(getattr(idata, "attrs", None))
    model = restore_model(
        record, group_of(idata, "observed_data"), group_of(idata, "constant_data")
    )
    posterior = group_of(idata, "posterior")
    missing = [dim for dim in SAMPLE_DIMS if dim not in posterior.dims]
    return with_draws(model, record, posterior.expand_dims(missing))
