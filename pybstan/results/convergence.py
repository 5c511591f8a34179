"""Whether the computation can be trusted, as plain sentences that say what to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from pybstan.arrays import Array
from pybstan.errors import advice, listing
from pybstan.model.far_rows import far_row_problems
from pybstan.model.model import Model
from pybstan.model.posterior import labelled_draws
from pybstan.model.predictive import Predictive
from pybstan.model.terms.threshold import thresholds
from pybstan.threads import warnings_lock

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_MC_ERROR = 0.05
"""As a share of the posterior sd: the rule of Dedecius and Ettler."""
MIN_BFMI = 0.3
MAX_K_HAT, GOOD_K_HAT = 0.7, 0.5
USE_NUTS = advice("Fit with {method:nuts}.")


def mixing_table(posterior: xr.Dataset, details: Mapping[str, Any]) -> pd.DataFrame:
    """Per label: `mcse`, `ess_bulk`, `ess_tail` and `r_hat`, and `ess_mean`, which gives the mcse.

    A constant has none of them. Resampled draws are worth no more than their weights' `ess`.
    """
    labels, draws = labelled_draws(posterior)
    table = pd.DataFrame(np.nan, labels, ["mcse", "ess_bulk", "ess_tail", "r_hat", "ess_mean"])
    moves = np.ptp(draws, axis=(1, 2)) > 0
    table.loc[~moves, "mcse"] = 0.0
    if not moves.any() or draws.shape[2] < 4:
        return table
    # ArviZ takes any spread under 1e-15 for a constant, so it gets standardised draws.
    draws = draws[moves]
    sd = draws.std(axis=(1, 2), ddof=1)
    draws = (draws - draws.mean(axis=(1, 2), keepdims=True)) / sd[:, None, None]
    most = details.get("ess", np.inf)
    with warnings_lock, np.errstate(all="ignore"):
        bulk = np.minimum(array_stats.ess(draws, method="bulk"), most)
        tail = np.minimum(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), most)
        mean = np.minimum(array_stats.ess(draws, method="mean"), most)
        r_hat = array_stats.rhat(draws if draws.shape[1] > 1 else _halves(draws))
    table.loc[moves] = np.column_stack([sd / np.sqrt(mean), bulk, tail, r_hat, mean])
    return table


def _halves(draws: Array) -> Array:
    half = draws.shape[2] // 2
    return draws[:, 0, : 2 * half].reshape(len(draws), 2, half)


@dataclass(frozen=True)
class Verdict:
    """The problems, whether more care might cure them, the least ESS, and the figures."""

    problems: list[str]
    worth_retrying: bool
    ess: float
    checks: dict[str, float]


def assess(
    model: Model,
    groups: Mapping[str, xr.Dataset],
    details: Mapping[str, Any],
    mixed: Sequence[str] = (),
) -> Verdict:
    """The variables in `mixed` are known to mix as well as the others."""
    posterior, stats = groups["posterior"], groups["sample_stats"]
    table = mixing_table(posterior.drop_vars(mixed), details)
    if "ess" in details:  # Resampled draws are no Markov chains, which could disagree.
        table["r_hat"] = np.nan
    draws = posterior.sizes["draw"]
    total = posterior.sizes["chain"] * draws
    checks = _checks(table, stats, details)
    sampler = _sampler_problems(checks, total, details.get("max_depth"))
    more = "Ask for more draws, or state narrower priors, or simplify the model."
    if "k_hat" in details and "update" not in details:
        more = advice("Ask for more draws, or fit with {method:nuts}.")
    mixing = _mixing_problems(table, more)
    if draws < 4:
        mixing.append(
            "With under 4 draws a chain, convergence cannot be judged. Ask for more draws."
        )
    of_data = data_problems(model, posterior)
    problems = _approximation_problems(details) + sampler + mixing + of_data
    ess = table[["ess_bulk", "ess_tail", "ess_mean"]].min().min()
    # A short run fails the fixed thresholds by chance alone, and another attempt would too.
    slow = ess < min(MIN_ESS, total / 8) or table["r_hat"].max() > 1 + max(0.01, 10 / draws)
    return Verdict(problems, bool(sampler or slow) and not of_data, float(ess), checks)


def _checks(table: pd.DataFrame, stats: xr.Dataset, details: Mapping[str, Any]) -> dict[str, float]:
    checks = {
        "max_r_hat": float(table["r_hat"].max()),
        "min_ess": float(table[["ess_bulk", "ess_tail"]].min().min()),
        "max_mc_error": float(table["ess_mean"].min() ** -0.5),
    }
    if "diverging" in stats:
        checks["divergences"] = int(stats["diverging"].sum())
        checks["tree_depth_hits"] = int((stats["tree_depth"] >= details["max_depth"]).sum())
        if stats.sizes.get("draw", 0) > 10:
            checks["min_bfmi"] = float(array_stats.bfmi(np.atleast_2d(stats["energy"])).min())
    if details.get("k_hat") is not None:
        checks["k_hat"] = float(details["k_hat"])
    if "acceptance_rate" in stats:
        checks["acceptance_rate"] = float(stats["acceptance_rate"].mean())
    return {name: value for name, value in checks.items() if not np.isnan(value)}


def data_problems(model: Model, posterior: xr.Dataset) -> list[str]:
    """Where a few rows have captured the posterior, which no more careful sampling can cure."""
    fit = Predictive.of(model, posterior)
    return [x for term in thresholds(model) for x in term.problems(fit)] + far_row_problems(fit)


def _mixing_problems(table: pd.DataFrame, more: str) -> list[str]:
    problems = []

    def worst(values: pd.Series, bad: pd.Series, digits: int) -> str:
        ranked = values[bad].sort_values(ascending=digits == 0)
        return listing([f"{label} ({value:.{digits}f})" for label, value in ranked.items()], 3)

    if (bad := table["r_hat"] > MAX_R_HAT).any():
        problems.append(
            f"The chains disagree: R-hat is over {MAX_R_HAT} for "
            f"{worst(table['r_hat'], bad, 3)}. " + more
        )
    ess = table[["ess_bulk", "ess_tail"]].min(axis=1)
    if (bad := ess < MIN_ESS).any():
        problems.append(
            f"The effective sample size (ESS) is under {MIN_ESS} for {worst(ess, bad, 0)}, so "
            f"intervals are imprecise. " + more
        )
    share = table["ess_mean"] ** -0.5
    if (bad := share > MAX_MC_ERROR).any():
        problems.append(
            f"The Monte Carlo error is over {MAX_MC_ERROR:.0%} of the posterior sd for "
            f"{worst(share, bad, 3)}. " + more
        )
    return problems


def _sampler_problems(checks: dict[str, float], total: int, depth: int | None) -> list[str]:
    problems = []
    if count := checks.get("divergences"):
        problems.append(
            f"{count:,} of {total:,} transitions were divergent, so part of the posterior may be "
            "missing. State narrower priors, simplify the model, or try a family that suits the "
            "data better."
        )
    if (count := checks.get("tree_depth_hits", 0)) > 0.01 * total:
        problems.append(
            f"{count:,} of {total:,} transitions reached the largest tree depth, {depth}. Raise "
            + advice("{max_depth!s}, or state narrower priors.")
        )
    if (bfmi := checks.get("min_bfmi", 1)) < MIN_BFMI:
        problems.append(
            f"A chain's E-BFMI is {bfmi:.2f}, under {MIN_BFMI}, so it explored the tails poorly. "
            "State narrower priors on the scale parameters."
        )
    return problems


def _approximation_problems(details: Mapping[str, Any]) -> list[str]:
    problems: list[str] = []
    if not details.get("k_hat", 0) <= MAX_K_HAT:
        problems.append(
            f"The approximation misses part of the posterior: its Pareto k-hat is "
            f"{details['k_hat']:.2f}, over {MAX_K_HAT}, and its intervals may be too "
            f"narrow. " + USE_NUTS
        )
    if details.get("rival_modes"):
        problems.append(
            "The posterior has several modes of similar height, and this method sees one. "
            + USE_NUTS
        )
    return problems
