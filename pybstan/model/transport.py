"""A Gaussian sketch of the likelihood, from which Stan places group effects and scales steps.

See ``stan_models/include/groups.stan``. Nothing here can change the posterior, only the speed.
"""

from typing import Any

import numpy as np

from pybstan.arrays import Array
from pybstan.model.laws import law_at
from pybstan.model.layout import GroupBlock, Layout


def predictors_at(layout: Layout, values: Array) -> dict[str, Array]:
    """Each parameter's linear predictor on the fitted rows; a threshold is in y's units."""
    etas = {}
    for name, block in layout.blocks.items():
        own, design = values[block.place], block.design
        if block.parameter.edge:
            pairs = zip(layout.coordinates[block.place], own, strict=True)
            own = np.array([c.scale.quantity(value) for c, value in pairs])
        if design is None:
            etas[name] = own
        elif block.basis is None:
            etas[name] = design.matrix @ own
        else:
            etas[name] = (design.matrix - block.basis.mean) @ (block.basis.to_centred @ own)
            etas[name] += 0 if design.offset is None else design.offset
    for group in layout.groups:
        effects = values[group.effects].reshape(-1, group.data.levels).T
        etas[group.parameter] += group.data.predict(effects)
    return etas


def transport_data(layout: Layout, values: Array) -> dict[str, Any]:
    """The group terms and the stretching of steps, sketched around the given values."""
    size = len(layout.coordinates)
    sources, base, ties = _noise(layout, values)
    sharp_base, sharp_tie = [], []
    terms, blocks, scores, couplings, factor = [], [], [], [], 1
    etas = predictors_at(layout, values) if layout.groups else {}
    for name, block in layout.blocks.items():
        groups = [group for group in layout.groups if group.parameter == name]
        if not groups:
            continue
        intercept = block.place.start
        noise_base, noise_ties = base[intercept], {s: tie[intercept] for s, tie in ties.items()}
        score, curvature = _derivatives(layout, etas, name)
        assert block.basis is not None and block.design is not None
        columns = block.basis.columns(block.design.matrix)
        sketches = _sketch(layout, groups, columns, score, curvature, values)
        # A coefficient that group effects can mimic has variance noise + sum of sd^2 / levels.
        noise = 1 / (
            groups[0].data.levels * np.median(groups[0].data.information(curvature)[:, 0, 0])
            + 1e-300
        )
        added = {}
        for group, (information, own_score, coupling) in zip(groups, sketches, strict=True):
            levels, width = information.shape[:2]
            partials = group.partials.stop - group.partials.start
            first = 1 + sum(map(len, blocks))
            terms.append(
                [
                    levels,
                    width,
                    group.sds.start + 1,
                    partials,
                    group.effects.start + 1,
                    first,
                    factor,
                ]
            )
            factor += width**2
            blocks.append(information.reshape(levels, -1).ravel(order="F"))
            scores.append(own_score)
            couplings.append(coupling)
            sharp_base.append(noise_base)
            sharp_tie.append(noise_ties)
            for j, mimicked in enumerate(_mimicked(group, columns), group.sds.start):
                if layout.coordinates[j].is_free:
                    sources[j] = 2 * layout.coordinates[j].step
                    added[j] = mimicked * np.exp(2 * values[j]) / levels / noise
        total = 1 + sum(added.values())
        base[block.place] /= total
        for tie in ties.values():
            tie[block.place] /= total
        for j, part in added.items():
            ties[j] = np.zeros(size)
            ties[j][block.place] = part / total
    return (
        _stretch(layout, sources, base, ties)
        | _couplings(couplings)
        | {
            "T": len(terms),
            "term": np.array(terms, int),
            "F": factor - 1,
            "H": sum(map(len, blocks)),
            "information": np.concatenate([[], *blocks]),
            "group_score": np.concatenate([[], *scores]),
            "sharpness": np.array(
                [
                    [b, *(t.get(j, 0.0) for j in sources)]
                    for b, t in zip(sharp_base, sharp_tie, strict=True)
                ]
            ),
        }
    )


def _noise(layout: Layout, values: Array) -> tuple[dict[int, float], Array, dict[int, Array]]:
    """The dispersion's coordinate with its power, and the variance shares that follow it."""
    model, base = layout.model, np.ones(len(layout.coordinates))
    noise, main = model.family.noise, next(iter(layout.blocks.values()))
    if noise is None or model.spec.prior_only or model.links[noise.parameter].name != "log":
        return {}, base, {}
    block = layout.blocks[noise.parameter]
    j = block.place.start
    if not layout.coordinates[j].is_free or (block.design and not block.design.has_intercept):
        return {}, base, {}
    tie = np.zeros(len(base))
    tie[main.place] = noise.share(float(np.exp(values[j])))
    return {j: noise.power * layout.coordinates[j].step}, base - tie, {j: tie}


