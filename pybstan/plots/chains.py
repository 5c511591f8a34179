"""Pictures of how well the chains mix."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import rankdata

from pybstan.plots.picture import plot
from pybstan.plots.style import ALERT, CHAINS, DATA, canvas, footnote, plain
from pybstan.plots.subsets import Labels, chosen_draws
from pybstan.results.fitted import InferenceData, group_of, open_fit

MOST_STEPS = 1000


def labelled_panels(labels: list[str]) -> tuple[Figure, list[Axes]]:
    """One titled panel for each parameter."""
    figure, panels = canvas(len(labels), columns=2, height=1.55)
    for axes, label in zip(panels, labels, strict=True):
        axes.set_title(plain(label, 32), fontsize=9.5)
    return figure, panels


@plot
def trace(idata: InferenceData, parameters: Labels = None) -> Figure:
    """Each chain's draws in order, with divergent transitions marked.

    Parameters
    ----------
    parameters
        Labels of `summary`, or variables such as ``"mu_coef"``. The first 12 are drawn.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.trace(idata, "phi").axes[0].get_title()
    'phi'
    """
    fit = open_fit(idata)
    chosen, left_out = chosen_draws(fit, parameters)
    count = fit.posterior.sizes["draw"]
    steps = np.arange(0, count, -(-count // MOST_STEPS))
    thickness = 0.4 if len(steps) > 300 else 0.8
    stats = group_of(idata, "sample_stats")
    divergent = np.nonzero(np.atleast_2d(stats.get("diverging", False)))[1]
    figure, panels = labelled_panels(list(chosen))
    for axes, draws in zip(panels, chosen.values(), strict=True):
        axes.set_prop_cycle(color=CHAINS)
        axes.plot(steps, draws[:, steps].T, linewidth=thickness, alpha=0.75, rasterized=True)
        if len(divergent):
            foot = axes.get_xaxis_transform()
            axes.plot(
                np.unique(divergent),
                0.03 + 0 * np.unique(divergent),
                "|",
                color=ALERT,
                transform=foot,
            )
    remarks = [
        "Draws in order, one colour a chain.",
        "Ticks at the foot mark divergent transitions." * bool(len(divergent)),
        f"{len(steps):,} of each chain's {count:,} draws are shown." * (len(steps) < count),
    ]
    footnote(figure, [*remarks, left_out])
    return figure


@plot
def ranks(idata: InferenceData, parameters: Labels = None) -> Figure:
    """Each chain's histogram of its draws' ranks among all draws, which is flat if chains agree.

    A single chain is split into halves. `parameters` is as for `trace`.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> len(pb.plots.ranks(idata).axes)
    3
    """
    fit = open_fit(idata)
    chosen, left_out = chosen_draws(fit, parameters)
    single = fit.posterior.sizes["chain"] == 1 and fit.size > 1
    edges = np.linspace(0, 1, 11)
    figure, panels = labelled_panels(list(chosen))
    for axes, draws in zip(panels, chosen.values(), strict=True):
        shares = (rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
        for i, own in enumerate(np.array_split(shares[0], 2) if single else shares):
            height = np.histogram(own, edges, density=True)[0]
            axes.stairs(height, edges, baseline=None, color=CHAINS[i % len(CHAINS)], linewidth=1.1)
        axes.axhline(1, color=DATA, linewidth=0.7, linestyle=":")
        axes.set(ylim=(0, max(2.0, axes.get_ylim()[1])), xticks=[0, 0.5, 1], yticks=[0, 1])
    what = "each half of the one chain" if single else "each chain"
    footnote(figure, [f"Ranks of {what} among all draws. Lines near 1 agree.", left_out])
    return figure
