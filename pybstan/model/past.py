"""The earlier rows of a series, and what they say about a later row's normal score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.model.copula import ScoreEnds, fitted_ends
from pybstan.model.history import BATCH, History, batches
from pybstan.model.kalman import PARTICLES, Process, State
from pybstan.model.model import Rows
from pybstan.model.predictive import Predictive
from pybstan.model.terms.autocorrelation import AR
from pybstan.model.timeline import START, timeline_of, times_and_series, whole_steps


@dataclass(frozen=True)
class Past:
    """For each row: the latest earlier one in `history`, or -1, and the steps since then."""

    history: History
    latest: Array
    horizon: Array

    def take(self, rows: Array) -> Past:
        return replace(self, latest=self.latest[rows], horizon=self.horizon[rows])

    @property
    def known(self) -> Array:
        return np.asarray(self.latest >= 0)

    def states(self, fit: Predictive, part: Array) -> Iterator[tuple[int, State]]:
        """Each position in `part`, in the order of the history, with the state at its time."""
        order = np.argsort(self.latest[part], kind="stable")
        latest = self.latest[part[order]]
        filtered = self.history.states(fit, np.unique(latest[latest >= 0]))
        place, state = -1, Process(fit.draws[AR]).start()
        for position, own in zip(order, latest, strict=True):
            if own != place:
                place, state = next(filtered)
            yield position, state if own < 0 else state.after(self.horizon[part[position]])

    def particles(self, fit: Predictive, part: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Positions in `part`, the scores' centres as (particles, draws, rows), and spreads."""
        size = BATCH if self.history.exact.all() else BATCH // PARTICLES
        for batch in batches(self.states(fit, part), size):
            positions, states = zip(*batch, strict=True)
            centres = np.stack(np.broadcast_arrays(*(state.centre for state in states)), axis=-1)
            yield np.array(positions), centres, np.column_stack([state.spread for state in states])

    def moments(self, fit: Predictive, part: Array) -> Array:
        """The scores' centres and spreads, as (2, draws, rows). A draw has one set of latents."""
        found = np.empty((2, len(part), fit.size))
        for position, state in self.states(fit, part):
            found[:, position] = state.centre[0], state.spread
        return found.swapaxes(1, 2)


def _fitted_history(fit: Predictive) -> History:
    model = fit.model
    assert model.dependence is not None
    line = model.counted_timeline
    ends = fitted_ends(model).take(line.order)
    return History((fit.rows(),), line.order, line.gaps, ends, model.dependence.lags)


def is_timed(fit: Predictive, rows: Rows) -> bool:
    """Whether the rows have a place in a series."""
    return fit.model.dependence is not None and set(fit.model.series_columns) <= set(rows.table)


def no_past(fit: Predictive, count: int) -> Past:
    return Past(_fitted_history(fit), np.full(count, -1), np.zeros(count, int))


def forecast_past(fit: Predictive, rows: Rows) -> Past:
    """Only a row after the last fitted time of its series has a past."""
    return _past(fit, _fitted_history(fit), rows.table, only_after=True)


def one_step_past(fit: Predictive) -> Past:
    """Each fitted row has the earlier ones."""
    return _past(fit, _fitted_history(fit), fit.model.table)


def readings_past(fit: Predictive, rows: Rows, ends: ScoreEnds, usable: Array) -> Past:
    """Each reading has the earlier fitted rows and `usable` readings.

    A reading at the time of a fitted row takes its place.
    """
    model, fitted = fit.model, _fitted_history(fit)
    assert model.dependence is not None
    timeline_of(model.dependence, model.step, rows.table)  # This refuses a repeated time.
    times, series = times_and_series(model.dependence, [model.table, rows.table])
    count = len(model.table)
    kept = np.r_[fitted.order, count + np.flatnonzero(usable)]
    low, high = (
        np.r_[x, new[usable]]
        for x, new in ((fitted.ends.low, ends.low), (fitted.ends.high, ends.high))
    )
    turn = np.lexsort((times[kept], series[kept]))
    order, gaps = kept[turn], np.full(len(kept), START)
    later = np.flatnonzero(np.diff(series[order]) == 0) + 1
    before, after = order[later - 1], order[later]
    named = np.maximum(before, after) - count
    gaps[later] = whole_steps(
        model.step, rows.table, model.dependence.time, times[before], times[after], named
    )
    twice = np.flatnonzero(gaps == 0)
    replaced = twice - (order[twice - 1] < count)
    gaps[twice] = gaps[twice - 1]
    order, gaps, turn = (np.delete(x, replaced) for x in (order, gaps, turn))
    history = History(
        (*fitted.sources, rows), order, gaps, ScoreEnds(low, high).take(turn), fitted.lags
    )
    return _past(fit, history, rows.table)


def _past(fit: Predictive, history: History, table: pd.DataFrame, only_after: bool = False) -> Past:
    dependence, step = fit.model.dependence, fit.model.step
    assert dependence is not None
    times, series = times_and_series(dependence, [*(x.table for x in history.sources), table])
    own, count = slice(len(times) - len(table), None), len(history.order)
    latest, horizon = np.full(len(table), -1), np.zeros(len(table), int)
    if count:
        at, of, times, series = times[history.order], series[history.order], times[own], series[own]
        merged = np.lexsort((np.r_[at, times], np.r_[of, series]))
        latest[merged[merged >= count] - count] = np.cumsum(merged < count)[merged >= count] - 1
        # A row is not its own past.
        steps, whole = step.between(at[latest], times)
        same = whole & (steps == 0)
        if only_after:
            latest[same | ~np.r_[history.gaps[1:] == START, True][latest]] = -1
        else:
            latest -= same & (of[latest] == series)
        latest[(latest < 0) | (of[latest] != series)] = -1
        rows = np.flatnonzero(latest >= 0)
        horizon[rows] = whole_steps(
            step, table, dependence.time, at[latest[rows]], times[rows], rows
        )
    return Past(history, latest, horizon)
