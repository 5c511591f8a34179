"""Signs that the model does not suit the data, as sentences that say what to try.

A sign must be both unlikely by chance and large enough to matter, so that neither a small sample
nor a huge one raises it for nothing.
"""

import numpy as np
from scipy import special

from pybstan.analysis.autocorrelation import autocorrelation_notes
from pybstan.analysis.remedies import as_mass, other_shape
from pybstan.analysis.scores import normal_scores
from pybstan.analysis.shares import levels_at_a_limit, share_notes
from pybstan.arrays import Array
from pybstan.errors import advice
from pybstan.families.base import Kind
from pybstan.model.model import Model
from pybstan.model.terms.threshold import thresholds
from pybstan.results.fitted import Fitted
from pybstan.table.response import if_on_a_limit

CHANCE = 0.005
LEAST_ROWS = 20
LEAST_SKEW = 0.3
LEAST_KURTOSIS = 0.6
LEAST_PILE = 0.005
NEAR_BOUND = 0.01
"""The share of the range that counts as next to a bound."""
LEAST_NEGATIVE = 0.001


def misfit_notes(fit: Fitted, progress: bool) -> list[str]:
    model, scores, few = fit.model, normal_scores(fit, progress), fit.thinned(100)
    weight = model.likelihood_weight
    return [
        *_shape(model, _equally_weighted(scores, weight)),
        *_pile_up(few, upper=False),
        *_pile_up(few, upper=True),
        *share_notes(fit),
        *levels_at_a_limit(model),
        *autocorrelation_notes(model, scores),
        *_negative_values(few),
        *(note for term in thresholds(model) for note in term.notes()),
    ]


def _even_picks(weight: Array, count: int) -> Array:
    """Positions at evenly spaced points of the cumulative weight."""
    return np.searchsorted(np.cumsum(weight), (np.arange(count) + 0.5) * weight.sum() / count)


def _equally_weighted(scores: Array, weight: Array) -> Array:
    """A sample with the scores' weighted distribution, of Kish's effective size."""
    order, count = np.argsort(scores), min(weight.sum() ** 2 / (weight @ weight), weight.sum())
    return scores[order][_even_picks(weight[order], round(count))]


def _shape(model: Model, scores: Array) -> list[str]:
    from scipy import stats

    family = model.family
    if len(scores) < LEAST_ROWS or np.ptp(scores) == 0:
        return []
    skew, kurtosis, sd = stats.skew(scores), stats.kurtosis(scores), scores.std()
    skewed = abs(skew) > LEAST_SKEW and stats.skewtest(scores).pvalue < CHANCE
    tailed = abs(kurtosis) > LEAST_KURTOSIS and stats.kurtosistest(scores).pvalue < CHANCE
    if skewed and skew < 0 and family.log_excess:
        if model.spec.bounds[0] is not None:
            return [
                f"The residuals are left-skewed (skewness {skew:.2f}): above its floor, family "
                f'"{family.name}" is more skewed to the right than the data, so it does not suit '
                + advice(
                    "them. Try {family:truncated_normal} with the same bound, or lower the floor."
                )
            ]
        return [
            f"The data are left-skewed (residual skewness {skew:.2f}), and family "
            f'"{family.name}" can only be skewed to the right, so it does not suit them. Try '
            + advice('{family:beta} or "truncated_normal" with an upper bound, or fit -y.')
        ]
    notes = []
    if skewed:
        way_out = other_shape(model, "skewed to the right" if skew > 0 else "skewed to the left")
        notes.append(
            f"The residuals are skewed to the {'right' if skew > 0 else 'left'} (skewness "
            f"{skew:.2f}), so the shape is wrong and tail probabilities will be off. " + way_out
        )
    if tailed and kurtosis > 0:
        notes.append(
            f"The residuals have heavy tails or outliers (excess kurtosis {kurtosis:.2f}), so "
            "extreme values are likelier than the model says. " + other_shape(model, "heavy tails")
        )
    elif tailed:
        notes.append(
            f"The residuals have light tails or two peaks (excess kurtosis {kurtosis:.2f}), so "
            "the shape is wrong. " + other_shape(model, "light tails")
        )
    # A family with a parameter for its spread matches that of the data, whatever their shape.
    fixed_spread = family.dispersion is None
    if fixed_spread and abs(np.log(sd)) > max(0.1, 3 / np.sqrt(2 * len(scores))):
        notes.append(
            f"The residuals have sd {sd:.2f} instead of 1, so the shape is wrong: the data are "
            f"{'less' if sd < 1 else 'more'} spread out than this family can be. "
            + other_shape(model, "spread")
        )
    return notes


