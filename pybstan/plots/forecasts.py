"""The end of each series, and its forecast."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pybstan.analysis.prediction import predict
from pybstan.analysis.readings import Groups, in_words
from pybstan.errors import InputError, listing
from pybstan.model.model import Model
from pybstan.model.past import is_timed
from pybstan.model.timeline import times_and_series
from pybstan.plots.picture import plot
from pybstan.plots.style import (
    FAINT,
    INNER,
    MODEL,
    OUTER,
    canvas,
    date_ticks,
    dots,
    footnote,
    legend,
    percent,
    plain,
)
from pybstan.results.fitted import InferenceData, open_fit, thinned

MOST_SERIES = 6
STEPS, LEAST_HISTORY = 12, 60


@plot
def forecast(
    idata: InferenceData, new: Any = None, *, prob: float = 0.95, groups: Groups = None
) -> Figure:
    """The latest rows of each series of a fit with ar(), and the forecast of `predict` after them.

    Parameters
    ----------
    new
        The rows to forecast, with their times. By default, the next 12 steps, with every other
        predictor held at its last value.

    Examples
    --------
    >>> import pybstan as pb
    >>> nile = pb.datasets.load("nile")
    >>> idata = pb.fit("volume ~ ar(year)", nile, family="ln3", seed=1)
    >>> pb.plots.forecast(idata).axes[0].get_xlabel()
    'year'
    """
    fit = open_fit(idata)
    model, dependence, remarks = fit.model, fit.model.dependence, []
    if dependence is None:
        raise InputError("A forecast needs a series. Add ar(time) to the first formula and refit.")
    if new is None:
        new, held = _next_rows(model), set(model.predictors(False)) - set(dependence.columns)
        remarks.append(f"Held at the last value: {listing(sorted(held))}." * bool(held))
    rows = fit.rows(new, model.group_columns, timed=True)
    if not (is_timed(fit, rows) and len(rows)):
        raise InputError(f"A forecast needs rows with {listing(dependence.columns)} in new.")
    times, series = times_and_series(dependence, [model.table, rows.table])
    count = len(model.table)
    shown = pd.unique(series[count:])[:MOST_SERIES]
    wanted = count + np.flatnonzero(np.isin(series[count:], shown))
    wanted = wanted[np.argsort(times[wanted], kind="stable")]
    table = predict(
        thinned(idata, 2000), new.iloc[wanted - count], prob=prob, groups=groups, progress=False
    )

    figure, panels = canvas(len(shown), 2, height=3.2 if len(shown) == 1 else 2.0)
    for axes, code in zip(panels, shown, strict=True):
        own = series[wanted] == code
        past = model.timeline.order[series[model.timeline.order] == code]
        past = past[-max(LEAST_HISTORY, 3 * int(own.sum())) :]
        axes.plot(times[past], model.observations.y[past], color=FAINT, linewidth=0.8)
        dots(axes, times[past], model.observations.y[past], label="data")
        at, found = times[wanted[own]], table[own]
        for ends, colour, words in (("", OUTER, "of new values"), ("mean_", INNER, "for the mean")):
            low, high = found[f"{ends}lower"], found[f"{ends}upper"]
            look: dict[str, Any] = {"color": colour, "label": f"{percent(prob)} {words}"}
            if len(at) == 1:
                axes.vlines(at, low, high, linewidth=8, **look)
            else:
                axes.fill_between(at, low, high, linewidth=0, **look)
        axes.plot(at, found["mean"], ".-" if len(at) == 1 else "-", color=MODEL, label="mean")
        axes.set(xlabel=plain(dependence.time), ylabel=plain(model.response))
        if dependence.series:
            name = rows.table[dependence.series].iloc[wanted[own][0] - count]
            axes.set_title(plain(name, 30), fontsize=10)
        if times.dtype.kind == "M":
            date_ticks(axes)
    legend(panels[0])
    total = len(set(series[count:]))
    remarks += [
        f"The first {len(shown)} of {total:,} series are shown." * (total > len(shown)),
        in_words(table.attrs.get("groups", "")),
    ]
    footnote(figure, remarks)
    return figure


def _next_rows(model: Model) -> pd.DataFrame:
    line, time = model.timeline, model.series_columns[0]
    last = model.table.iloc[line.order[np.roll(line.gaps < 0, -1)]]
    times = np.concatenate([model.step.after(own, STEPS) for own in last[time]])
    return last.iloc[np.arange(len(last)).repeat(STEPS)].assign(**{time: times})
