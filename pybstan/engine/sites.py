"""The data of ``sites.stan``, which speeds up pooled thresholds and leaves the posterior."""

from collections.abc import Sequence

import numpy as np

from pybstan.arrays import Array, StanData
from pybstan.engine.codes import matrix
from pybstan.engine.draws import predictive_at
from pybstan.engine.group_curvature import GroupCurvature
from pybstan.engine.layout import GroupBlock, Layout
from pybstan.formula.design import INTERCEPT
from pybstan.model.terms import GroupEffects


def _sites(layout: Layout) -> tuple[GroupBlock, Array] | None:
    """The finest of the location's independent group intercepts, and each row's level."""
    if not layout.model.family.confounded or layout.model.spec.prior_only:
        return None
    for group in reversed(layout.groups):
        term = group.term
        usable = term.parameter == layout.model.family.location and not group.correlated
        if usable and isinstance(term, GroupEffects) and term.design.columns[0] == INTERCEPT:
            return group, term.design.codes
    return None


def _excess(layout: Layout) -> Array:
    """How far each row's y may lie above the floor or 0: infinite if that limits nothing."""
    seen = layout.model.observations
    excess = seen.high - np.where(np.isfinite(seen.lower), seen.lower, 0)
    return np.where((layout.model.likelihood_weight > 0) & (excess > 0), excess, np.inf)


def site_rows(layout: Layout) -> Array:
    """For each site, the row whose y is least for its predictors."""
    if (found := _sites(layout)) is None:
        return np.empty(0, int)
    point, codes = predictive_at(layout, layout.start), found[1]
    relative = np.log(_excess(layout)) - point.predictors(point.rows())["mu"][0]
    order = np.lexsort((relative, codes))
    return order[np.unique(codes[order], return_index=True)[1]]


def site_data(layout: Layout, values: Array, curvatures: Sequence[GroupCurvature]) -> StanData:
    if (found := _sites(layout)) is None:
        return {"n_sites": 0, "site_place": np.zeros(3, int), "site": np.empty(0), "site_rest": 0}
    group, rows, point = found[0], site_rows(layout), predictive_at(layout, values)
    own = next(c for g, c in zip(layout.groups, curvatures, strict=True) if g is group)
    width = 1 / np.sqrt(own.information[:, 0, 0] + np.exp(-2 * values[group.sds.start]))
    sigma = layout.blocks["sigma"]
    level = sigma.link == "log" and (sigma.design is None or sigma.design.has_intercept)
    moves = level and layout.coordinates[sigma.place.start].is_free
    place = {"first_effect": group.effects.start, "sd": group.sds.start}
    place["sigma"] = sigma.place.start if moves else -1
    return {
        "n_sites": len(rows),
        "site_place": matrix("sites", **place)[0] + 1,
        "site": matrix("site", log_least=np.log(_excess(layout)[rows]), width=width),
        "site_rest": float(point.predictors(point.rows(), rows)["threshold"].mean()),
    }
