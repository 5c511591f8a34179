"""The capability histogram: the data and the fitted process against the specification limits."""

import numpy as np
from matplotlib.figure import Figure

from pybstan.analysis.overall import (
    Specification,
    basis_text,
    checked_specification,
    process_capability,
)
from pybstan.analysis.prediction import sampled_pool
from pybstan.analysis.query import query_of
from pybstan.arrays import Array
from pybstan.plots.picture import plot
from pybstan.plots.shape import bound_text, sample_of
from pybstan.plots.style import (
    ALERT,
    FAINT,
    MODEL,
    canvas,
    footnote,
    legend,
    plain,
    specification_lines,
)
from pybstan.results.fitted import Fitted, InferenceData, open_fit

GRID = 90


@plot
def capability(
    idata: InferenceData, *, lsl: float | None = None, usl: float | None = None
) -> Figure:
    """The histogram of y, with the fitted density of the whole process and the limits.

    The footnote gives the share out of spec and Ppk, as ``pb.capability(by=True)`` does.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.capability(idata, usl=0.8).axes[0].texts[0].get_text()
    'USL 0.8'
    """
    limits, fit = checked_specification(lsl, usl), open_fit(idata)
    found = process_capability(idata, limits, True, progress=False)
    share, ppk, _ = found.shown().iloc[0]
    words = f"{basis_text(fit, found.reading)}: {share} out of spec, and Ppk {ppk}."
    return histogram(fit, limits, f"{words} Brackets hold 95% intervals.")


def histogram(fit: Fitted, limits: Specification, words: str = "") -> Figure:
    sample = sample_of(fit)
    edges, ((seen,), (seen_on,)) = sample.edges, sample.shares(sample.y[None])
    given, reach = [x for x in limits if x is not None], 0.12 * np.ptp(edges)
    low = max(min(edges[0], min(given) - reach), sample.rows.lower.min())
    high = min(max(edges[-1], max(given) + reach), sample.rows.upper.max())
    # The data's range keeps its detail, however far off a limit lies.
    grid = np.linspace(edges[0], edges[-1], GRID)
    step = grid[1] - grid[0]
    beyond = np.linspace(low, high, GRID)
    grid = np.sort(
        np.r_[grid, beyond[(beyond < grid[0] - step / 2) | (beyond > grid[-1] + step / 2)]]
    )
    cdf, masses = _process(fit, grid)
    middle, density = (grid[1:] + grid[:-1]) / 2, np.maximum(np.diff(cdf), 0) / np.diff(grid)

    figure, (axes,) = canvas()
    height = seen / np.diff(edges)
    axes.stairs(height, edges, fill=True, color=FAINT, alpha=0.55, label="data")
    axes.plot(middle, density, color=MODEL, linewidth=1.8, label="fitted process")
    label: str | None = "out of spec"
    for limit, sign in zip(limits, (-1, 1), strict=True):
        if limit is not None and len(out := middle[sign * (middle - limit) > 0]):
            x = np.sort(np.r_[out, np.clip(limit, middle[0], middle[-1])])
            shade = np.interp(x, middle, density)
            axes.fill_between(x, shade, color=ALERT, alpha=0.45, linewidth=0, label=label)
            label = None
    specification_lines(axes, limits, upright=True)
    axes.use_sticky_edges = False
    top = min(axes.get_ylim()[1], 2 * height.max()) or None
    axes.set(xlabel=plain(fit.model.response), ylabel="density", ylim=(0, top), yticks=[])
    legend(axes, 3)
    on_bounds = [
        f"Exactly {bound_text(fit, side)}, and not drawn: {seen_on[side]:.1%} of the rows "
        f"(model: {masses[side]:.1%})."
        for side in (0, 1)
        if seen_on[side] or masses[side]
    ]
    footnote(figure, [words, *on_bounds, *sample.remarks])
    return figure


def _process(fit: Fitted, grid: Array) -> tuple[Array, Array]:
    """The predictive CDF of the pooled rows without its point masses, and those masses."""
    query = query_of(fit.thinned(400), None, by=True)
    cdf, masses, total = np.zeros(len(grid)), np.zeros(2), 0
    for count, dist in sampled_pool(query, query.parts[0], fit.generator("process")):
        own, total = dist.cdf(grid[:, None]), total + count
        for side, bound in enumerate(dist.support()):
            own = own - dist.mass(bound) * (grid[:, None] >= bound)
            masses[side] += np.sum(dist.mass(bound))
        cdf += own.sum(axis=1)
    return cdf / total, masses / total
