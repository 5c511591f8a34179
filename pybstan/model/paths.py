"""Simulated series: new values of y whose normal scores follow the fitted autoregression."""

from collections.abc import Iterator

import numpy as np

from pybstan.arrays import Array
from pybstan.model.history import batches
from pybstan.model.model import Rows
from pybstan.model.past import Past, no_past
from pybstan.model.predictive import Predictive
from pybstan.model.timeline import START, timeline_of


def path_scores(
    fit: Predictive, rows: Rows, chosen: Array, past: Past | None = None
) -> Iterator[tuple[Array, Array]]:
    """Some of the `chosen` rows at a time, with a score for each, as (draws, rows).

    The rows of a series that have a `past` go on from it, and its other rows form a new path. Rows
    at one time share their score. A path does not depend on which rows are chosen.
    """
    for batch in batches(_scores(fit, rows, np.isin(np.arange(len(rows)), chosen), past)):
        places, scores = zip(*batch, strict=True)
        yield np.array(places), np.column_stack(scores)


def _scores(
    fit: Predictive, rows: Rows, chosen: Array, past: Past | None
) -> Iterator[tuple[int, Array]]:
    model = fit.model
    assert model.dependence is not None
    line = timeline_of(model.dependence, model.step, rows.table, repeats=True)
    past = past or no_past(fit, len(rows))
    starts = np.flatnonzero((line.gaps == START) | np.diff(past.known[line.order], prepend=False))
    paths = [p for p in np.split(np.arange(len(rows)), starts[1:]) if chosen[line.order[p]].any()]
    for which, state in past.states(fit, np.array([line.order[path[0]] for path in paths], int)):
        path, state = paths[which], state.first_particle()
        rng = fit.generator("path", int(path[0]))
        for place in path[: np.flatnonzero(chosen[line.order[path]])[-1] + 1]:
            if place == path[0] or line.gaps[place]:
                state = state if place == path[0] else state.after(line.gaps[place])
                state = state.moved(rng.standard_normal(fit.size))
            if chosen[line.order[place]]:
                yield line.order[place], state.centre[0]
