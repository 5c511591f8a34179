"""Rows with a far x that a robust family could not set aside.

Setting a row aside costs a t more the further it lies. Past a few such rows the posterior prefers
a flat line through them, and is then sharp about a slope that no other row supports.
"""

import numpy as np
import xarray as xr
from scipy import special

from pybstan.errors import InputError, listing
from pybstan.model.fitted import with_draws
from pybstan.model.leverage import FAR, spreads_and_weights
from pybstan.model.model import Model
from pybstan.model.table import rows_named

VERY_FAR = 15.0
"""In spreads from a column's median."""
CHANCE, LEAST_EXPLAINED = 1e-4, 0.02
MOST_ROWS, MOST_DRAWS = 5000, 20


def far_row_problems(model: Model, posterior: xr.Dataset) -> list[str]:
    """A score test of whether the other rows' ranks still follow a column that has far values."""
    design, weight = model.designs.get(model.family.parameters[0].name), model.likelihood_weight
    if not model.family.robust or design is None or not weight.any():
        return []
    far = (spreads_and_weights(design, model.design_weight)[1] < (FAR / VERY_FAR) ** 4) & (
        weight > 0
    )
    rows = model.observations
    rest = np.flatnonzero(~far & (weight > 0) & np.isfinite(rows.high - rows.low))
    # Without the censored rows, the rest would not be a fair sample of any x.
    if not far.any() or len(rest) < 0.95 * np.count_nonzero(weight[~far]) or not len(rest):
        return []
    rest = rest[:: -(-len(rest) // MOST_ROWS)]
    # The fitted rows need no record, which only seeds the effects of new groups.
    fit = with_draws(model, None, posterior).thinned(MOST_DRAWS)  # type: ignore[arg-type]
    try:
        rank = fit.law(fit.rows(), rest).cdf(rows.typical[rest]).mean(axis=0)
    except InputError:  # A link has left its range in rounding.
        return []
    x, weight = design.matrix[rest], weight[rest]
    beyond = np.abs(design.matrix[far] - np.median(x, axis=0)).max(axis=0) > 1.01 * np.ptp(
        x, axis=0
    )
    if not beyond.any():
        return []
    x = x[:, beyond] - np.average(x[:, beyond], axis=0, weights=weight)
    root = np.sqrt(weight)
    # Uniform ranks have variance 1 / 12.
    scores = np.linalg.qr(x * root[:, None])[0].T @ (root * (rank - 0.5) * np.sqrt(12))
    # Repeats of a row say nothing more about whether the rows agree.
    statistic = scores @ scores / max(1, weight @ weight / weight.sum())
    slight = scores @ scores < LEAST_EXPLAINED * weight.sum()
    if slight or special.chdtrc(beyond.sum(), statistic) > CHANCE:
        return []
    names = listing([f'"{design.columns[j]}"' for j in np.flatnonzero(beyond)])
    return [
        f"Far values of {names} in {rows_named(model.table.index, far)} decide the fit, and the "
        "other rows disagree with it. If they are codes for a missing value, blank them and pass "
        'missing="drop". If they are real, transform the predictor, as with log().'
    ]
