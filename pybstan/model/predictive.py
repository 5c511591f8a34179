"""Each draw's distribution of y, on the fitted rows or on new ones."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.errors import InputError, advice
from pybstan.families.base import Observations
from pybstan.families.links import Scale
from pybstan.formula.design import build_design
from pybstan.formula.expressions import Scope
from pybstan.model.model import Model, Part, Rows
from pybstan.model.new_rows import check_labels, lacking_columns
from pybstan.model.posterior import Posterior, flat_draws
from pybstan.model.terms import Autocorrelation, GroupEffects, Term, terms_of
from pybstan.table.columns import as_frame, checked_table, rows_named
from pybstan.table.response import row_bounds

BLOCK_CELLS = 2**19
"""Draws times rows that are worked on at once."""
_TINY, _HUGE = 1e-300, 1e300


@dataclass(frozen=True)
class Predictive(Posterior):
    """A model with draws."""

    model: Model

    @classmethod
    def of(cls, model: Model, posterior: xr.Dataset, seed: int = 0, **more: Any) -> Self:
        return cls(posterior, flat_draws(posterior), seed, model, **more)

    @cached_property
    def terms(self) -> list[Term]:
        return terms_of(self.model)

    @property
    def group_terms(self) -> list[GroupEffects]:
        return [term for term in self.terms if isinstance(term, GroupEffects)]

    def rows(self, new: Any = None, left_out: Collection[str] = (), timed: bool = False) -> Rows:
        """The fitted rows, or new ones under the fitted levels and bases. They need no y.

        The groupings in `left_out` add no effect, and need no column. With `timed`, the rows keep
        the columns of ar(), if they have them all.
        """
        model = self.model
        if new is None:
            seen = model.observations
            rows = Rows(model.table, model.designs, seen.lower, seen.upper)
            return rows.with_levels(lambda g: None if g.term.name in left_out else g.levels)
        new = as_frame(new, "new")
        types = model.new_types(new.columns, left_out)
        if timed and set(model.series_columns) <= set(map(str, new.columns)):
            types |= {name: model.spec.types[name] for name in model.series_columns}
        with lacking_columns(new):
            table = checked_table(new, types, False, "Fill them in or remove the rows.")
        check_labels(model, new, table, fitting=False)
        scope = Scope(table, model.spec.learned)
        designs = {name: build_design(f, scope, left_out) for name, f in model.formulas.items()}
        return Rows(table, designs, *row_bounds(model.spec, table))

    def parts(self, count: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
        """Slices of `count` rows that are small enough to take at once."""
        step = max(1, cells // self.size)
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    def predictors(self, rows: Rows, part: Part = slice(None)) -> dict[str, Array]:
        """The linear predictor of each parameter with a formula, as (draws, rows) or (draws, 1)."""
        etas: dict[str, Array] = {}
        for term in (term for term in self.terms if not isinstance(term, Autocorrelation)):
            if term.name in etas:
                etas[term.name] += term.predictor(self, rows, part)
            elif term.name in rows.designs:
                etas[term.name] = term.predictor(self, rows, part)
        return etas

    def distribution(
        self,
        rows: Rows,
        part: Part = slice(None),
        etas: Mapping[str, Array] | None = None,
        checked: bool = True,
    ) -> Distribution:
        """Each draw's distribution of y. Its parameters broadcast to (draws, rows).

        Given `etas` replace the predictors, and may have further leading axes. A predictor beyond
        its link's range is an error or, unless `checked`, is taken to the limit.
        """
        etas = self.predictors(rows, part) if etas is None else etas
        values = self.scalars()
        for name, eta in etas.items():
            if checked:
                self.check_range(name, eta, rows, part)
            values[name] = natural(self.model, name, eta)
        return distribution_of(self.model, values, rows.lower[part], rows.upper[part])

    def scalars(self) -> dict[str, Array]:
        """The quantities without a formula, as (draws, 1)."""
        values = {name: x[:, None] for name, x in self.draws.items() if x.ndim == 1}
        for parameter in self.model.family.parameters:
            if (name := parameter.name) in values:
                values[name] = np.clip(values[name], *np.nextafter(parameter.support, 0.5))
        return values

    def check_range(self, name: str, eta: Array, rows: Rows, part: Part) -> None:
        """Refuse a predictor that its link takes outside the parameter's range."""
        link, parameter = self.model.links[name].name, self.model.family.parameter(name)
        low, high = Scale(link).values_within(*parameter.support)
        if np.isinf(low) and np.isinf(high):
            return
        invalid = ((eta < low) | (eta > high)).reshape(-1, eta.shape[-1]).any(axis=0)
        if invalid.any():
            bad = np.zeros(len(rows), bool)
            bad[part] = invalid
            raise InputError(
                f'With the {link} link, some draws put "{name}" outside {parameter.support} in at '
                f"least {rows_named(rows.table.index, bad)}. Stay nearer the fitted rows, or fit "
                + advice("with {links}.", links={name: parameter.links[0]})
            )


def natural(model: Model, name: str, eta: Array) -> Array:
    """A parameter from its predictor. An inverse link that rounds to a limit stays just inside."""
    with np.errstate(over="ignore"):
        value = model.links[name].inverse(eta)
    low, high = model.family.parameter(name).support
    if low == -np.inf:
        return value
    return np.clip(value, _TINY, np.nextafter(high, 0) if high < np.inf else _HUGE)


def distribution_of(
    model: Model, values: Mapping[str, Array], lower: Array, upper: Array
) -> Distribution:
    """The distribution with these parameter values. Bounds that are numbers stay scalar."""
    bounds = {
        side: per_row if isinstance(stated, str) or not len(per_row) else per_row.flat[0]
        for side, per_row, stated in zip(
            ("lower", "upper"), (lower, upper), model.spec.bounds, strict=True
        )
    }
    return model.family.distribution(**(bounds | dict(values)))


def memberships(rows: Observations, mixture: Any) -> tuple[Array, Array]:
    """Each row's log-likelihood, and its probability of each component (on the last axis)."""
    with np.errstate(divide="ignore"):
        parts = [
            np.log(weight) + rows.log_likelihood(dist) for weight, dist in mixture.components()
        ]
    joint = np.stack(np.broadcast_arrays(*parts), axis=-1)
    total = np.logaddexp.reduce(joint, axis=-1)
    return total, np.exp(joint - total[..., None])
