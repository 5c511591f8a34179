"""Rows in the order of their series and their time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.formula.autoregression import Dependence
from pybstan.limits import MAX_USUAL_GAP
from pybstan.table.columns import as_factor, refuse_rows
from pybstan.table.times import Step, step_of

START = -1
"""The gap before the first row of a series."""
STEP = "step of ar"
"""The key under which a spec keeps the step that it has learned."""


@dataclass(frozen=True)
class Timeline:
    """`order` has the rows' positions, and `gaps` the steps from each one's predecessor."""

    order: Array
    gaps: Array

    def only(self, kept: Array) -> Timeline:
        """With the rows that are true in `kept`, which is in the table's order."""
        own, series = kept[self.order], np.cumsum(self.gaps == START)
        gaps = np.diff(np.cumsum(self.gaps)[own], prepend=0)
        return Timeline(self.order[own], np.where(np.diff(series[own], prepend=0), START, gaps))


def times_and_series(dependence: Dependence, tables: Sequence[pd.DataFrame]) -> tuple[Array, Array]:
    """The times of some tables' rows, one table after the other, and codes for their series."""
    times = np.concatenate([table[dependence.time].to_numpy() for table in tables])
    if dependence.series is None:
        return times, np.zeros(len(times), int)
    labels = [np.asarray(as_factor(table[dependence.series]), object) for table in tables]
    return times, pd.factorize(np.concatenate(labels), sort=True)[0]


def _neighbours(times: Array, series: Array) -> tuple[Array, Array, Array, Array]:
    """The order, whether each row in it follows another, and those pairs of positions."""
    order = np.lexsort((times, series))
    follows = np.diff(series[order], prepend=-1) == 0
    return order, follows, order[np.flatnonzero(follows) - 1], order[follows]


def learned_step(dependence: Dependence, table: pd.DataFrame) -> Step:
    name, (times, series) = dependence.time, times_and_series(dependence, [table])
    if times.dtype.kind not in "fM":
        raise InputError(
            f'ar() needs whole steps or dates in "{name}", which holds labels. Convert it with '
            "pandas.to_datetime or pandas.to_numeric, or number the rows of each series."
        )
    if times.dtype.kind == "f":
        way_out = "Count the time in steps, such as 4 * year + quarter, or give dates."
        bad = (times % 1 != 0) | (np.abs(times) > 2**53)
        refuse_rows(table, name, bad, "is no whole number of steps", way_out)
    _, _, earlier, later = _neighbours(times, series)
    _refuse_repeats(dependence, table, earlier, later, times[earlier] == times[later])
    if not len(later):
        raise InputError(
            f'No series in "{dependence.series}" has two rows, so no row has a past. Check that '
            "gr= names the series and not the rows, or remove ar()."
        )
    step = step_of(times[earlier], times[later])
    gaps, whole = step.between(times[earlier], times[later])
    if (usual := np.median(np.where(whole, gaps, np.inf))) > MAX_USUAL_GAP:
        raise InputError(
            f'The times in "{name}" are not evenly spaced: their common step is {step}, and '
            f"neighbours are usually {usual:,.0f} steps apart. The limit is {MAX_USUAL_GAP}. Round "
            "them to the step at which y was measured, or number the rows of each series."
        )
    return step


def _refuse_repeats(
    dependence: Dependence, table: pd.DataFrame, earlier: Array, later: Array, same: Array
) -> None:
    bad = np.isin(np.arange(len(table)), [earlier[same], later[same]])
    where = f' within "{dependence.series}"' if dependence.series else ""
    way_out = "A series has one row at a time. Remove or average the repeats"
    way_out += "." if dependence.series else ", or name the series with gr=."
    refuse_rows(table, dependence.time, bad, f"repeats a time{where}", way_out)


def whole_steps(
    step: Step, table: pd.DataFrame, name: str, earlier: Array, later: Array, rows: Array
) -> Array:
    """The steps between pairs of times. An error names the pair's row of `table` in `rows`."""
    steps, whole = step.between(earlier, later)
    refuse_rows(
        table,
        name,
        np.isin(np.arange(len(table)), rows[~whole]),
        f"is not a whole number of the fit's steps of {step} from its neighbour in time",
        "Move these rows onto the steps, or fit again with them.",
    )
    return steps


def timeline_of(
    dependence: Dependence, step: Step, table: pd.DataFrame, repeats: bool = False
) -> Timeline:
    """With `repeats`, rows of a series may share a time, and then have a gap of 0."""
    times, series = times_and_series(dependence, [table])
    order, follows, earlier, later = _neighbours(times, series)
    gaps = np.full(len(order), START)
    gaps[follows] = whole_steps(step, table, dependence.time, times[earlier], times[later], later)
    if not repeats:
        _refuse_repeats(dependence, table, earlier, later, gaps[follows] == 0)
    return Timeline(order, gaps)
