"""A fit, the rows that it is asked about, and what stands in for their group effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from pybstan.analysis.blocks import block_rows, row_table
from pybstan.analysis.inversion import Level, invert
from pybstan.analysis.population import Population, group_spreads
from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.errors import unknown
from pybstan.model.fitted import Fitted, Rows, open_fit
from pybstan.model.result import InferenceData

Groups = Literal["average", "typical"] | None


@dataclass(frozen=True)
class Query:
    """With `average`, each row's law is mixed over the distribution of the group effects."""

    fit: Fitted
    rows: Rows
    average: bool = False

    def law(self, part: Array) -> Distribution | Population:
        """Each draw's law at some row positions. Results broadcast to (draws, rows)."""
        if self.average:
            return Population.of(self.fit, self.rows, part)
        return self.fit.law(self.rows, part)

    def drawn_predictors(
        self, part: Array, noise: Callable[[tuple[int, ...]], Array]
    ) -> dict[str, Array]:
        """Predictors to simulate from. An average takes new groups, from standard normal noise."""
        etas = self.fit.predictors(self.rows, part)
        spreads = group_spreads(self.fit, self.rows, part) if self.average else {}
        return etas | {name: etas[name] + sd * noise(sd.shape) for name, sd in spreads.items()}

    @property
    def keys(self) -> list[Any]:
        """The columns on which a row's law depends."""
        model = self.fit.model
        names = [*model.predictors(self.rows.grouped), *model.spec.bound_columns]
        return [self.rows.table[name] for name in names]

    @property
    def step(self) -> int:
        """The number of rows in a block."""
        return block_rows(self.fit.size * (16 if self.average else 1))

    @property
    def mean_may_not_exist(self) -> bool:
        """Whether E[y] is summarised by its posterior median."""
        model = self.fit.model
        return model.family.unbounded_mean and None in model.spec.bounds

    def table(
        self,
        work: Callable[[Array], Sequence[Array]],
        columns: Sequence[str],
        progress: bool,
        limits: Sequence[Array] = (),
    ) -> pd.DataFrame:
        """`work` on every row. It may depend on a row's law and on its `limits`."""
        keys, index = [*self.keys, *limits], self.rows.table.index
        return row_table(work, columns, index, keys, self.step, columns[0], progress)


def ask(idata: InferenceData, new: Any, groups: Groups) -> Query:
    return query_of(open_fit(idata), new, groups)


def query_of(fit: Fitted, new: Any, groups: Groups) -> Query:
    if groups is not None and not (isinstance(groups, str) and groups in ("average", "typical")):
        raise unknown("value of groups=:", groups, ("average", "typical", None))
    rows = fit.rows(new, grouped=groups is None)
    has_groups = any(design.groups for design in rows.designs.values())
    return Query(fit, rows, groups == "average" and has_groups)


def predictive_quantile(models: Sequence[tuple[float, Query]], level: Level, part: Array) -> Array:
    """The quantile of a new y: the inverse of the CDF averaged over draws and weighted models."""
    ends = []
    for _, query in models:
        law = query.law(part)
        around = law.bracket(level) if isinstance(law, Population) else (level.quantile(law),)
        ends += [np.broadcast_to(end, (query.fit.size, len(part))) for end in around]

    def beyond(y: Array, at: Array) -> Array:
        tails = [w * level.beyond(query.law(part[at]), y).mean(axis=0) for w, query in models]
        return np.asarray(np.sum(tails, axis=0))

    pooled = np.concatenate(ends)
    return invert(beyond, level, pooled.min(axis=0), pooled.max(axis=0))
