"""The shape of y: the data's histogram against the model's."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from pybstan.analysis.options import interval_ends
from pybstan.arrays import Array
from pybstan.families.base import Kind, Observations
from pybstan.plots.picture import plot
from pybstan.plots.style import DATA, FAINT, INNER, MODEL, canvas, footnote, legend, percent, plain
from pybstan.plots.subsets import written_out
from pybstan.results.fitted import Fitted, InferenceData, open_fit
from pybstan.results.pointwise import replicates

REPLICATES = 200
MOST_ROWS = 5000


@dataclass(frozen=True)
class Sample:
    """Some rows with one value of y each, bins for them, and what must be said about them."""

    picked: Array
    rows: Observations
    y: Array
    edges: Array
    remarks: list[str]

    def shares(self, values: Array) -> tuple[Array, Array]:
        """For values as (sets, rows): the shares in each bin, and on the two bounds."""
        on_bound = np.stack([values == self.rows.lower, values == self.rows.upper], axis=-1)
        inside = ~(on_bound[..., 0] | on_bound[..., 1])
        counts = [
            np.histogram(v[own], self.edges)[0] for v, own in zip(values, inside, strict=True)
        ]
        return np.array(counts) / values.shape[1], on_bound.mean(axis=1)


def sample_of(fit: Fitted) -> Sample:
    """The rows for a histogram. Those known only as an interval get a value from the model."""
    picked, subsample = written_out(fit, MOST_ROWS)
    rows, remarks = fit.model.observations.take(picked), [subsample]
    y, vague = rows.y.copy(), rows.kind == Kind.INTERVAL
    if vague.any():
        rng, own = fit.generator("completed"), rows.take(vague)
        # One of the draws is enough to place a value inside its interval.
        dist = fit.thinned(1).distribution(fit.rows(), picked[vague])
        first, last = dist.cdf(own.low), dist.cdf(own.high)
        drawn = np.atleast_2d(dist.ppf(first + rng.random(len(own.y)) * (last - first)))[0]
        usable = np.isfinite(drawn) & (drawn >= own.low) & (drawn <= own.high)
        y[vague] = np.where(usable, drawn, own.typical)
        remarks.append(
            f"The {vague.sum():,} censored or rounded values are placed inside their intervals "
            "by the model, which flatters it there."
        )
    reach = 1.0 if fit.model.spec.prior_only else 0.12
    return Sample(picked, rows, y, _edges(y, rows.lower.min(), rows.upper.max(), reach), remarks)


def _edges(y: Array, lower: float, upper: float, reach: float) -> Array:
    """Equal bins. On each side they end on a bound within `reach` of y's range, or run past y."""
    margin, bins = reach * (np.ptp(y) or 1.0), int(np.clip(1.2 * np.sqrt(len(y)), 6, 26))
    low = lower if y.min() - margin <= lower else y.min()
    high = upper if y.max() + margin >= upper else np.nextafter(y.max(), np.inf)
    step = (high - low) / bins
    beyond = step * np.arange(1, 1 + max(1, round(reach * bins)))
    edges = np.r_[low - beyond[::-1], np.linspace(low, high, bins + 1), high + beyond]
    return np.unique(edges[(edges >= lower) & (edges <= upper)])


