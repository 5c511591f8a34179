"""Whether neighbouring residuals are alike: within each group, and in the order of time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from pybstan.analysis.remedies import written
from pybstan.arrays import Array
from pybstan.formula.autoregression import Dependence
from pybstan.limits import MAX_LAGS
from pybstan.model.model import Model
from pybstan.model.timeline import START

CHANCE = 0.005
LEAST_PAIRS, LEAST_CORRELATION = 19, 0.1
MOST_LAGS = 24
MOST_COLUMNS = 4
"""Of those that name series, and of those that give times."""


def autocorrelation_notes(model: Model, scores: Array) -> list[str]:
    """The order of the table's rows is tried last, so that sorting a panel changes nothing."""
    counted = model.likelihood_weight > 0
    y, scores = model.observations.y[counted], scores[counted]
    centred = np.clip(scores - np.median(scores), -4, 4)
    centred -= centred.mean()
    if model.dependence:
        return _left_over(model, model.dependence, centred)
    series = {name: codes[counted] for name, codes in _series(model).items()}
    times = {name: time[counted] for name, time in _times(model).items()}
    orders = list(_orders(series, times, y))
    found = []
    for time, group, earlier, later in orders:
        lagged = centred[earlier] @ centred[later] / (len(later) * centred.var() + 1e-300)
        least = max(LEAST_CORRELATION, -special.ndtri(CHANCE / len(orders)) / np.sqrt(len(later)))
        if lagged > least:
            found.append(((time is not None, group is not None, lagged), time, group))
    if not found:
        return []
    (*_, lagged), time, group = max(found, key=lambda one: one[0])
    order = f'along "{time}"' if time else "in row order"
    order += f' within "{group}"' if group else ""
    column = time is not None and time in model.predictors()
    named = group in model.predictors()
    term = f"ar({written(time) if time and column else 'time'}"
    term += f", gr={written(group) if named else 'series'})" if group else ")"
    way_out = f"Add {term} to the first formula"
    way_out += "" if column and (named or not group) else ", naming columns that hold that order"
    if model.spec.weights:
        way_out += ", with one row for each time and no weights"
    return [
        f"The residuals show autocorrelation {order} ({min(lagged, 1):.2f} at lag 1). The model "
        f"takes the rows as independent, so its intervals are too narrow. {way_out}."
    ]


def _left_over(model: Model, dependence: Dependence, centred: Array) -> list[str]:
    """The strongest correlation that one-step residuals keep, at any lag up to `MOST_LAGS`."""
    counted = model.likelihood_weight > 0
    line, found = model.counted_timeline, []
    scores = centred[(np.cumsum(counted) - 1)[line.order]]
    steps = np.cumsum(np.where(line.gaps == START, MOST_LAGS + 1, line.gaps))
    for lag in range(1, MOST_LAGS + 1):
        _, earlier, later = np.intersect1d(steps + lag, steps, True, return_indices=True)
        if len(later) >= LEAST_PAIRS:
            lagged = scores[earlier] @ scores[later] / (len(later) * scores.var() + 1e-300)
            least = -special.ndtri(CHANCE / (2 * MOST_LAGS)) / np.sqrt(len(later))
            found += [(abs(lagged), lagged, lag)] * bool(
                abs(lagged) > max(LEAST_CORRELATION, least)
            )
    if not found:
        return []
    _, lagged, lag = max(found)
    way_out = (
        "Add what neighbouring rows share, such as a trend, or a season as s(month, period=12)"
    )
    if dependence.lags < MAX_LAGS and lag <= MAX_LAGS:
        way_out = f"Raise p= in ar() to {max(lag, dependence.lags + 1)}"
    return [
        f'The one-step residuals still show autocorrelation along "{dependence.time}" '
        f"({np.clip(lagged, -1, 1):.2f} at lag {lag}), so forecasts will be off. {way_out}."
    ]


def _orders(
    series: dict[str | None, Array], times: dict[str, Array], y: Array
) -> Iterator[tuple[str | None, str | None, Array, Array]]:
    """Each time and grouping that put the rows in order, with the pairs of neighbours."""
    for group, codes in series.items():
        for time, values in [*times.items(), (None, np.arange(len(y)))]:
            order = np.lexsort((values, codes))
            together = np.diff(codes[order]) == 0
            earlier, later = order[:-1][together], order[1:][together]
            steps = y[later] - y[earlier]
            # Rows sorted by y say nothing about the order in which they were measured.
            by_y = time is None and ((steps >= 0).all() or (steps <= 0).all())
            tied = np.count_nonzero(values[earlier] == values[later]) > 0.1 * len(later)
            if len(later) >= LEAST_PAIRS and not by_y and not tied:
                yield time, group, earlier, later


def _series(model: Model) -> dict[str | None, Array]:
    """The group terms, factors and index levels that may name series. None is all rows as one."""
    groups = (group for design in model.designs.values() for group in design.groups)
    series: dict[str | None, Array] = {group.term.name: group.codes for group in groups}
    others = {n: model.table[n] for n in model.predictors() if model.fixed_levels(n)}
    others |= _index_levels(model) if model.table.index.nlevels > 1 else {}
    series = {**{name: pd.factorize(column)[0] for name, column in others.items()}, **series}
    finest = sorted(series, key=lambda name: -int(series[name].max()))[:MOST_COLUMNS]
    series = {name: series[name] for name in finest}
    return series if model.groupings else series | {None: np.zeros(len(model.table), int)}


def _index_levels(model: Model) -> dict[str, pd.Index]:
    index = model.table.index
    return {
        str(name or "the index"): index.get_level_values(i) for i, name in enumerate(index.names)
    }


def _times(model: Model) -> dict[str, Array]:
    """The columns and index levels that hold dates, or numbers in even steps, such as years."""
    index = model.table.index
    columns = _index_levels(model) if index.nlevels > 1 or index.dtype.kind == "M" else {}
    times = {}
    for name, column in (columns | {n: model.table[n] for n in model.predictors()}).items():
        codes, levels = pd.factorize(column)
        if (values := _as_times(pd.Index(np.asarray(levels)))) is not None:
            times[name] = values[codes]
    return dict(list(times.items())[:MOST_COLUMNS])


def _as_times(levels: pd.Index) -> Array | None:
    if len(levels) < 4:
        return None
    if levels.dtype.kind not in "iufM":
        numbers = pd.to_numeric(levels, errors="coerce")
        dates = pd.to_datetime(levels, format="ISO8601", errors="coerce", utc=True)
        levels = dates if numbers.hasnans else numbers
    if levels.hasnans:
        return None
    if levels.dtype.kind == "M":
        return np.asarray(levels.asi8)
    steps = np.diff(np.sort(levels.to_numpy(float)))
    even = np.isclose(steps, steps.min(), rtol=1e-3, atol=0).mean() > 0.7
    return levels.to_numpy(float) if even else None
