"""Rows with a far x that a robust family could not set aside.

Setting a row aside costs a t more the further it lies. Past a few such rows the posterior prefers
a flat line through them, and is then sharp about a slope that no other row supports.
"""

import numpy as np
from scipy import special

from pybstan.errors import InputError, advice, listing
from pybstan.model.leverage import VERY_FAR_WEIGHT, spreads_and_weights
from pybstan.model.predictive import Predictive
from pybstan.table.columns import rows_named

CHANCE, LEAST_EXPLAINED = 1e-4, 0.02
MOST_ROWS, MOST_DRAWS = 5000, 20


def far_row_problems(fit: Predictive) -> list[str]:
    """An F test of whether the other rows' ranks still follow a column that has far values."""
    model = fit.model
    design, weight = model.designs.get(model.family.location.name), model.likelihood_weight
    if not model.family.robust or design is None or not weight.any():
        return []
    far = (spreads_and_weights(design, model.design_weight)[1] < VERY_FAR_WEIGHT) & (weight > 0)
    rows = model.observations
    rest = np.flatnonzero(~far & (weight > 0))
    if not far.any() or not len(rest):
        return []
    rest = rest[:: -(-len(rest) // MOST_ROWS)]
    try:
        dist = fit.thinned(MOST_DRAWS).distribution(fit.rows(), rest)
        # A censored or rounded row takes its expected rank, whose mean is also 1/2 at any x.
        rank = (dist.cdf(rows.low[rest]) + dist.cdf(rows.high[rest])).mean(axis=0) / 2
    except InputError:  # A link has left its range in rounding.
        return []
    x, weight = design.matrix[rest], weight[rest]
    beyond = np.abs(design.matrix[far] - np.median(x, axis=0)).max(axis=0) > 1.01 * np.ptp(
        x, axis=0
    )
    if not beyond.any():
        return []
    x = x[:, beyond]
    x = x - np.average(x, axis=0, weights=weight)
    centred = np.sqrt(weight) * (rank - np.average(rank, weights=weight))
    fitted = np.linalg.qr(x * np.sqrt(weight)[:, None])[0].T @ centred
    explained = fitted @ fitted / (centred @ centred + 1e-300)
    # Repeats of a row say nothing more about whether the rows agree.
    spare = min(weight.sum(), weight.sum() ** 2 / (weight @ weight)) - beyond.sum() - 1
    if spare < 1 or explained < LEAST_EXPLAINED:
        return []
    if special.betainc(spare / 2, beyond.sum() / 2, max(1 - explained, 0)) > CHANCE:
        return []
    names = listing([f'"{design.columns[j]}"' for j in np.flatnonzero(beyond)])
    dropping = advice(" and pass {missing:drop}") if model.spec.missing != "drop" else ""
    return [
        f"Far values of {names} in {rows_named(model.table.index, far)} decide the fit, and the "
        "other rows disagree with it. If they are codes for a missing value, blank them"
        + dropping
        + ". If they are real, put the predictor on a scale that draws them in."
    ]
