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
from pybstan.errors import advice, unknown
from pybstan.model.model import Rows
from pybstan.model.new_rows import marks
from pybstan.results.fitted import Fitted, InferenceData, open_fit

Groups = Literal["average", "typical"] | None


@dataclass(frozen=True)
class Query:
    """With `average`, each row's distribution is mixed over that of the group effects."""

    fit: Fitted
    rows: Rows
    average: bool = False

    def distribution(self, part: Array) -> Distribution | Population:
        """Each draw's distribution at some row positions. Results broadcast to (draws, rows)."""
        if self.average:
            return Population.of(self.fit, self.rows, part)
        return self.fit.distribution(self.rows, part)

    def drawn_predictors(
        self, part: Array, noise: Callable[[tuple[int, ...]], Array]
    ) -> dict[str, Array]:
        """Predictors to simulate from. An average takes new groups, from standard normal noise."""
        etas = self.fit.predictors(self.rows, part)
        spreads = group_spreads(self.fit, self.rows, part) if self.average else {}
        return etas | {name: etas[name] + sd * noise(sd.shape) for name, sd in spreads.items()}

    @property
    def keys(self) -> list[Any]:
        """The columns on which a row's distribution depends."""
        model = self.fit.model
        names = [*model.predictors(self.rows.grouped), *model.spec.bound_columns]
        return [self.rows.table[name] for name in names]

    @property
    def marks(self) -> dict[str, Array]:
        """Which rows are in a new group, and which far outside the fitted range, if any are."""
        return marks(self.fit.model, self.rows)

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
        """`work` on every row. It may depend on a row's distribution and on its `limits`."""
        keys, index = [*self.keys, *limits], self.rows.table.index
        table = row_table(work, columns, index, keys, self.step, columns[0], progress)
        return table.assign(**self.marks)


def ask(idata: InferenceData, new: Any, groups: Groups) -> Query:
    return query_of(open_fit(idata), new, groups)


def query_of(fit: Fitted, new: Any, groups: Groups) -> Query:
    if groups is not None and not (isinstance(groups, str) and groups in ("average", "typical")):
        raise unknown(advice("value of {groups}:"), groups, ("average", "typical", None))
    rows = fit.rows(new, grouped=groups is None)
    has_groups = any(design.groups for design in rows.designs.values())
    return Query(fit, rows, groups == "average" and has_groups)


def predictive_quantile(models: Sequence[tuple[float, Query]], level: Level, part: Array) -> Array:
    """The quantile of a new y: the inverse of the CDF averaged over draws and weighted models."""
    ends = []
    for _, query in models:
        dist = query.distribution(part)
        around = dist.bracket(level) if isinstance(dist, Population) else (level.quantile(dist),)
        ends += [np.broadcast_to(end, (query.fit.size, len(part))) for end in around]

    def beyond(y: Array, at: Array) -> Array:
        tails = [
            w * level.beyond(query.distribution(part[at]), y).mean(axis=0) for w, query in models
        ]
        return np.asarray(np.sum(tails, axis=0))

    pooled = np.concatenate(ends)
    return invert(beyond, level, pooled.min(axis=0), pooled.max(axis=0))
