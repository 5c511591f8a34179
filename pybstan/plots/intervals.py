"""Estimates as points with intervals: coefficients, and average effects in y's units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pybstan.analysis.contrasts import effects
from pybstan.analysis.options import interval_ends
from pybstan.analysis.readings import Groups
from pybstan.errors import InputError
from pybstan.formula.design import INTERCEPT
from pybstan.model.posterior import labelled_draws
from pybstan.plots.picture import plot
from pybstan.plots.style import DATA, MODEL, canvas, footnote, percent, plain
from pybstan.plots.subsets import Labels, chosen_draws, is_group_effect, written_out
from pybstan.results.fitted import InferenceData, open_fit, thinned

MOST_LINES = 40
MOST_COLUMNS = 8
EFFECT_DRAWS = 1000


@plot
def coefficients(idata: InferenceData, parameters: Labels = None, *, prob: float = 0.95) -> Figure:
    """Posterior means with credible intervals, on one axis.

    Parameters
    ----------
    parameters
        Labels of `summary`, or variables such as ``"mu_g_effect"``; the first 40 are drawn. By
        default the slopes, or where there are none, every parameter.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.coefficients(idata).axes[0].get_yticklabels()[0].get_text()
    'mu_coef[log(income)]'
    """
    ends, fit = interval_ends(prob), open_fit(idata)
    slopes = [
        label
        for label, draws in zip(*labelled_draws(fit.posterior), strict=True)
        if label.partition("[")[0].endswith("_coef")
        and label.partition("[")[2] != f"{INTERCEPT}]"
        and np.ptp(draws) > 0
    ]
    chosen, left_out = chosen_draws(fit, parameters, MOST_LINES, slopes or None)
    table = pd.DataFrame([[x.mean(), *np.quantile(x, ends)] for x in chosen.values()], list(chosen))
    figure, (axes,) = canvas(height=0.9 + 0.19 * len(table))
    _forest(axes, table, zero=all(label in slopes or is_group_effect(label) for label in chosen))
    axes.set_xlabel(f"mean and {percent(prob)} interval")
    scale = "Coefficients are on the link's scale, per unit of their own column."
    footnote(figure, [scale * any("_coef[" in label for label in chosen), left_out])
    return figure


@plot
def effect(idata: InferenceData, column: str | None = None, *, prob: float = 0.95) -> Figure:
    """The result of `effects`: the average change in the mean of y, in y's units.

    Parameters
    ----------
    column
        A predictor. By default, each of the first eight has a panel.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> pb.plots.effect(idata, "income").axes[0].get_yticklabels()[0].get_text()
    'income, per unit'
    """
    interval_ends(prob)
    tables, remarks = average_effects(idata, None if column is None else [column], prob)
    lines = [min(len(table), MOST_LINES) for table in tables]
    figure, panels = canvas(len(tables), height=(0.5 + 0.24 * sum(lines)) / len(tables) + 0.5)
    panels[0].get_gridspec().set_height_ratios([count + 0.5 for count in lines])  # type: ignore[union-attr]
    for axes, table in zip(panels, tables, strict=True):
        _forest(axes, table[:MOST_LINES], zero=True)
        if len(table) > MOST_LINES:
            remarks.append(f"The first {MOST_LINES} of {len(table):,} levels are shown.")
    panels[-1].set_xlabel(f"change in mean {plain(open_fit(idata).model.response, 30)}")
    footnote(figure, [f"Lines are {percent(prob)} intervals.", *remarks])
    return figure


def average_effects(
    idata: InferenceData, columns: Sequence[str] | None, prob: float = 0.95
) -> tuple[list[pd.DataFrame], list[str]]:
    """Each column's `effects` at a bounded cost, labelled in words, and remarks on how."""
    fit = open_fit(idata)
    model, remarks = fit.model, []
    columns = model.predictors(grouping=False) if columns is None else columns
    if not columns:
        raise InputError("The model has no predictor, so there is no effect to show.")
    if len(columns) > MOST_COLUMNS:
        remarks.append(f"The first {MOST_COLUMNS} of {len(columns):,} predictors are shown.")
    columns, types = columns[:MOST_COLUMNS], model.spec.types
    contrasts = sum(model.table[c].nunique() if types.get(c) == "label" else 1 for c in columns)
    most, rows, over = int(np.clip(4000 // contrasts, 200, 2000)), None, "the fitted rows"
    if len(model.table) > most:
        picked = written_out(fit, most)[0]
        rows = model.table.iloc[picked]
        rows = rows.drop(
            columns=[
                name for name in [model.spec.weights] if name and name not in model.predictors()
            ]
        )
        rows = rows.drop(
            columns=list(set(model.groupings) - set(model.needed(model.group_columns)))
        )
        over = f"a random {len(picked):,} of the fitted rows"
    few = thinned(idata, EFFECT_DRAWS)
    if others := [name for name in model.groupings if name not in columns]:
        over += f" and the population of groups ({' and '.join(others)})"
    remarks.append(f"Averaged over {over}, with {open_fit(few).size:,} draws.")
    tables, refusals = [], []
    for column in columns:
        groups: Groups = "average" if column in model.predictors(grouping=False) else None
        try:
            table = effects(few, column, rows, prob=prob, groups=groups, progress=False)
        except InputError as error:
            refusals.append(f'"{column}" is left out. {error}')
            if len(refusals) == len(columns):
                raise
            continue
        unit = {"number": ", per unit", "date": ", per day"}.get(types[column], "")
        unit *= not model.fixed_levels(column)
        tables.append(table.iloc[:, :4].set_axis(table.index + unit))
    if any(types[column] in ("label", "flag") for column in columns):
        remarks.append("A factor's levels are set against its first.")
    return tables, remarks + refusals


def _forest(axes: Axes, table: pd.DataFrame, zero: bool) -> None:
    """A line for each row of a table of points, lower ends and upper ends."""
    point, lower, upper = table.to_numpy().T[:3]
    lines = np.arange(len(table))
    if zero:
        axes.axvline(0, color=DATA, linewidth=0.7, linestyle=":")
    axes.hlines(lines, lower, upper, MODEL, linewidth=1.8)
    axes.plot(point, lines, "o", color=MODEL, markersize=5)
    axes.set_yticks(lines, [plain(label, 32) for label in table.index])
    axes.set_ylim(len(table) - 0.4, -0.6)
    axes.locator_params("x", nbins=4)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
