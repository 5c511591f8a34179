"""Rows that a formula fits exactly. With no noise to estimate, the posterior is improper."""

import numpy as np
import pandas as pd

from pybstan.errors import InputError, advice
from pybstan.families.base import Kind
from pybstan.model.least_squares import RoughFit
from pybstan.model.terms import Term
from pybstan.table.columns import rows_named

ROUNDED = advice("If y was rounded, give its step as {resolution}.")


def check_noise(dispersion: Term, rough: RoughFit) -> None:
    """Refuse a fit whose spread would run to zero, in all rows or in a level of its formula."""
    model, name, stated, fit = dispersion.model, dispersion.name, dispersion.stated, rough.location
    if model.spec.prior_only:
        return
    rows = model.observations
    if rough.location_guess.exact and name not in stated and (rows.kind != Kind.INTERVAL).all():
        raise InputError(
            f'The formula fits "{model.response}" exactly, so its spread cannot be estimated. '
            "Remove the predictor that y was computed from. " + ROUNDED
        )
    design = model.designs.get(name)
    if design is None or any(label in stated for label in dispersion.labels):
        return
    level, distinct = pd.factorize(design.matrix @ np.log(np.arange(len(design.columns)) + np.pi))
    if len(distinct) > len(design.columns):
        return
    inside = (model.row_weight > 0) & (rows.kind <= Kind.INTERVAL)
    table = pd.DataFrame({"y": rows.y, "weight": model.row_weight, "rough": rows.low < rows.high})
    found = (
        table[inside].groupby(level[inside]).agg({"y": "nunique", "weight": "sum", "rough": "any"})
    )
    for tied in found.index[(found["y"] == 1) & (found["weight"] > 1) & ~found["rough"]]:
        own = level == tied
        # Only a level with a mean of its own is drawn into the spike.
        if np.abs(fit.residuals(own + fit.offset * 1.0)).max() < 1e-6:
            raise InputError(
                f'"{model.response}" is {rows.y[own & inside][0]:.12g} in all the rows of a level '
                f'that has its own "{name}", {rows_named(model.table.index, own & inside)}, so its '
                "spread cannot be estimated. "
                + ROUNDED
                + f' Otherwise merge the level with another, or state a prior for "{name}_coef".'
            )
