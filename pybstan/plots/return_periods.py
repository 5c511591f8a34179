"""Return levels against the return period, with the data at their plotting positions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pybstan.analysis.options import number_between
from pybstan.analysis.readings import Groups
from pybstan.analysis.risk import quantile
from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.families.base import Observations
from pybstan.plots.holding import At, held_text, held_values
from pybstan.plots.picture import plot
from pybstan.plots.style import FAINT, INNER, MODEL, canvas, dots, footnote, legend, percent, plain
from pybstan.plots.subsets import written_out
from pybstan.results.fitted import Fitted, InferenceData, open_fit, thinned

PERIODS = (1.01, 1.03, 1.1, 1.25, 1.5, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
MOST_POINTS = 1000


@plot
def return_levels(
    idata: InferenceData, *, at: At = None, periods: Sequence[float] = PERIODS, prob: float = 0.95
) -> Figure:
    """The value that y exceeds once in so many rows, with its credible interval.

    Without predictors the data are drawn too, the i-th largest of n at the period (n + 1) / i.
    Censored rows count in n and in i, as in Hirsch and Stedinger (1987), and are not drawn.

    Parameters
    ----------
    at
        Values for the predictors, as in `fit`. Without a named group, a typical one is drawn.
    periods
        The return periods along the curve, in rows: years, if a row is a year.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("volume ~ 1", pb.datasets.load("nile"), family="ln3", seed=1)
    >>> pb.plots.return_levels(idata).axes[0].get_xscale()
    'log'
    """
    whole = open_fit(idata)
    model, few = whole.model, thinned(idata, 2000)
    periods = sorted(number_between("A period", t, 1, np.inf, 100) for t in np.ravel(periods))
    if len(periods) < 2:
        raise InputError("A curve needs two periods or more, such as periods=[2, 10, 100].")
    held, named_groups = held_values(model, at)
    row = pd.DataFrame(held, [0])
    groups: Groups = None if named_groups else "typical"
    table = pd.concat(
        quantile(
            few, row, return_period=period, prob=prob, groups=groups, past=False, progress=False
        )
        for period in periods
    )
    figure, (axes,) = canvas()
    band = f"{percent(prob)} interval"
    axes.fill_between(
        periods, table["lower"], table["upper"], color=INNER, alpha=0.6, linewidth=0, label=band
    )
    axes.plot(periods, table["quantile"], color=MODEL, linewidth=1.8, label="return level")
    remarks = [
        f"For {held_text(held)}." if held else "",
        "The period is a long-run average: high rows come in runs." * bool(model.dependence),
        "For a typical group." if groups and model.groupings else "",
    ]
    if model.needed():
        remarks.append("The data are not drawn, since each row has return levels of its own.")
    else:
        remarks.append(_plotting_positions(axes, whole))
    axes.set(xscale="log", xlabel="return period, in rows", ylabel=plain(model.response))
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.tick_params(which="minor", color=FAINT, labelbottom=False)
    legend(axes, 3)
    footnote(figure, remarks)
    return figure


def _plotting_positions(axes: Axes, fit: Fitted) -> str:
    picked, remark = written_out(fit, 10**6)
    y, rank = ranks_from_top(fit.model.observations.take(picked))
    if censored := len(picked) - len(y):
        remark += f" The {censored:,} censored values count in the ranks, and are not drawn."
    # A log axis has room for each of the largest values, and for few of the small ones.
    if len(y) > MOST_POINTS:
        shown = np.unique(np.geomspace(1, len(y), MOST_POINTS).round().astype(int)) - 1
        remark += f" {len(shown):,} of {len(y):,} ranks are shown, all the largest among them."
        y, rank = y[shown], rank[shown]
    dots(axes, (len(picked) + 1) / rank, y, label="data")
    return remark


def ranks_from_top(rows: Observations) -> tuple[Array, Array]:
    """The measured values, the largest first, and how many rows are expected to reach each.

    A censored row is shared among the values that it may have, by Turnbull's (1976) self-consistent
    estimate. With one side censored, that is Kaplan and Meier's.
    """
    left, right = np.isinf(rows.low), np.isinf(rows.high)
    measured = np.sort(rows.y[~(left | right)])
    # A row that is censored beyond every measured value has a place of its own there.
    least, most = measured.min(initial=np.inf), measured.max(initial=-np.inf)
    below, above = rows.y[left & (rows.y < least)], rows.y[right & (rows.y >= most)]
    values = np.r_[[-np.inf] * bool(len(below)), measured, [np.inf] * bool(len(above))]
    own, ends = np.isfinite(values) * 1.0, len(values) + 1
    at_most, over = (
        np.bincount(np.searchsorted(values, rows.y[side], "right"), minlength=ends)
        for side in (left, right)
    )
    count = np.ones(len(values))
    for _ in range(10**8 // max(ends, 10**4) if (left | right).any() else 0):
        under = np.r_[0, np.cumsum(count)]
        up = np.cumsum(over[:-1] / (under[-1] - under[:-1]))
        down = np.cumsum((at_most[1:] / under[1:])[::-1])[::-1]
        before, count = count, own + count * (up + down)
        if np.abs(count - before).max() < 1e-9:
            break
    return measured[::-1], np.cumsum(count[::-1])[own[::-1] > 0]
