"""A query's results as a table, or draw by draw."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from pybstan.analysis.blocks import in_parts
from pybstan.analysis.query import Query
from pybstan.analysis.readings import Reading
from pybstan.arrays import Array
from pybstan.model.posterior import SAMPLE_DIMS, storable
from pybstan.results.fitted import Fitted
from pybstan.results.stored_table import row_labels

Work = Callable[[Array], Sequence[Array]]
"""Some quantities for a part. The last axis of each runs over the part's results."""


def gathered(query: Query, work: Work, shape: tuple[int, ...], label: str, progress: bool) -> Array:
    """The quantities of every row or pool, as (*shape, results)."""
    first, kind = query.kinds
    codes = kind if query.pools is None else query.pools.codes
    values = np.empty((*shape, len(first if query.pools is None else query.pools.index)))
    for part, found in in_parts(work, query.parts, label, progress):
        places = codes[part[: query.width(part)]]
        for own, quantity in zip(values, found, strict=True):
            own[..., places] = quantity
    return values[..., kind] if query.pools is None and len(first) < len(kind) else values


def index_of(query: Query) -> pd.Index:
    return query.rows.table.index if query.pools is None else query.pools.index


def marks_of(query: Query) -> dict[str, Array]:
    """A pool is marked if any of its rows is."""
    if query.pools is None:
        return query.marks
    return {name: np.bincount(query.pools.codes, x) > 0 for name, x in query.marks.items()}


def stating(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The reading goes in `attrs`, and in the corner of the printed table."""
    if reading.attrs:
        table.attrs |= reading.attrs
        table.columns.name = "; ".join(reading.attrs.values())
    return table


def as_table(query: Query, work: Work, columns: Sequence[str], progress: bool) -> pd.DataFrame:
    values = gathered(query, work, (len(columns),), columns[0], progress)
    table = pd.DataFrame(values.T, index_of(query), list(columns))
    return stating(table.assign(**marks_of(query)), query.reading)


def labelled(
    fit: Fitted, values: Array, name: str, reading: Reading, *axes: pd.Index
) -> xr.DataArray:
    """Values of shape (draws, *axes), by chain and draw."""
    coords = {dim: fit.posterior[dim].values for dim in SAMPLE_DIMS}
    coords |= {str(axis.name): axis for axis in axes}
    shape = [len(own) for own in coords.values()]
    return xr.DataArray(values.reshape(shape), coords, list(coords), name, reading.attrs)


def result_axis(query: Query, taken: Sequence[str] = ()) -> pd.Index:
    """Named "row", after the one column of `by`, or "pool"."""
    labels = row_labels(index_of(query))
    if query.pools is None:
        return labels
    return labels.rename(storable(str(query.pools.index.name or "pool"), taken))


def as_draws(
    query: Query, work: Work, name: str, progress: bool, quantities: pd.Index | None = None
) -> xr.DataArray:
    """(chain, draw, row or pool), and a last dimension if there are several `quantities`."""
    more = [] if quantities is None else [quantities]
    shape = (1 if quantities is None else len(quantities), query.fit.size)
    values = np.moveaxis(gathered(query, work, shape, name, progress), 0, -1)
    axis = result_axis(query, [str(own.name) for own in more])
    draws = labelled(query.fit, values, name, query.reading, axis, *more)
    return draws.assign_coords({k: (axis.name, x) for k, x in marks_of(query).items()})
