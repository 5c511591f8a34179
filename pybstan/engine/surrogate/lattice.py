"""Adaptive quadrature over each group's effects, which both integrates them out and draws them.

The nodes are a lattice, scaled to the group's conditional Gaussian and shifted at random. Its sum
is an unbiased estimate of the integral, with an error that falls exponentially as the spacing
does. A node picked in proportion to its term is a draw whose density is known exactly.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.surrogate.groups import RANGE, GroupPolynomials
from pybstan.engine.surrogate.monomials import Monomial, horner, normal_mean, partial
from pybstan.stan.process import cores

SPACING, RADIUS = 1.4, 5.7
"""In conditional sds."""
FAR = 5.3
"""Much mass this far out shows that the lattice ends too soon."""
_BLOCK_CELLS, _FEW = 2**17, 16


@dataclass(frozen=True)
class _Nodes:
    """The effects are factor a, where a = mean + spread t is a standard normal a priori."""

    # As (effect, node, point, group).
    t: Array
    e: Array
    # As (node, point, group), up to a factor.
    weight: Array
    mean: Array
    spread: Array
    coefficients: dict[Monomial, Array]


def draw_effects(
    groups: GroupPolynomials, x: Array, values: Array, rng: np.random.Generator
) -> Array:
    """Fill in the effects among `values`. Returns the log of their prior over their proposal."""

    def draw(part: slice, rng: np.random.Generator) -> Array:
        factor = _factors(groups, values[part])
        nodes = _nodes(groups, x[part], factor, rng)
        total = nodes.weight.sum(axis=0, dtype=float)
        left, picked = total * rng.random(total.shape), np.zeros(total.shape, int)
        for weight in nodes.weight[:-1]:
            left -= weight
            picked += left > 0
        t = np.take_along_axis(nodes.t, picked[None, None], 1)[:, 0]
        a = nodes.mean + np.einsum("abnj,bnj->anj", nodes.spread, t)
        values[part, groups.grouping.effects] = np.einsum("abn,bnj->naj", factor, a)
        share = np.take_along_axis(nodes.weight, picked[None], 0)[0] / total
        volume = np.diagonal(nodes.spread).prod(axis=-1)
        return np.asarray((np.log(volume / share) - 0.5 * np.square(a).sum(axis=0)).sum(axis=1))

    parts = _blocks(groups, len(x))
    with ThreadPoolExecutor(cores()) as pool:
        return np.concatenate(list(pool.map(draw, parts, rng.spawn(len(parts)))))


def mass_missed(
    groups: GroupPolynomials, x: Array, values: Array, robust: bool, rng: np.random.Generator
) -> float:
    """An estimate of the most that any group's conditional has beyond its lattice.

    Where rows can be set aside, the likelihood may stay level for the whole width of the prior.
    """
    x, factor = x[:_FEW], _factors(groups, values[:_FEW])
    nodes = _nodes(groups, x, factor, rng)
    far = (nodes.weight * (np.linalg.norm(nodes.t, axis=0) > FAR)).sum(axis=0) / nodes.weight.sum(
        axis=0
    )
    width = np.linalg.norm(np.einsum("abj,bcn->acnj", groups.root, factor), axis=(0, 1))
    return float((far * np.maximum(robust * width, 1)).mean(axis=0).max())


def integrated_gradients(
    groups: GroupPolynomials, x: Array, values: Array, by_value: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """What integrating the effects out adds to the gradient in x, and that in the factor's entries.

    By Fisher's identity, each is the conditional mean of the polynomials' own. That takes the place
    of the polynomials' part in the true gradient, `by_value`.
    """
    added, of_factor = np.zeros((len(x), 1 + x.shape[1])), []
    for part in _blocks(groups, len(x)):
        nodes = _nodes(groups, x[part], _factors(groups, values[part]), rng)
        share = nodes.weight / nodes.weight.sum(axis=0)
        given = groups.standardised(x[part], values[part])
        for term, (columns, own) in groups.terms.items():
            if len(columns) > 1:
                mean = (share * nodes.e[list(term)].prod(axis=0)).sum(axis=0)
                added[part, columns] += (mean - given[list(term)].prod(axis=0)) @ own.T
        partials = [partial(nodes.coefficients, k) for k in range(len(given))]
        slopes = share * [horner(one, nodes.e) for one in partials]
        moved = slopes.sum(axis=1) - groups.slopes(by_value[part])
        added[part] += (moved @ groups.offset.swapaxes(1, 2)).sum(axis=0)
        a = nodes.mean[:, None] + np.einsum("abnj,bknj->aknj", nodes.spread, nodes.t)
        products = np.einsum("cknj,bknj->cbnj", slopes, a)
        of_factor.append(np.einsum("caj,cbnj->nab", groups.root, products))
    row, column, _ = groups.grouping.factor
    return added[:, 1:], np.concatenate(of_factor)[:, row, column]


def _blocks(groups: GroupPolynomials, count: int) -> list[slice]:
    width, levels = groups.grouping.effects.shape
    step = max(1, _BLOCK_CELLS // (levels * _lattice(width).shape[1]))
    return [slice(first, first + step) for first in range(0, count, step)]


def _factors(groups: GroupPolynomials, values: Array) -> Array:
    """As (effect, effect, point)."""
    row, column, place = groups.grouping.factor
    factor = np.zeros((len(groups.root), len(groups.root), len(values)))
    factor[row, column] = values[:, place].T
    return factor


def _nodes(groups: GroupPolynomials, x: Array, factor: Array, rng: np.random.Generator) -> _Nodes:
    """Each polynomial is a concave quadratic, which holds everywhere, plus a remainder."""
    width, coefficients = len(factor), groups.coefficients(x)
    slope = np.array([normal_mean(partial(coefficients, k)) for k in range(width)])
    remainder = {(): np.zeros_like(slope[0]), **coefficients}
    for a in range(width):
        remainder[a,] = remainder[a,] - slope[a]
    for a, b in product(range(width), repeat=2):
        pair = min(a, b), max(a, b)
        remainder[pair] = remainder[pair] + groups.curvature[a, b] / 2
    offset, to_e = groups.offsets(x), np.einsum("abj,bcn->acnj", groups.root, factor)
    curved = np.einsum("abj,bcnj->acnj", groups.curvature, to_e)
    precision = np.eye(width)[..., None, None] + np.einsum("banj,bcnj->acnj", to_e, curved)
    spread = _inverse_root(precision)
    pull = np.einsum("banj,bnj->anj", to_e, slope) - np.einsum("banj,bnj->anj", curved, offset)
    mean = np.einsum("abnj,bnj->anj", spread, np.einsum("banj,bnj->anj", spread, pull))

    # Single precision is twice as fast, and any rounding becomes part of the known density.
    single = np.float32
    shift = SPACING * (rng.random(mean.shape, single) - single(0.5))
    t = _lattice(width)[..., None, None] + shift[:, None]
    step = np.einsum("abnj,bcnj->acnj", to_e, spread).astype(single)
    e = np.einsum("abnj,bknj->aknj", step, t)
    e += (offset + np.einsum("abnj,bnj->anj", to_e, mean)).astype(single)[:, None]
    e.clip(-RANGE, RANGE, out=e)
    log_weight = horner({term: c.astype(single) for term, c in remainder.items()}, e)
    log_weight -= 0.5 * np.einsum("aknj,aknj->knj", t, t)
    log_weight -= log_weight.max(axis=0)
    return _Nodes(t, e, np.exp(log_weight, out=log_weight), mean, spread, coefficients)


def _inverse_root(precision: Array) -> Array:
    """The upper triangular W with W W' = precision^-1, by Gram-Schmidt on the first two axes."""
    root = np.zeros_like(precision)
    for k in range(len(root)):
        overlap = np.einsum("am...,a...->m...", root[:, :k], precision[:, k])
        root[:, k] = -np.einsum("am...,m...->a...", root[:, :k], overlap)
        root[k, k] = 1
        root[:, k] /= np.sqrt(precision[k, k] - np.square(overlap).sum(axis=0))
    return root


@cache
def _lattice(width: int) -> Array:
    reach = int(RADIUS / SPACING)
    nodes = SPACING * np.array(list(product(range(-reach, reach + 1), repeat=width)), np.float32)
    return np.asarray(nodes[np.linalg.norm(nodes, axis=1) < RADIUS].T)
