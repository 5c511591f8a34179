"""The data of ``sites.stan``, which speeds up pooled thresholds and leaves the posterior."""

from collections.abc import Sequence

import numpy as np

from pybstan.arrays import Array, StanData, distinct
from pybstan.engine.codes import matrix
from pybstan.engine.draws import predictive_at
from pybstan.engine.group_curvature import GroupCurvature
from pybstan.engine.layout import GroupBlock, Layout
from pybstan.families.pooled_ln3 import origin_of
from pybstan.formula.design import INTERCEPT
from pybstan.model.terms import GroupEffects

MOST_ROWS = 12
"""Of a site, whose thresholds are kept under their y. The likelihood holds the others."""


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
    excess = seen.high - origin_of(seen.lower)
    return np.where((layout.model.likelihood_weight > 0) & (excess > 0), excess, np.inf)


def site_rows(layout: Layout) -> Array:
    """Site by site, the rows whose y is least for their predictors, and which differ in those."""
    if (found := _sites(layout)) is None:
        return np.empty(0, int)
    model, point, codes = layout.model, predictive_at(layout, layout.start), found[1]
    relative = np.log(_excess(layout)) - point.predictors(point.rows())["mu"][0]
    order = np.lexsort((relative, codes))
    order = order[
        distinct([model.table[x].array[order] for x in model.predictors()], len(order))[0]
    ]
    ordered = codes[order]
    rank = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return order[rank < MOST_ROWS]


def site_data(layout: Layout, values: Array, curvatures: Sequence[GroupCurvature]) -> StanData:
    rows, codes, width = site_rows(layout), np.empty(0, int), np.empty(0)
    place, rest = {"first_effect": -1, "sd": -1, "sigma": -1}, 0.0
    if found := _sites(layout):
        group, codes, point = found[0], found[1][rows], predictive_at(layout, values)
        own = next(c for g, c in zip(layout.groups, curvatures, strict=True) if g is group)
        # The effect's sd, given all else.
        width = 1 / np.sqrt(own.information[:, 0, 0] + np.exp(-2 * values[group.sds.start]))
        place |= {"first_effect": group.effects.start, "sd": group.sds.start}
        sigma = layout.blocks["sigma"]
        level = sigma.link == "log" and (sigma.design is None or sigma.design.has_intercept)
        if level and layout.coordinates[sigma.place.start].is_free:
            place["sigma"] = sigma.place.start
        rest = float(point.predictors(point.rows(), rows)["threshold"].mean())
    return {
        "n_sites": len(width),
        "n_site_rows": len(rows),
        "site_ends": np.searchsorted(codes, np.arange(len(width) + 1)),
        "site_log_y": np.log(_excess(layout)[rows]) if found else width,
        "site_width": width,
        "site_place": matrix("sites", **place)[0] + 1,
        "site_rest": rest,
    }
