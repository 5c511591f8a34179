"""Where a prior, and not the data, decides a parameter, as sentences that say what to do.

The checks read each quantity's draws as normal scores under its prior, where the prior is N(0, 1).
"""

from dataclasses import replace

import numpy as np
from scipy import special

from pybstan.arrays import Array
from pybstan.errors import listing
from pybstan.model.terms import GroupEffects, Smooths, Term
from pybstan.results.fitted import Fitted
from pybstan.results.log_prior import PriorAtDraws, priors_at_draws
from pybstan.results.pointwise import log_likelihood

CONFLICT_Z = 3.0
"""The distance between the prior's centre and the data's estimate, in their joint sds."""
HELD_VARIANCE = 0.6
"""The share of the prior's variance that a posterior keeps when the data say next to nothing."""
HELD_SWAY = 0.8
"""The sd of a default t's log density over the draws; it is 0.92 under the prior itself."""


def prior_notes(fit: Fitted) -> list[str]:
    if not fit.record.has_current_priors:
        return []
    exempt = {p.name for p in fit.model.family.parameters if not p.needs_data}
    conflicts, held = [], []
    for label, one in priors_at_draws(fit).items():
        scores = _normal_scores(one)
        if one.prior.stated and _conflicts(fit, one, scores):
            low, high = np.quantile(one.quantity, (0.025, 0.975))
            conflicts.append(f"{one.prior} (the posterior lies from {low:.3g} to {high:.3g})")
        elif (one.prior.stated or label not in exempt) and _is_held(one, scores):
            held.append(label)
    notes = []
    if conflicts:
        notes.append(
            f"A stated prior conflicts with the data: {_in_full(conflicts)}. The estimate "
            "is a compromise that may suit neither. Check the prior's units and link scale, or "
            "widen or remove it."
        )
    if held:
        notes.append(
            f"Only the prior holds {listing(held)}: the data say little about "
            f"{'them' if len(held) > 1 else 'it'}, or limit one side only. Do not read such an "
            "estimate as a finding of the data; predictions near the fitted rows may still be "
            "sharp. Add rows that bear on it, or simplify the model."
        )
    return notes


def _in_full(items: list[str]) -> str:
    return "; ".join(items[:3]) + f"; and {len(items) - 3:,} more" * (len(items) > 3)


def _normal_scores(one: PriorAtDraws) -> Array:
    dist = one.prior.distribution.frozen()
    (low, high), (under, over) = dist.cdf(one.support), dist.sf(one.support)
    # Each tail is taken from its own side, where it keeps its digits.
    below, above = dist.cdf(one.quantity) - low, dist.sf(one.quantity) - over
    tail = np.minimum(below, above) / max(high - low, under - over, 1e-300)
    return np.asarray(np.sign(above - below) * special.ndtri(np.clip(tail, 1e-300, 0.5)))


def _is_held(one: PriorAtDraws, scores: Array) -> bool:
    """Whether the posterior is much like the prior, or runs out along a t's tail."""
    if scores.var() > HELD_VARIANCE:
        return True
    tailed = one.prior.distribution.location_scale is not None
    return tailed and bool(one.prior.distribution.log_density(one.quantity).std() > HELD_SWAY)


def _conflicts(fit: Fitted, one: PriorAtDraws, scores: Array) -> bool:
    """The prior predictive check of a normal model, or draws piled on an end of the prior.

    If the likelihood of a score is N(x, s^2), the posterior has mean m = x / (1 + s^2) and variance
    v = s^2 / (1 + s^2), and x is m / sqrt(1 - v) prior predictive sds from zero.
    """
    dist, quantity = one.prior.distribution.frozen(), one.quantity
    ends = (
        one.prior.distribution.support
        if one.prior.distribution.name in ("uniform", "triangular")
        else ()
    )
    term = next(term for term in fit.terms if one.prior.label in term.labels)
    # Zero is a natural limit of an sd or a parameter, but not of a coefficient.
    walls = [end for end in ends if end != 0 or term.variable == f"{term.name}_coef"]
    # A likelihood that peaks well beyond a wall leaves an exponential, whose mean is its sd.
    piled = 1.15 if one.prior.distribution.name == "uniform" else 1.5
    if scores.var() < 0.5 and any(
        abs(quantity.mean() - end) < piled * quantity.std() for end in walls
    ):
        return True
    # A vague prior has little mass under any small value, and yet does not disfavour it.
    centre = np.median(quantity)
    if (
        one.support[0] == 0
        and centre < dist.median()
        and dist.pdf(centre) >= dist.pdf(dist.median())
    ):
        return False
    error = 8 / fit.size
    learned = float(max(1 - scores.var(), 0) + np.sqrt(2 * error))
    if scores.var() > HELD_VARIANCE:
        learned = min(learned, _conditional_information(fit, term, one.prior.label))
    return bool(abs(scores.mean()) > CONFLICT_Z * np.sqrt(learned + error))


def _conditional_information(fit: Fitted, term: Term, label: str) -> float:
    """The log-likelihood's curvature over one posterior sd of a label, with the others held.

    That is at least 1 - v, which Monte Carlo error hides under a very narrow prior.
    """
    model = fit.model
    if isinstance(term, GroupEffects | Smooths) or model.family.derive:
        return np.inf
    name, j = term.variable, None if label == term.variable else term.labels.index(label)
    draws = {key: np.median(x, axis=0)[None].repeat(3, axis=0) for key, x in fit.draws.items()}
    step = fit.draws[name][:, j].std() * np.array([-0.5, 0, 0.5])
    draws[name][:, j] += step if j is not None else step[:, None]
    counted = np.flatnonzero(model.likelihood_weight)
    try:
        with np.errstate(all="ignore"):
            each = log_likelihood(replace(fit, draws=draws), counted)
            curvature = 4 * abs(each @ model.likelihood_weight[counted] @ [1, -2, 1])
    except ValueError:  # The medians are no valid set of parameters.
        return np.inf
    curvature *= model.counted_per_stored
    return float(curvature) if np.isfinite(curvature) else np.inf
