"""Each parameter's posterior, alone or against its prior."""

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pybstan.analysis.options import interval_ends
from pybstan.arrays import Array
from pybstan.plots.chains import labelled_panels
from pybstan.plots.picture import plot
from pybstan.plots.style import ALERT, INK, INNER, MODEL, footnote, legend, percent
from pybstan.plots.subsets import Labels, chosen_draws
from pybstan.results.fitted import InferenceData, open_fit


@plot
def posterior(idata: InferenceData, parameters: Labels = None, *, prob: float = 0.95) -> Figure:
    """Histograms of the draws, with a kernel density and the credible interval.

    Parameters
    ----------
    parameters
        Labels of `summary`, or variables such as ``"mu_coef"``. The first 12 are drawn.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> [axes.get_title() for axes in pb.plots.posterior(idata, "mu_coef").axes]
    ['mu_coef[Intercept]', 'mu_coef[log(income)]']
    """
    ends = interval_ends(prob)
    chosen, left_out = chosen_draws(open_fit(idata), parameters)
    figure, panels = labelled_panels(list(chosen))
    for axes, draws in zip(panels, chosen.values(), strict=True):
        low, high = _histogram(axes, draws.ravel())
        inside = draws[(draws >= low) & (draws <= high)]
        if len(np.unique(inside)) > 20:
            grid, density, _ = array_stats.kde((inside - low) / (high - low), grid_len=128)
            height = density * len(inside) / draws.size / (high - low)
            axes.plot(low + grid * (high - low), height, color=MODEL, linewidth=1.4)
        axes.plot(np.quantile(draws, ends), [0, 0], color=INK, linewidth=3, clip_on=False, zorder=3)
    footnote(figure, [f"The bar is the {percent(prob)} credible interval.", left_out])
    return figure


@plot
def prior_posterior(idata: InferenceData, parameters: Labels = None) -> Figure:
    """Each posterior with its prior's density, on one scale. A flat, low prior had little say.

    `parameters` is as for `posterior`.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> len(pb.plots.prior_posterior(idata).axes)
    3
    """
    fit = open_fit(idata)
    priors = fit.record.prior_of
    chosen, left_out = chosen_draws(fit, parameters)
    figure, panels = labelled_panels(list(chosen))
    keyed, missing = panels[0], False
    for axes, (label, draws) in zip(panels, chosen.items(), strict=True):
        low, high = _histogram(axes, draws.ravel())
        edges = np.linspace(low - (high - low) / 2, high + (high - low) / 2, 121)
        cdf = priors[label].cdf(edges) if label in priors and low < high else None
        if cdf is None:
            missing = True
            continue
        density = np.diff(cdf) / np.diff(edges)
        middle = np.where(density > 0, (edges[1:] + edges[:-1]) / 2, np.nan)
        top = axes.get_ylim()[1]
        axes.plot(
            middle, density, color=ALERT, linestyle="--", linewidth=1.5, label="prior", zorder=3
        )
        axes.set_ylim(-0.03 * top, np.clip(1.05 * density.max(), top, 2 * top))
        keyed = axes
    legend(keyed)
    no_curve = "A panel without a dashed line has a prior with no simple density."
    footnote(figure, [no_curve * missing, left_out])
    return figure


def _histogram(axes: Axes, draws: Array) -> tuple[float, float]:
    """Draw all but the far tails, as a density, and return the range."""
    low, high = np.quantile(draws, (0.002, 0.998))
    edges = np.unique(np.linspace(low, high, 31))
    if len(edges) > 1:
        height = np.histogram(draws, edges)[0] / len(draws) / np.diff(edges)
        axes.stairs(height, edges, fill=True, color=INNER, label="posterior")
    else:
        axes.axvline(low, color=MODEL, label="posterior")
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    return float(low), float(high)
