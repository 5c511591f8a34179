"""A sample of a model's rows that has all its levels and the whole range of its predictors."""

import numpy as np
import pandas as pd

from pybstan.arrays import Array, distinct
from pybstan.formula.expressions import Scope
from pybstan.limits import MAX_COLUMNS
from pybstan.model.model import Model

SAMPLE_ROWS = 20_000
LEAST_IN_CELL = 20


def sampled_rows(model: Model, keys: Array, share: float) -> Array:
    """The rows whose uniform random key is under `share`, and those that a design cannot lack.

    These are each cell's rows with the least keys, and those with the extremes of each number. None
    is chosen by its y. The sample of several samples is the sample of all their rows.
    """
    kept, counted = keys < share, np.flatnonzero(model.row_weight > 0)
    if not len(counted):
        return np.flatnonzero(kept)
    scope, formulas = Scope(model.table, model.spec.learned), model.formulas.values()
    values = {v: scope.evaluate(v.node) for formula in formulas for v in formula.variables()}
    columns = [model.table[name].values for name in model.predictors()]
    for x in (x[counted] for x in [*values.values(), *columns]):
        if not isinstance(x, pd.Categorical):
            kept[counted[np.argmin(x, axis=0)]] = kept[counted[np.argmax(x, axis=0)]] = True
    terms = [[values[v] for v in term] for formula in formulas for term in formula.terms]
    order = counted[np.argsort(keys[counted])]
    for term in [*terms, *([x] for x in columns)]:
        if factors := [codes[order] for x in term if (codes := _codes(x)) is not None]:
            cell = distinct(factors, len(order))[1]
            rank = pd.Series(cell).groupby(cell).cumcount().to_numpy()
            # With more cells than this, the design is refused whichever are kept.
            kept[order[(rank < LEAST_IN_CELL) & (cell <= MAX_COLUMNS)]] = True
    return np.flatnonzero(kept)


def _codes(values: Array | pd.Categorical) -> Array | None:
    """Those of a factor, or a column of 0 and 1 itself."""
    if isinstance(values, pd.Categorical):
        return values.codes
    is_dummy = values.ndim == 1 and values.dtype.kind in "fb" and np.isin(values, (0, 1)).all()
    return values if is_dummy else None
