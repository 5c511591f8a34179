"""Row-by-row checks: residuals, and the Pareto k of leave-one-out cross-validation."""

import numpy as np
import pandas as pd
from arviz_stats.utils import ELPDData
from matplotlib.figure import Figure
from scipy import special

from pybstan.analysis import scores
from pybstan.analysis.cross_validation import cross_validate
from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.plots.picture import plot
from pybstan.plots.style import ALERT, FAINT, MODEL, OUTER, canvas, dots, footnote, legend, plain
from pybstan.plots.subsets import MOST_ROWS
from pybstan.results.fitted import Fitted, InferenceData, open_fit

MOST_NAMED = 5


@plot
def residual_qq(idata: InferenceData, *, residuals: pd.Series | None = None) -> Figure:
    """Sorted quantile residuals against normal scores. A right shape follows the line.

    Parameters
    ----------
    residuals
        The result of `pybstan.residuals`, if it is at hand.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.residual_qq(idata).axes[0].get_ylabel()
    'residual'
    """
    fit = open_fit(idata)
    values, weight = _residuals(idata, fit, residuals), fit.model.observations.weight
    order = np.flatnonzero(weight > 0)
    order = order[np.argsort(values[order])]
    # A row has one residual however heavy it is, so the band is for Kish's effective count.
    count = weight.sum() ** 2 / (weight @ weight)
    rank = count * (np.cumsum(weight[order]) - weight[order] / 2) / weight.sum() + 0.5
    subsample = ""
    if len(order) > MOST_ROWS:
        half = np.geomspace(1, len(order) / 2, MOST_ROWS // 2).round().astype(int)
        shown = np.union1d(half - 1, len(order) - half)
        subsample = f"{len(shown):,} of {len(order):,} rows are shown, all extremes among them."
        order, rank = order[shown], rank[shown]
    low, expected, high = (
        special.ndtri(special.betaincinv(rank, count + 1 - rank, q)) for q in (0.025, 0.5, 0.975)
    )
    figure, (axes,) = canvas()
    band = "95% range of each point"
    axes.fill_between(expected, low, high, color=OUTER, label=band, rasterized=len(rank) > 300)
    axes.plot(expected[[0, -1]], expected[[0, -1]], color=MODEL, linewidth=1.2, label="expected")
    dots(axes, expected, values[order], alpha=0.8)
    axes.set(xlabel="normal score", ylabel="residual")
    legend(axes)
    weighted = "Rows are spaced by their weights." * (fit.model.spec.weights is not None)
    footnote(figure, [weighted, subsample])
    return figure


@plot
def residual_order(idata: InferenceData, *, residuals: pd.Series | None = None) -> Figure:
    """Quantile residuals in the table's order, with a running mean. Waves mean dependent rows.

    With ar(), the order is that of series and time. `residuals` is as for `residual_qq`.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.residual_order(idata).axes[0].get_xlabel()
    'position in the table'
    """
    fit = open_fit(idata)
    places = np.flatnonzero(fit.model.observations.weight > 0)
    timed = fit.model.dependence is not None
    values = _residuals(idata, fit, residuals)[fit.model.timeline.order if timed else places]
    shown, subsample = _some(fit, len(places))
    window = max(3, len(places) // 15)
    running = pd.Series(values).rolling(window, center=True).mean().to_numpy()
    figure, (axes,) = canvas()
    axes.axhspan(-1.96, 1.96, color=OUTER, linewidth=0, label="expected range of 95%")
    axes.axhline(0, color=FAINT, linewidth=0.9)
    dots(axes, places[shown], values[shown])
    mean = f"mean of {window:,} neighbours"
    axes.plot(places[shown], running[shown], color=MODEL, linewidth=1.6, label=mean, zorder=3)
    axes.set(
        xlabel=f"position {'by series and time' if timed else 'in the table'}", ylabel="residual"
    )
    legend(axes)
    footnote(figure, [subsample])
    return figure


@plot
def k_hat(idata: InferenceData, *, loo: ELPDData | None = None) -> Figure:
    """Each row's Pareto k from `loo`. Rows above the line sway the fit; the worst are labelled.

    Parameters
    ----------
    loo
        The result of `pybstan.loo`, if it is at hand.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.k_hat(idata).axes[0].get_ylabel()
    'Pareto k'
    """
    fit = open_fit(idata)
    loo = cross_validate(fit, progress=True)[0] if loo is None else loo
    places, k = np.flatnonzero(fit.model.observations.weight > 0), loo.pareto_k.to_numpy()
    if len(k) != len(places):
        raise InputError("loo= must be the result of pb.loo for this fit.")
    high, infinite = k > loo.good_k, np.isinf(k)
    k = np.where(infinite, max(1.0, k[~infinite].max(initial=0)) + 0.1, k)
    shown, subsample = _some(fit, len(k))
    shown = shown[~high[shown]]

    figure, (axes,) = canvas()
    dots(axes, places[shown], k[shown])
    limit = f"reliable below {loo.good_k:.2f}"
    axes.axhline(loo.good_k, color=ALERT, linewidth=1, linestyle="--", label=limit)
    for own, marker, words in ((high & ~infinite, "D", "unreliable"), (infinite, "^", "infinite")):
        if own.any():
            dots(
                axes,
                places[own],
                k[own],
                color=ALERT,
                marker=marker,
                markersize=6,
                alpha=1,
                label=words,
            )
    for i in np.argsort(-k)[: min(MOST_NAMED, high.sum())]:
        name = plain(fit.model.table.index[places[i]], 20)
        axes.annotate(
            name, (places[i], k[i]), (0, 5), textcoords="offset points", ha="center", fontsize=8
        )
    axes.margins(y=0.1)
    axes.set(xlabel="position in the table", ylabel="Pareto k")
    legend(axes, 3)
    footnote(figure, [subsample and f"{subsample} So is every row above the line."])
    return figure


def _residuals(idata: InferenceData, fit: Fitted, given: pd.Series | None) -> Array:
    values = np.asarray(scores.residuals(idata) if given is None else given)
    if values.shape != (len(fit.model.table),):
        raise InputError("residuals= must be the result of pb.residuals for this fit.")
    return values


def _some(fit: Fitted, count: int) -> tuple[Array, str]:
    """Sorted positions among `count`, and a remark if they are not all."""
    shown = np.sort(fit.generator("order").permutation(count)[:MOST_ROWS])
    return shown, f"A random {MOST_ROWS:,} of the {count:,} rows are shown." * (count > MOST_ROWS)
