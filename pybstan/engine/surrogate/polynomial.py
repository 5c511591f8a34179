"""The polynomial of Stan's `surrogate`, fitted by least squares to the log-likelihood's gradients.

It is a quartic in a few inputs, the core, and a quadratic in the rest.
"""

from math import comb

import numpy as np
from scipy import linalg

from pybstan.arrays import Array, StanData
from pybstan.engine.surrogate.monomials import basis, derivative, monomials

MOST_CORE = 11
"""Up to this many inputs, all are in the core."""
MOST_SCALARS = 7
"""Otherwise, up to this many are."""
EDGE = 3.3
"""In sds of the points. Past it, the rows take over, so that a long tail is not missed."""


def points_needed(inputs: int, scalars: int) -> int:
    core = inputs if inputs <= MOST_CORE else min(scalars, MOST_SCALARS)
    for_rest = 2 * (inputs - core + comb(core + 2, 2)) if core < inputs else 0
    return 40 + max(for_rest, 3 * comb(core + 4, 4) // max(core, 1))


def fit_polynomial(x: Array, value: Array, gradient: Array, scalars: int, seen: Array) -> StanData:
    """The values set the level alone. `seen` spans the later inputs' moves that reach any row."""
    rotation = _whitening(x, linalg.block_diag(np.eye(scalars), seen))
    w, gradient = x @ rotation.T, _rotated(gradient, rotation, x.std(axis=0))
    size = len(rotation) if x.shape[1] <= MOST_CORE else min(scalars, MOST_SCALARS)
    (core, rest), (of_core, of_rest) = (np.hsplit(a, [size]) for a in (w, gradient))
    pairs = monomials(size, 2)
    terms = basis(core, pairs)

    scaling, hessian = _scaled_hessian(core, rest, terms, of_rest)
    curvature, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
    curvature, rest, scale = curvature.clip(0), rest @ axes, np.exp(core @ scaling)[:, None]
    slope = np.linalg.lstsq(terms, of_rest @ axes + scale * curvature * rest)[0]

    quadratic = scale * (rest**2 @ curvature)[:, None]
    left = of_core + quadratic / 2 * scaling
    for k in range(size):
        factors, lower = zip(*(derivative(pair, k) for pair in pairs), strict=True)
        left[:, k] -= (basis(core, lower) * (rest @ slope.T)) @ factors
    form = _quartic(core, left)
    fitted = (terms * (terms @ form + rest @ slope.T)).sum(axis=1) - quadratic[:, 0] / 2
    farthest = np.square(core).sum(axis=1).max()
    return {
        "n_core": size,
        "n_rest": len(curvature),
        "n_monomials": len(pairs),
        "rotation": np.vstack([rotation[:size], axes.T @ rotation[size:]]),
        "form": form,
        "surrogate_level": float(np.median(value - fitted)),
        "edge": EDGE,
        "rest_slope": slope.T,
        "scaling": scaling,
        "curvature": curvature,
        "reach": np.sqrt(max(size + 4 * np.sqrt(2 * size) + 9, 1.25 * farthest)),
    }


def directions_seen(x: Array, gradient: Array) -> Array:
    """The span of the gradients, which lacks such moves as an intercept's against its groups'."""
    sd = x.std(axis=0)
    return np.asarray(linalg.orth((gradient * sd).T, rcond=1e-9).T / sd)


def _whitening(x: Array, rows: Array) -> Array:
    """Combinations of the rows, each of the earlier ones alone, that make x white."""
    upper = np.linalg.qr(x @ rows.T / np.sqrt(len(x)), mode="r")
    return np.asarray(linalg.solve_triangular(upper, rows, trans="T"))


def _scaled_hessian(core: Array, rest: Array, terms: Array, gradient: Array) -> tuple[Array, Array]:
    """The s and H of gradient = terms B + exp(core s) rest H, by Gauss-Newton steps in s."""
    scaling, hessian = np.zeros(core.shape[1]), np.empty((0, 0))
    for _ in range(3 if rest.size else 0):
        scaled = np.exp(core @ scaling)[:, None] * rest
        hessian = np.linalg.lstsq(np.hstack([terms, scaled]), gradient)[0][terms.shape[1] :]
        linear = scaled @ hessian
        left = _residuals(terms, gradient - linear)
        moves = _residuals(terms, (linear[..., None] * core[:, None]).reshape(len(core), -1))
        step = np.linalg.lstsq(moves.reshape(left.size, len(scaling)), left.ravel())[0]
        scaling = np.clip(scaling + step, -1, 1)
    return scaling, hessian


def _rotated(gradient: Array, rotation: Array, sd: Array) -> Array:
    return np.linalg.lstsq((rotation * sd).T, (gradient * sd).T)[0].T


def _residuals(design: Array, values: Array) -> Array:
    return np.asarray(values - design @ np.linalg.lstsq(design, values)[0])


def _quartic(points: Array, gradient: Array) -> Array:
    """The quadratic form in the monomials up to degree 2 whose gradient fits best."""
    size = points.shape[1]
    cubics = monomials(size, 3)
    pair, place = ({m: i for i, m in enumerate(monomials(size, d))} for d in (2, 4))
    design = basis(points, cubics)
    # Each partial derivative has noise of its own.
    spread = _residuals(design[:, : len(pair)], gradient).std(axis=0)
    weights = 1 / np.square(spread + 0.1 * spread.max(initial=0) + 1e-6)
    weights /= weights.max(initial=0)
    gram, moments = design.T @ design, design.T @ gradient
    normal, right = 1e-9 * np.eye(len(place)), np.zeros(len(place))
    for k, weight in enumerate(weights):
        own = [place[tuple(sorted((*cubic, k)))] for cubic in cubics]
        factor = np.array([cubic.count(k) + 1 for cubic in cubics])
        normal[np.ix_(own, own)] += weight * np.outer(factor, factor) * gram
        right[own] += weight * factor * moments[:, k]
    inverse = np.linalg.inv(normal)
    found = inverse @ right
    squares = max(np.square(gradient).sum(axis=0) @ weights - found @ right, 0)
    noise = squares / max(gradient.size - len(place), 1)
    # Terms that are mere noise would make false modes beyond the points.
    kept = (found**2 > 16 * noise * inverse.diagonal()) | [len(term) < 3 for term in place]
    found[~kept], found[kept] = 0, np.linalg.solve(normal[np.ix_(kept, kept)], right[kept])
    form = np.zeros((len(pair), len(pair)))
    for term, value in zip(place, found, strict=True):
        form[pair[term[:2]], pair[term[2:]]] = value
    return form
