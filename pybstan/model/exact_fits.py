"""Rows that a formula fits exactly. With no noise to estimate, the posterior is improper."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pybstan.errors import InputError
from pybstan.families.base import POSITIVE, Guesses, Kind
from pybstan.model.model import Model
from pybstan.model.pilot import Pilot
from pybstan.model.priors import Prior
from pybstan.model.stated import coefficient_label
from pybstan.model.table import rows_named

ROUNDED = "If y was rounded, give its step as resolution=."


def check_noise(model: Model, guesses: Guesses, pilot: Pilot, stated: Mapping[str, Prior]) -> None:
    """Refuse a fit whose spread would run to zero, in all rows or in a level of its formula."""
    first, *others = model.family.parameters
    if model.spec.prior_only or not others or others[0].support != POSITIVE:
        return
    rows, name = model.observations, others[0].name
    if guesses[first.name].exact and name not in stated and (rows.kind != Kind.INTERVAL).all():
        raise InputError(
            f'The formula fits "{model.response}" exactly, so its spread cannot be estimated. '
            f"Remove the predictor that y was computed from. {ROUNDED}"
        )
    design = model.designs.get(name)
    if design is None or any(coefficient_label(name, c) in stated for c in design.columns):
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
        if np.abs(pilot.residuals(own + pilot.offset * 1.0)).max() < 1e-6:
            raise InputError(
                f'"{model.response}" is {rows.y[own & inside][0]:.12g} in all the rows of a level '
                f'that has its own "{name}", {rows_named(model.table.index, own & inside)}, so its '
                f"spread cannot be estimated. {ROUNDED} Otherwise merge the level with another, or "
                f'state a prior for "{name}_coef".'
            )