def _mean_probability(fit: Fitted, low: Array | float, high: Array | float) -> float:
    """The share of the rows that the model expects in (low, high], from up to 1,000 of them.

    A series needs them all, since the few that follow an extreme value hold most of the share.
    """
    weight = fit.model.likelihood_weight
    part, count = np.unique(
        _even_picks(weight, len(weight) if fit.model.dependence else 1000), return_counts=True
    )
    ends = (np.broadcast_to(end, len(weight))[part] for end in (low, high))
    inside = np.exp(fit.given_earlier(part).log_interval(*ends))
    return float(np.average(inside.mean(axis=0), weights=count))


def _pile_up(fit: Fitted, upper: bool) -> list[str]:
    """More rows at y's extreme value, or next to a bound, than the model expects."""
    model = fit.model
    seen, weight = model.observations, model.likelihood_weight
    measured = (weight > 0) & np.isfinite(seen.high - seen.low)
    measured &= np.isin(seen.kind, (Kind.EXACT, Kind.INTERVAL))
    values = np.unique(seen.y[measured])
    if len(values) < 2:
        return []
    extreme, bound = values[-1 if upper else 0], seen.upper if upper else seen.lower
    tied = measured & (seen.y == extreme)
    # Ties are natural in rounded data, whose step is about the smallest gap between two values.
    half = max(np.diff(values).min(), (seen.high - seen.low)[tied].max()) / 2
    where = f"at its {'largest' if upper else 'smallest'} value, {extreme:.12g}"
    places = [(where, tied, extreme - half, extreme + half)]
    if np.isfinite(bound).all():
        width = seen.upper - seen.lower
        reach = NEAR_BOUND * np.where(np.isfinite(width), width, np.ptp(values))
        low, high = (bound - reach, bound) if upper else (bound, bound + reach)
        near = measured & (seen.low >= low if upper else seen.high <= high)
        where = f"on or next to the {'upper' if upper else 'lower'} bound"
        places.append((where, near, low, np.nextafter(high, -np.inf)))
    for where, piled, low, high in places:
        rest, count = weight[~piled], weight[piled].sum()
        unit = max(1, rest @ rest / rest.sum()) if rest.any() else 1
        if count < max(3 * unit, LEAST_PILE * weight.sum()):
            continue
        expected = weight.sum() * _mean_probability(fit, low, high)
        chance = special.gammainc(count / unit, expected / unit)
        if count > 1.5 * expected and chance < CHANCE / 5:
            return [
                f'"{model.response}" piles up {where}: {count:,.0f} rows, where the model expects '
                f"{expected:,.1f}." + as_mass(model, upper) + if_on_a_limit(model.spec)
            ]
    return []


def _negative_values(fit: Fitted) -> list[str]:
    model = fit.model
    open_floor = model.family.bounds == "floor" and model.spec.bounds[0] is None
    if not open_floor or (model.observations.y[model.likelihood_weight > 0] <= 0).any():
        return []
    if (share := _mean_probability(fit, -np.inf, 0)) < LEAST_NEGATIVE:
        return []
    return [
        f'Every "{model.response}" is positive, but the model gives P(y < 0) = {share:.2g}. If y '
        + advice("cannot be negative, fit with {bounds}.", bounds=(0, None))
    ]
