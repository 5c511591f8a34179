"""A Gaussian approximation to the likelihood of the group effects, from which Stan places them.

See ``groups.stan``. Nothing here can change the posterior, only the speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pybstan.arrays import Array, StanData
from pybstan.engine.codes import stacked
from pybstan.engine.draws import predictive_at
from pybstan.engine.frame import Frame
from pybstan.engine.layout import GroupBlock, Layout
from pybstan.model.predictive import Predictive


@dataclass(frozen=True)
class GroupCurvature:
    """One group term's Gaussian."""

    # The curvature, as (levels, effects, effects).
    information: Array
    # The slope where all values are zero, and the sparse matrix by which they
    # lower it.
    score: Array
    coupling: Any
    # For each effect, which of the predictor's coefficients it can stand in for.
    mimicked: list[Array]
    typical_information: float


def group_curvatures(layout: Layout, frame: Frame, values: Array) -> list[GroupCurvature]:
    """Every term's Gaussian around the values at which the frame is at rest."""
    names = dict.fromkeys(group.term.name for group in layout.groups)
    return [one for name in names for one in _term_curvatures(layout, frame, values, name)]


def _frame_columns(frame: Frame, count: int) -> Any:
    """The rows' base and their levels' indicators, by which the frame moves the response."""
    parts = [sparse.csr_array((count, 0) if frame.base is None else frame.base[:, None])]
    if frame.level is not None:
        parts.append(sparse.eye_array(frame.level.max() + 1, format="csr")[frame.level])
    return sparse.hstack(parts, format="csr")


def group_data(layout: Layout, curvatures: Sequence[GroupCurvature]) -> StanData:
    """The data of Stan's `place_groups`. Its indices start at 1."""
    terms, first_information, first_factor = [], 1, 1
    for group, curvature in zip(layout.groups, curvatures, strict=True):
        terms.append(
            {"levels": group.data.levels, "effects": group.width}
            | {"first_sd": group.sds.start + 1, "first_effect": group.effects.start + 1}
            | {"first_information": first_information, "first_factor": first_factor}
            | {"correlated": group.correlated}
            | {"framed": group.term.parameter == layout.model.family.location}
        )
        first_information += curvature.information.size
        first_factor += group.data.to_user.size
    coupling = sparse.vstack(
        [sparse.csr_array((0, _width(layout))), *(s.coupling for s in curvatures)], "csr"
    )
    return {
        "n_terms": len(terms),
        "term": stacked("term", terms),
        "n_information": first_information - 1,
        "information": np.concatenate([[], *(s.information.ravel(order="F") for s in curvatures)]),
        "group_score": np.concatenate([[], *(s.score for s in curvatures)]),
        "n_couplings": coupling.nnz,
        "coupling": coupling.data,
        "coupling_column": coupling.indices + 1,
        "coupling_row": coupling.indptr + 1,
    }


def _width(layout: Layout) -> int:
    """Room for the values, the factors, the frame's base and a rise for every level."""
    return layout.size + layout.factor_size + 1 + len(layout.coordinates)


def _derivatives(layout: Layout, point: Predictive, name: str) -> tuple[Array, Array]:
    """Each row's slope and downward curvature of the log-likelihood in one predictor."""
    model, rows = layout.model, layout.model.observations
    if model.spec.prior_only:
        return np.zeros(len(rows.y)), np.zeros(len(rows.y))
    step = layout.blocks[name].guess.noise * (0.05 if model.family.smooth else 0.5)
    etas = point.predictors(fitted := point.rows())
    moved = etas | {name: etas[name] + step * np.array([[-1], [0], [1]])}
    with np.errstate(all="ignore"):
        down, level, up = rows.log_likelihood(point.distribution(fitted, etas=moved, checked=False))
        slope, bend = (up - down) / (2 * step), (2 * level - up - down) / step**2
        weight = model.likelihood_weight
        known = np.isfinite(slope + bend)
        return np.where(known, weight * slope, 0), np.where(known, weight * np.maximum(bend, 0), 0)


def _mimicked(group: GroupBlock, columns: Array) -> list[Array]:
    """For each of a term's effects, which of the predictor's columns it can mimic."""
    data = group.data
    squares = np.einsum("jaa->ja", data.information(np.ones(len(columns)))) + 1e-300
    explained = [(data.sums(x) ** 2 / squares).sum(axis=0) / (x @ x) for x in columns.T]
    return list(np.transpose(explained) > 0.7)


def _term_curvatures(
    layout: Layout, frame: Frame, values: Array, name: str
) -> list[GroupCurvature]:
    """Each term's information, score at zero, and coupling, with the later terms integrated out."""
    block, groups = layout.blocks[name], [g for g in layout.groups if g.term.name == name]
    assert block.basis is not None and block.design is not None
    columns, place = block.basis.columns(block.design.matrix), block.place
    moving = _frame_columns(frame if block is layout.location else Frame(), len(columns))
    score, curvature = _derivatives(layout, predictive_at(layout, values), name)
    parts = [moving, sparse.csr_array(columns), *(group.data.matrix() for group in groups)]
    design = sparse.hstack(parts, format="csr")
    added = layout.size + layout.factor_size + np.arange(moving.shape[1])
    values = np.r_[values, np.zeros(_width(layout) - len(values))]
    coordinate = np.r_[added, place, groups[0].effects.start : groups[-1].effects.stop]
    joint, slope = (design.T @ design.multiply(curvature[:, None])).tocsr(), design.T @ score
    curvatures = []
    for group in reversed(groups):
        levels, width = group.data.levels, group.width
        first = joint.shape[0] - levels * width
        cell = np.arange(levels)[:, None, None] + levels * np.arange(width)
        row, column = (a.ravel() for a in np.broadcast_arrays(cell.transpose(0, 2, 1), cell))
        information = np.asarray(joint[first + row, first + column]).reshape(levels, width, width)
        strength, axes = np.linalg.eigh(information)
        information = (axes * np.maximum(strength, 0)[:, None]) @ axes.transpose(0, 2, 1)
        coupling, effects = joint[first:, :first], values[group.effects]
        own = sparse.csr_array((information.ravel(), (row, column)))
        at_zero = slope[first:] + own @ effects + coupling @ values[coordinate[:first]]
        entries = (coupling.data, coordinate[coupling.indices], coupling.indptr)
        placed = sparse.csr_array(entries, (len(effects), _width(layout)))
        typical = np.median(group.data.information(curvature)[:, 0, 0])
        curvatures.append(
            GroupCurvature(information, at_zero, placed, _mimicked(group, columns), typical)
        )
        if group is not groups[0]:
            precision = np.exp(-2 * np.maximum(values[group.sds], -100))
            inverse = np.linalg.inv(information + np.diag(precision))
            absorbed = coupling.T @ sparse.csr_array((inverse.ravel(), (row, column)))
            slope = slope[:first] - absorbed @ (slope[first:] - precision.repeat(levels) * effects)
            joint = (joint[:first, :first] - absorbed @ coupling).tocsr()
    return curvatures[::-1]
