"""Ranking fits of the same data, and their stacking weights (Yao et al. 2018)."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.utils import ELPDData
from scipy import optimize

from pybstan.analysis.cross_validation import check_scorable, cross_validate, standard_error
from pybstan.analysis.options import known_options
from pybstan.arrays import Array
from pybstan.errors import InputError, advice
from pybstan.families.base import Kind
from pybstan.model.model import Model
from pybstan.results.fitted import Fitted, InferenceData, open_fit
from pybstan.table.columns import rows_named


def is_named_fits(given: object) -> bool:
    """A fit is a mapping too, of its groups."""
    return isinstance(given, Mapping) and not isinstance(given, InferenceData)


def named_fits(given: Any) -> Mapping[str, InferenceData]:
    """A dict of fits as it is, or one fit under an empty name."""
    return given if is_named_fits(given) else {"": given}


@known_options
def compare(fits: Mapping[str, InferenceData], *, progress: bool = True) -> pd.DataFrame:
    """Fits of the same rows, ranked by `loo`. They may differ in family, bounds and formulas.

    Returns
    -------
    pandas.DataFrame
        A row per name, the best first: `rank`, `elpd`, `p`, `elpd_diff` (how far it is behind
        the best), the stacking `weight`, `se` of elpd, `dse` of the difference, and `warning`.

    Examples
    --------
    >>> import pybstan as pb
    >>> data = pb.datasets.load("engel")
    >>> formulas = {"flat": "food_share ~ 1", "income": "food_share ~ log(income)"}
    >>> list(pb.compare({name: pb.fit(f, data, seed=1) for name, f in formulas.items()}).index)
    ['income', 'flat']
    """
    opened, results = comparable(fits), {}
    for name, fit in opened.items():
        results[name], doubts = cross_validate(fit, progress)
        for doubt in doubts:
            warnings.warn(f'In "{name}": {doubt}', UserWarning, stacklevel=3)
    return ranking(opened, results)


def comparable(fits: Mapping[str, InferenceData]) -> dict[str, Fitted]:
    """The fits, opened, once it is sure that their log-likelihoods measure the same thing."""
    if not is_named_fits(fits) or not fits:
        raise InputError('Pass a dict of fits by name, such as {"beta": fit1, "normal": fit2}.')
    opened = {name: open_fit(idata) for name, idata in fits.items()}
    first = next(iter(opened))
    for name, fit in opened.items():
        check_scorable(fit, f'"{name}"')
        if difference := _difference(opened[first].model, fit.model):
            raise InputError(f'"{first}" and "{name}" cannot be compared: ' + difference)
    return opened


def _difference(one: Model, other: Model) -> str | None:
    a, b, index = one.observations, other.observations, one.table.index
    same_rows = "Fit both to the same rows, in the same order and units."
    dropped = one.spec.dropped or other.spec.dropped
    if dropped:
        same_rows += advice(
            " With {missing:drop}, first remove the rows that either fit would lose."
        )
    dropped_others = dropped and one.spec.dropped == other.spec.dropped
    if len(a.y) != len(b.y) or (dropped_others and not index.equals(other.table.index)):
        ours, theirs = index.to_flat_index(), other.table.index.to_flat_index()
        sides = (
            ("first", index, ~ours.isin(theirs)),
            ("second", other.table.index, ~theirs.isin(ours)),
        )
        alone = [f" Only the {k} has {rows_named(own, x)}." for k, own, x in sides if x.any()]
        counts = f"they have different data, of {len(a.y):,} and {len(b.y):,} rows."
        how = " They dropped different rows." if dropped_others and len(a.y) == len(b.y) else ""
        return f"{counts}{how}{''.join(alone)} " + same_rows
    censoring = (np.isinf(a.low) != np.isinf(b.low)) | (np.isinf(a.high) != np.isinf(b.high))
    for differs, what, way_out in (
        (a.y != b.y, "they have different data: y differs", same_rows),
        (a.weight != b.weight, "their weights differ", advice("Give both the same {weights}.")),
        (censoring, "their censoring differs", advice("Give both the same {censored}.")),
        (
            (a.low != b.low) | (a.high != b.high),
            "their resolution differs",
            advice("Give both the same {resolution}."),
        ),
        (
            ((a.kind == Kind.EXACT) != (b.kind == Kind.EXACT)) & (a.weight > 0),
            "one has a point mass and the other a density",
            advice("Give both y's rounding step as {resolution}, so that both give probabilities."),
        ),
    ):
        if differs.any():
            return f"{what} in {rows_named(index, differs)}. " + way_out
    return None


def ranking(fits: Mapping[str, Fitted], results: Mapping[str, ELPDData]) -> pd.DataFrame:
    """The table of `compare`, from the result of `comparable` and each fit's `loo`."""
    names = sorted(fits, key=lambda name: -results[name].elpd)
    ranked = [results[name] for name in names]
    weight = fits[names[0]].model.observations.weight
    weight = weight[weight > 0]
    pointwise = np.array([result.elpd_i.values for result in ranked])
    columns = {
        "rank": np.arange(len(names)),
        "elpd": [result.elpd for result in ranked],
        "p": [result.p for result in ranked],
        "elpd_diff": [ranked[0].elpd - result.elpd for result in ranked],
        "weight": _stacking_weights(pointwise, weight),
        "se": [result.se for result in ranked],
        "dse": [standard_error(pointwise[0] - own, weight) for own in pointwise],
        "warning": [result.warning for result in ranked],
    }
    return pd.DataFrame(columns, names)


def _stacking_weights(pointwise: Array, weight: Array) -> Array:
    """ArviZ's stacking takes no row weights, and its densities overflow in extreme units."""
    density, share = np.exp(pointwise - pointwise.max(axis=0)), weight / weight.sum()

    def loss(mix: Array) -> tuple[float, Array]:
        # With the sum as a penalty, the optimum lies on the simplex without a constraint.
        mixed = mix @ density
        return mix.sum() - share @ np.log(mixed), 1 - density @ (share / mixed)

    count, least = len(density), 1e-12
    mix = optimize.minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=[(least, 1)] * count,
        options={"ftol": 1e-15, "maxiter": 1000},
    ).x
    mix = np.where(mix > 1e3 * least, mix, 0)
    return np.asarray(mix / mix.sum())
