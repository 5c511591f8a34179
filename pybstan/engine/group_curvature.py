"""A Gaussian approximation to the likelihood of the group effects, from which Stan places them.

See ``groups.stan``. Nothing here can change the posterior, only the speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from pybstan.arrays import Array, StanData
from pybstan.distributions import Distribution
from pybstan.distributions.conditioned import at_score
from pybstan.engine.codes import stacked
from pybstan.engine.draws import predictive_at
from pybstan.engine.frame import Frame
from pybstan.engine.layout import Block, GroupBlock, Layout
from pybstan.engine.series import decorrelating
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

    def among(self, kept: Array, levels: slice) -> GroupCurvature:
        """Coupled to some of the coordinates only, with all its levels or none."""
        columns = np.r_[np.flatnonzero(kept), len(kept) : self.coupling.shape[1]]
        information, coupling = self.information[levels], self.coupling[levels][:, columns]
        return replace(self, information=information, score=self.score[levels], coupling=coupling)


def group_curvatures(layout: Layout, frame: Frame, values: Array) -> list[GroupCurvature]:
    """Every term's Gaussian around the values at which the frame is at rest."""
    names = list(dict.fromkeys(group.term.name for group in layout.groups))
    confounded = layout.model.family.confounded
    sets = [confounded] if confounded and names else [(name,) for name in names]
    return [one for own in sets for one in _term_curvatures(layout, frame, values, own)]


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
            {"levels": len(group.start), "effects": group.width}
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
    step = layout.blocks[name].guess.noise * (0.05 if model.family.smooth else 0.5)
    with np.errstate(all="ignore"):
        down, level, up = rows.log_likelihood(_moved(point, name, step * np.array([-1, 0, 1])))
        slope, bend = (up - down) / (2 * step), (2 * level - up - down) / step**2
        weight = model.likelihood_weight
        known = np.isfinite(slope + bend)
        return np.where(known, weight * slope, 0), np.where(known, weight * np.maximum(bend, 0), 0)


def _moved(point: Predictive, name: str, steps: Array) -> Distribution:
    """The rows' distributions after each step in a parameter's linear predictor."""
    etas = point.predictors(fitted := point.rows())
    own = etas[name] if name in etas else point.model.links[name].forward(point.draws[name])
    return point.distribution(fitted, etas=etas | {name: own + steps[:, None]}, checked=False)


def _row_gaussians(layout: Layout, values: Array, names: Sequence[str]) -> tuple[Array, Any]:
    """The slope and the sparse information in some predictors, the rows of each in turn.

    Several predictors get their expected information, which cannot be indefinite.
    """
    model, point = layout.model, predictive_at(layout, values)
    count = len(names) * len(model.table)
    if model.spec.prior_only:
        return np.zeros(count), sparse.csr_array((count, count))
    if len(names) == 1:
        slope, curvature = _derivatives(layout, point, names[0])
        root = sparse.diags_array(np.sqrt(curvature))
    else:
        slope, root = _expected_information(point, names)
    if len(layout.lags) and model.family.location.name in names:
        # As in generalised least squares, with the rows' slopes over their sds for residuals.
        sd = np.sqrt(root.multiply(root).sum(axis=0)).reshape(len(names), -1)
        sd = np.maximum(sd, sd.mean(axis=1, keepdims=True) / 2 + 1e-300).ravel()
        whiten = decorrelating(model, values[layout.lags[0]])
        each = sparse.block_diag([whiten] * len(names), "csr")
        slope = sd * (each.T @ (each @ (slope / sd)))
        root = sparse.diags_array(sd) if len(names) == 1 else root
        root = sparse.block_diag([whiten] * (root.shape[0] // whiten.shape[0]), "csr") @ root
    return slope, (root.T @ root).tocsr()


def _expected_information(point: Predictive, names: Sequence[str]) -> tuple[Array, Any]:
    """The slope, and a root of the expected information by Gauss-Hermite quadrature over y."""
    model, steps = point.model, np.array([-1e-5, 1e-5])
    nodes, weights = special.roots_hermitenorm(4)
    y = at_score(_moved(point, names[0], np.zeros(1)), nodes[:, None])[:, None]
    weight, slopes, columns = model.likelihood_weight, [], []
    with np.errstate(all="ignore"):
        for dist in (_moved(point, name, steps) for name in names):
            slopes.append(weight * np.diff(model.observations.log_likelihood(dist), axis=0)[0])
            columns.append(
                np.diff(dist.logpdf(y), axis=1)[:, 0] * np.sqrt(np.outer(weights, weight))
            )
    slope, root = (np.nan_to_num(x, posinf=0, neginf=0) / np.ptp(steps) for x in (slopes, columns))
    blocks = [[sparse.diags_array(x) for x in node] for node in root.swapaxes(0, 1)]
    return slope.ravel(), sparse.block_array(blocks, format="csr") / np.sqrt(weights.sum())


def _mimicked(group: GroupBlock, columns: Array) -> list[Array]:
    """For each of a term's effects, which of the predictor's columns it can mimic."""
    data = group.data
    squares = np.einsum("jaa->ja", data.information(np.ones(len(columns)))) + 1e-300
    explained = [(data.sums(x) ** 2 / squares).sum(axis=0) / (x @ x) for x in columns.T]
    return list(np.transpose(explained) > 0.7)


def _columns(block: Block, count: int) -> Array:
    if block.basis is None or block.design is None:
        return np.ones((count, 1))
    return block.basis.columns(block.design.matrix)


def _term_curvatures(
    layout: Layout, frame: Frame, values: Array, names: Sequence[str]
) -> list[GroupCurvature]:
    """Each term's information, score at zero, and coupling, with the later terms integrated out."""
    count, groups = len(layout.model.table), [g for g in layout.groups if g.term.name in names]
    columns = {name: _columns(layout.blocks[name], count) for name in names}
    moving = _frame_columns(frame if layout.location.term.name in names else Frame(), count)
    score, curvature = _row_gaussians(layout, values, names)

    def among(name: str, matrix: Any) -> Any:
        """In the rows of one of the predictors."""
        return sparse.kron(sparse.csr_array(np.eye(len(names))[:, [names.index(name)]]), matrix)

    parts = [among(names[-1], moving), *(among(name, x) for name, x in columns.items())]
    design = sparse.hstack([*parts, *(among(g.term.name, g.data.matrix()) for g in groups)], "csr")
    added = layout.size + layout.factor_size + np.arange(moving.shape[1])
    values = np.r_[values, np.zeros(_width(layout) - len(values))]
    places: list[Any] = [added, *(layout.blocks[name].place for name in names)]
    coordinate = np.r_[*places, np.arange(groups[0].effects.start, groups[-1].effects.stop)]
    joint, slope = (design.T @ (curvature @ design)).tocsr(), design.T @ score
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
        alone = among(group.term.name, group.data.matrix()[:, :levels])
        typical = np.median((alone.T @ (curvature @ alone)).diagonal())
        mimicked = _mimicked(group, columns[group.term.name])
        curvatures.append(GroupCurvature(information, at_zero, placed, mimicked, typical))
        if group is not groups[0]:
            precision = np.exp(-2 * np.maximum(values[group.sds], -100))
            inverse = np.linalg.inv(information + np.diag(precision))
            absorbed = coupling.T @ sparse.csr_array((inverse.ravel(), (row, column)))
            slope = slope[:first] - absorbed @ (slope[first:] - precision.repeat(levels) * effects)
            joint = (joint[:first, :first] - absorbed @ coupling).tocsr()
    return curvatures[::-1]