def _stretch(
    layout: Layout, sources: dict[int, float], base: Array, ties: dict[int, Array]
) -> dict[str, Any]:
    tie = np.array([ties[j] for j in sources]).reshape(len(sources), len(base)).T
    cap = np.zeros(len(base))
    for j, c in enumerate(layout.coordinates):
        # A source must not stretch with another, or the map's Jacobian is not triangular.
        if not c.is_free or j in sources or layout.model.spec.prior_only:
            base[j], tie[j] = 1, 0
        elif tie[j].any() and c.prior.law.location_scale:
            width = c.prior.law.location_scale[1] / (
                abs(layout.to_user[j, j]) if c.prior.stated else 1
            )
            cap[j] = (c.step / width) ** 2
    return {
        "V": len(sources),
        "variance_coordinate": np.array(list(sources), int) + 1,
        "variance_power": np.array(list(sources.values())),
        "widening": np.column_stack([cap, base, tie]),
    }


def _derivatives(layout: Layout, etas: dict[str, Array], name: str) -> tuple[Array, Array]:
    """Each row's slope and downward curvature of the log-likelihood in one predictor."""
    model, rows = layout.model, layout.model.observations
    if model.spec.prior_only:
        return np.zeros(len(rows.y)), np.zeros(len(rows.y))
    step = layout.blocks[name].guess.noise * (0.05 if model.family.smooth else 0.5)
    with np.errstate(all="ignore"):
        down, level, up = (
            rows.log_likelihood(
                law_at(model, etas | {name: etas[name] + k * step}, rows.lower, rows.upper)
            )
            for k in (-1, 0, 1)
        )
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


def _sketch(
    layout: Layout,
    groups: list[GroupBlock],
    columns: Array,
    score: Array,
    curvature: Array,
    values: Array,
) -> list[tuple[Array, Array, Any]]:
    """Each term's information, score at zero, and coupling, with the later terms integrated out."""
    from scipy import sparse

    count, place = len(score), layout.blocks[groups[0].parameter].place
    parts = [sparse.csr_array(columns)]
    for group in groups:
        data, width = group.data, group.data.columns.shape[1]
        index = data.codes[:, None] + data.levels * np.arange(width)
        pointer = np.arange(count + 1) * width
        parts.append(
            sparse.csr_array(
                (data.columns.ravel(), index.ravel(), pointer), (count, data.levels * width)
            )
        )
    design = sparse.hstack(parts, format="csr")
    coordinate = np.r_[place, groups[0].effects.start : groups[-1].effects.stop]
    joint, slope = (design.T @ design.multiply(curvature[:, None])).tocsr(), design.T @ score
    sketches = []
    for group in reversed(groups):
        levels, width = group.data.levels, group.data.columns.shape[1]
        first = joint.shape[0] - levels * width
        cell = np.arange(levels)[:, None, None] + levels * np.arange(width)
        row, column = (a.ravel() for a in np.broadcast_arrays(cell.transpose(0, 2, 1), cell))
        information = np.asarray(joint[first + row, first + column]).reshape(levels, width, width)
        strength, axes = np.linalg.eigh(information)
        information = (axes * np.maximum(strength, 0)[:, None]) @ axes.transpose(0, 2, 1)
        coupling, effects = joint[first:, :first], values[group.effects]
        own = sparse.csr_array((information.ravel(), (row, column)))
        at_zero = slope[first:] + own @ effects + coupling @ values[coordinate[:first]]
        placed = sparse.csr_array(
            (coupling.data, coordinate[coupling.indices], coupling.indptr),
            (len(effects), layout.size),
        )
        sketches.append((information, at_zero, placed))
        if group is not groups[0]:
            precision = np.exp(-2 * np.maximum(values[group.sds], -100))
            inverse = np.linalg.inv(information + np.diag(precision))
            absorbed = coupling.T @ sparse.csr_array((inverse.ravel(), (row, column)))
            slope = slope[:first] - absorbed @ (slope[first:] - precision.repeat(levels) * effects)
            joint = (joint[:first, :first] - absorbed @ coupling).tocsr()
    return sketches[::-1]


def _couplings(couplings: list[Any]) -> dict[str, Any]:
    ends = np.cumsum([0, *(c.nnz for c in couplings)])
    return {
        "M": int(ends[-1]),
        "coupling": np.concatenate([[], *(c.data for c in couplings)]),
        "coupling_column": np.concatenate([[], *(c.indices + 1 for c in couplings)]).astype(int),
        "coupling_row": np.concatenate(
            [[1], *(c.indptr[1:] + end + 1 for c, end in zip(couplings, ends, strict=False))]
        ).astype(int),
    }