@plot
def predictive_check(idata: InferenceData, *, prob: float = 0.95) -> Figure:
    """The data's histogram against those of 200 data sets that the model simulates.

    No bin crosses a bound, and values exactly on a bound get a bar of their own.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.predictive_check(idata).axes[0].get_ylabel()
    'share of rows'
    """
    first, last = interval_ends(prob)
    fit = open_fit(idata).thinned(REPLICATES)
    sample = sample_of(fit)
    edges, size = sample.edges, (fit.size, len(sample.y))
    if fit.model.dependence is None:
        simulated = fit.distribution(fit.rows(), sample.picked).rvs(size, fit.generator("check"))
    else:
        # Each row occurs once, and the order of the values does not matter to a histogram.
        simulated = np.hstack([values for _, values in replicates(fit, sample.picked)])
    (seen,), (seen_on,) = sample.shares(sample.y[None])
    bins, on_bounds = sample.shares(simulated)

    figure, (axes,) = canvas()
    low, middle, high = np.quantile(bins, (first, 0.5, last), axis=0)
    band = f"{percent(prob)} of simulated data sets"
    axes.stairs(high, edges, baseline=low, fill=True, color=INNER, alpha=0.7, label=band)
    axes.stairs(middle, edges, baseline=None, color=MODEL, linewidth=1.4, label="their median")
    axes.plot((edges[1:] + edges[:-1]) / 2, seen, "o", color=DATA, markersize=4.5, label="data")
    width = (edges[-1] - edges[0]) / 25
    for side, place in enumerate((edges[0] - 2 * width, edges[-1] + 2 * width)):
        if seen_on[side] or on_bounds[:, side].any():
            low, middle, high = np.quantile(on_bounds[:, side], (first, 0.5, last))
            axes.bar(place, high - low, width, low, color=INNER, alpha=0.7)
            axes.hlines(middle, place - width / 2, place + width / 2, color=MODEL, linewidth=1.4)
            axes.plot(place, seen_on[side], "D", color=DATA, markersize=4.5)
            axes.axvline(edges[-side], color=FAINT, linewidth=0.8)
            top = (place, max(high, seen_on[side]))
            words = f"exactly\n{plain(bound_text(fit, side), 10)}"
            axes.annotate(words, top, (0, 5), textcoords="offset points", ha="center", fontsize=8)
    axes.use_sticky_edges = False
    axes.margins(0.04, 0.15)
    axes.set(xlabel=plain(fit.model.response), ylabel="share of rows")
    axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])
    ticks = axes.get_xticks()
    axes.set_xticks(ticks[(ticks >= edges[0] - width / 100) & (ticks <= edges[-1] + width / 100)])
    legend(axes, 3)
    beyond = 1 - (bins.sum() + on_bounds.sum()) / fit.size
    off_scale = f"{beyond:.1%} of the simulated values lie beyond these bins." * bool(
        beyond > 0.005
    )
    footnote(figure, [*sample.remarks, off_scale])
    return figure


def bound_text(fit: Fitted, side: int) -> str:
    bound = fit.model.spec.bounds[side]
    return f"{bound:g}" if isinstance(bound, float) else str(bound)


def fitted_density(fit: Fitted, prob: float) -> Figure:
    """For a model whose rows all have one distribution: their histogram, and its density."""
    ends, sample = interval_ends(prob), sample_of(fit)
    edges, dist = sample.edges, fit.thinned(1000).distribution(fit.rows(), slice(1))
    (seen,), (seen_on,) = sample.shares(sample.y[None])
    grid = np.linspace(edges[0], edges[-1], 302)[1:-1]
    density = dist.pdf(grid)

    figure, (axes,) = canvas()
    height = seen / np.diff(edges)
    axes.stairs(height, edges, fill=True, color=FAINT, alpha=0.55, label="data")
    band = f"{percent(prob)} interval"
    low, high = np.quantile(density, ends, axis=0)
    axes.fill_between(grid, low, high, color=INNER, alpha=0.7, linewidth=0, label=band)
    axes.plot(grid, density.mean(axis=0), color=MODEL, linewidth=1.8, label="fitted density")
    top = min(axes.get_ylim()[1], 2 * height.max()) or None
    axes.set(xlabel=plain(fit.model.response), ylabel="density", ylim=(0, top))
    legend(axes, 3)
    masses = [
        f"Exactly {bound_text(fit, side)}, and not drawn: {seen_on[side]:.1%} of the rows "
        f"(model: {np.mean(dist.mass(bound[0])):.1%})."
        for side, bound in enumerate((sample.rows.lower, sample.rows.upper))
        if seen_on[side] or fit.model.family.on_bounds[side] == "mass"
    ]
    prior_only = "The density shows the priors alone." * fit.model.spec.prior_only
    footnote(figure, [*masses, *sample.remarks, prior_only])
    return figure
