"""The estimates of a fit's parameters, and their priors."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pybstan.analysis.options import interval_ends, known_options
from pybstan.model.posterior import labelled_draws
from pybstan.model.terms import Smooths
from pybstan.notebook import without_maths
from pybstan.results.convergence import mixing_table
from pybstan.results.fitted import InferenceData, open_fit, record_of
from pybstan.rounding import figure


@known_options
def summary(
    idata: InferenceData, *, prob: float = 0.95, group_effects: bool = True
) -> pd.DataFrame:
    """The estimates, one row per label such as ``mu_coef[speed]`` or ``phi``.

    Without `group_effects`, single groups' effects are left out; their sds stay. A smooth shows
    its sd, and not its basis weights.

    Returns
    -------
    pandas.DataFrame
        `mean`, `sd`, `lower` and `upper` of an equal-tailed interval of mass `prob`, `mcse` of
        the mean, `ess_bulk`, `ess_tail` and `r_hat`. A constant has no ESS or R-hat.

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> list(pb.summary(idata).index)
    ['mu_coef[Intercept]', 'mu_coef[log(income)]', 'phi']
    """
    ends, fit = interval_ends(prob), open_fit(idata)
    left_out = [] if group_effects else [f"{term.prefix}_effect" for term in fit.group_terms]
    left_out += [term.weights for term in fit.terms if isinstance(term, Smooths)]
    posterior = fit.posterior.drop_vars(left_out)
    labels, draws = labelled_draws(posterior)
    draws = draws.reshape(len(labels), -1)
    lower, upper = np.quantile(draws, ends, axis=1)
    # Deviations from one draw keep a constant exact, and the digits of a large mean.
    deviation = draws - draws[:, :1]
    columns = {
        "mean": draws[:, 0] + deviation.mean(axis=1),
        "sd": deviation.std(axis=1, ddof=min(1, fit.size - 1)),
        "lower": lower,
        "upper": upper,
    }
    mixing = mixing_table(posterior, fit.record.run.details).drop(columns="ess_mean")
    return _shown_by(estimates_html, pd.concat([pd.DataFrame(columns, labels), mixing], axis=1))


def as_figures(table: pd.DataFrame) -> pd.DataFrame:
    """A summary as text, with each estimate to the digits that its sd gives meaning."""
    shown = {
        name: list(map(figure, table[name], table["sd"], strict=True))
        for name in ("mean", "sd", "lower", "upper", "mcse")
        if name in table and "sd" in table
    }
    for name, digits in (("ess_bulk", 0), ("ess_tail", 0), ("r_hat", 3)):
        if name in table:
            shown[name] = [f"{x:.{digits}f}" for x in table[name]]
    return table.assign(**shown).replace("nan", "-")


def estimates_html(table: pd.DataFrame) -> str:
    return _html(as_figures(table))


def _html(table: pd.DataFrame) -> str:
    return without_maths(table.to_html(max_rows=pd.get_option("display.max_rows"), border=0))


def _shown_by(html: Callable[[pd.DataFrame], str], table: pd.DataFrame) -> pd.DataFrame:
    """A plain DataFrame, with all its digits, that a notebook shows in its own way."""
    table._repr_html_ = partial(html, table)
    return table


@known_options
def priors(idata: InferenceData) -> pd.DataFrame:
    """The priors in force: per label, the quantity that it is `about`, its `prior` and `source`."""
    found = record_of(idata).priors
    rows = [(one.about, one.shown, "stated" if one.stated else "default") for one in found]
    labels = [one.label for one in found]
    return _shown_by(_html, pd.DataFrame(rows, labels, ["about", "prior", "source"]))
