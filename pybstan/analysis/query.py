"""A fit, the rows that it is asked about, how they are pooled, and the reading of its groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pybstan.analysis.blocks import block_rows, each_block
from pybstan.analysis.cells import Cells, group_spreads
from pybstan.analysis.inversion import Level, invert
from pybstan.analysis.mixture import Mixture
from pybstan.analysis.pools import By, Pools, by_columns, pools_of
from pybstan.analysis.population import Forecast, Population
from pybstan.analysis.readings import OWN, Groups, Reading, enclosing, reading_of
from pybstan.arrays import Array, distinct
from pybstan.distributions import Distribution
from pybstan.distributions.conditioned import Conditioned
from pybstan.errors import InputError, advice
from pybstan.model.model import GIVE_ROWS, Model, Rows
from pybstan.model.new_rows import marks
from pybstan.model.past import Past, forecast_past, is_timed
from pybstan.results.fitted import Fitted
from pybstan.table.columns import as_frame

POPULATION_CELLS = 2**19
"""Draws times rows that share one emulator."""
KEPT_CELLS = 10**7


@dataclass(frozen=True)
class Query:
    """Work goes by parts: row positions that have a result each, or that make one pool."""

    fit: Fitted
    rows: Rows
    reading: Reading = field(default_factory=Reading)
    pools: Pools | None = None
    # Which rows are in a new group, and which far outside the fitted range, if any are.
    marks: dict[str, Array] = field(default_factory=dict)
    # What else the results depend on, such as each row's limits.
    further: Sequence[Any] = ()
    # What the rows' normal scores are conditioned on, under ar().
    past: Past | None = None

    def given(self, past: Past | None) -> Query:
        """For a model with ar(). Without a past, a row has its marginal, long-run distribution."""
        known = np.zeros(1, bool) if past is None else past.known
        words = "given the past" + " where there is one" * (not known.all())
        reading = replace(self.reading, past=words if known.any() else "long run")
        return replace(self, past=past, reading=reading)

    def depending_on(self, *columns: Any) -> Query:
        return replace(self, further=[*self.further, *(x for x in columns if x is not None)])

    def taking(self, rows: Array) -> Query:
        """About some of the rows, unpooled."""
        marks = {name: marked[rows] for name, marked in self.marks.items()}
        past = self.past and self.past.take(rows)
        return Query(self.fit, self.rows.take(rows), self.reading, marks=marks, past=past)

    def with_new_groups_averaged(self) -> Query:
        """Rows in a group that the fit has not seen are then in the population of groups."""
        if "new_group" not in self.marks:
            return self
        fitted = {g.term: g.level_names for d in self.fit.model.designs.values() for g in d.groups}
        rows = self.rows.with_levels(
            lambda g: None if g.levels is None else g.levels.set_categories(fitted[g.term])
        )
        words = "own group" if self.reading.words == OWN else self.reading.words
        reading = replace(self.reading, average=True, words=f"{words}; population if new")
        return replace(self, rows=rows, reading=reading)

    @property
    def keys(self) -> list[Any]:
        """The columns on which a row's results depend."""
        model = self.fit.model
        columns = [self.rows.table[name] for name in model.needed(model.group_columns)]
        past = [self.past.latest, self.past.horizon] if self.past else []
        return [*columns, *self._codes, *past, *self.further]

    @property
    def _codes(self) -> list[Array]:
        return [group.codes for design in self.rows.designs.values() for group in design.groups]

    @cached_property
    def kinds(self) -> tuple[Array, Array]:
        """The first of each set of rows with equal results, and the set of each row."""
        pool = [] if self.pools is None else [self.pools.codes]
        return distinct([*pool, *self.keys], len(self.rows))

    @cached_property
    def shares(self) -> Array:
        """Of its pool. The first of a set of equal rows has that of them all."""
        assert self.pools is not None
        (first, kind), shares = self.kinds, np.zeros(len(self.rows))
        shares[first] = np.bincount(kind, self.pools.shares)
        return shares

    @cached_property
    def averaged(self) -> Array:
        unnamed = [codes < 0 for codes in self._codes if self.reading.average]
        return np.asarray(np.any([np.zeros(len(self.rows), bool), *unnamed], axis=0))

    @cached_property
    def _has_past(self) -> Array:
        return self.past.known if self.past else np.zeros(len(self.rows), bool)

    @cached_property
    def _moments(self) -> Array | None:
        """Those of every row, unless they are many and can be had again exactly."""
        assert self.past is not None
        many = self.past.history.exact.all() and self.fit.size * len(self.rows) > KEPT_CELLS
        return None if many else self.past.moments(self.fit, np.arange(len(self.rows)))

    def _score(self, block: Array) -> dict[str, Array]:
        """The centre and spread of the rows' normal scores, if any row has a past."""
        if not (self.past and self._has_past[block].any()):
            return {}
        kept = self._moments
        centre, spread = self.past.moments(self.fit, block) if kept is None else kept[:, :, block]
        return {"centre": centre, "spread": spread}

    @cached_property
    def parts(self) -> list[Array]:
        first = self.kinds[0]
        if self.pools is None:
            return self.blocks(first)
        first = first[self.shares[first] > 0]
        first = first[np.argsort(self.pools.codes[first], kind="stable")]
        return np.split(first, np.flatnonzero(np.diff(self.pools.codes[first])) + 1)

    def blocks(self, positions: Array, large: bool = False) -> list[Array]:
        """Of bounded size. Rows that need an integral, over groups or a score, are kept apart."""
        blocks, long = [], max(1, POPULATION_CELLS // self.fit.size)
        kinds = self.averaged[positions] + 2 * self._has_past[positions]
        for kind in range(4):
            own = positions[kinds == kind]
            step = long if kind or large else block_rows(self.fit.size)
            blocks += np.array_split(own, -(-len(own) // step)) if len(own) else []
        return blocks

    def width(self, part: Array) -> int:
        """The number of results."""
        return len(part) if self.pools is None else 1

    def narrowed(self, part: Array, results: Array) -> Array:
        """The part that gives some of a part's results."""
        return part[results] if self.pools is None else part

    def cells(self, block: Array) -> Cells:
        return Cells.of(self.fit, self.rows, block, self.reading.average, self._score(block))

    def of_rows(self, block: Array, origin: Query | None = None) -> Distribution | Population:
        """Each draw's distribution at each row. Results broadcast to (draws, rows)."""
        if self.averaged[block].any():
            return Population(self.cells(block), origin.cells(block) if origin else None)
        if self._has_past[block].any():
            return Forecast(self.cells(block))
        return self.fit.distribution(self.rows, block)

    def at_predictors(self, block: Array, etas: dict[str, Array]) -> Distribution:
        marginal, score = self.fit.distribution(self.rows, block, etas), self._score(block)
        return Conditioned(marginal, **score) if score else marginal

    def pooled(self, work: Callable[[Array], Array], part: Array, large: bool = False) -> Array:
        """`work` on a part's rows, or its weighted sum over a pool, as (draws, 1)."""
        if self.pools is None:
            return work(part)

        def weighted(block: Array) -> Array:
            with np.errstate(invalid="ignore"):
                return np.asarray((work(block) * self.shares[block]).sum(axis=1, keepdims=True))

        with np.errstate(invalid="ignore"):
            return np.asarray(sum(each_block(weighted, self.blocks(part, large))))

    def distribution(self, part: Array) -> Distribution | Population | Mixture:
        """Each draw's distribution of y, in each row of a part or in its pool."""
        if self.pools is None or len(part) == 1:
            return self.of_rows(part)
        cells = lru_cache(4)(lambda key: self.cells(np.frombuffer(key, part.dtype)))
        return Mixture(
            self.blocks(part, large=True),
            self.shares,
            lambda work, large: self.pooled(work, part, large),
            self.of_rows,
            lambda block: cells(block.tobytes()),
        )

    def drawn_predictors(
        self, block: Array, noise: Callable[[tuple[int, ...]], Array]
    ) -> dict[str, Array]:
        """Predictors to simulate from. An average takes new groups, from standard normal noise."""
        etas, shape = self.fit.predictors(self.rows, block), (self.fit.size, len(block))
        spreads = group_spreads(self.fit, self.rows, block) if self.reading.average else {}
        return etas | {name: etas[name] + sd * noise(shape) for name, sd in spreads.items()}

    @property
    def mean_may_not_exist(self) -> bool:
        """Whether E[y] is summarised by its posterior median."""
        model = self.fit.model
        return model.family.unbounded_mean and None in model.spec.bounds


def query_of(
    fit: Fitted,
    new: Any,
    groups: Groups = None,
    by: By = None,
    weights: Any = None,
    lenient: bool = False,
    past: bool = False,
    timed: bool = False,
) -> Query:
    """Pooled rows keep the effects of the groups that `new` names, or without it that `by` does.

    With `lenient`, unpooled rows too may lack a group column, and are then in the population.
    With `past`, rows after the last time of their series are forecasts from it. With `timed`,
    they only keep their times.
    """
    if not isinstance(past, bool | np.bool_):
        raise InputError(f"past must be True or False, not {past!r}.")
    model, new = fit.model, None if new is None else as_frame(new, "new")
    if new is None:
        model.check_whole("Without new rows, this call", GIVE_ROWS)
    columns = by_columns(True if by is None and weights is not None else by, fit, new)
    if columns is None and weights is not None:
        raise InputError(advice("{weights} is for pooled results. Remove it, or give {by}."))
    named = None
    if columns is not None or lenient:
        named = named_columns(model, new, [str(column.name) for column in columns or []])
    reading = reading_of(model, groups, named)
    rows = fit.rows(new, reading.left_out, past or timed)
    pools = None if columns is None else pools_of(columns, weights, model, new)
    query = Query(fit, rows, reading, pools, marks(model, rows))
    if model.dependence is None:
        return query
    return query.given(forecast_past(fit, rows) if past and is_timed(fit, rows) else None)


def named_columns(model: Model, new: pd.DataFrame | None, chosen: list[str]) -> list[str]:
    """The columns whose groups the user asks about."""
    if new is None:
        return [*chosen, *enclosing(model, chosen)]
    return [*chosen, *map(str, new.columns)]


def predictive_quantile(models: Sequence[tuple[float, Query]], level: Level, part: Array) -> Array:
    """The quantile of a new y: the inverse of the CDF averaged over draws and weighted models."""
    dists = [query.distribution(part) for _, query in models]
    width = models[0][1].width(part)
    each = [np.atleast_2d(level.quantile(dist)) for dist in dists]
    ends = np.concatenate([np.broadcast_to(own, (len(own), width)) for own in each])

    def beyond(y: Array, at: Array) -> Array:
        tails = [
            w * level.beyond(query.distribution(query.narrowed(part, at)), y).mean(axis=0)
            for w, query in models
        ]
        return np.asarray(np.sum(tails, axis=0))

    exact = all(getattr(dist, "is_exact", True) for dist in dists)
    return invert(beyond, level, ends.min(axis=0), ends.max(axis=0), exact)
