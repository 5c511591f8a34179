"""Expectations over a standard normal, for many integrands at once, each refined on its own."""

from collections.abc import Callable

import numpy as np

from pybstan.arrays import Array

Integrand = Callable[[Array, Array], Array]
"""Values at z of shape (nodes, n) or (nodes, 1), for the n integrands at the given positions."""

# The roughness allowed, as a share of the integral. The error is far smaller.
_TOLERANCE = 3e-5
_STEPS = (0.5, 0.25, 0.125)
"""Of the trapezoidal rule on [-8, 8], which comes before the panels."""
_BREAKS = np.array([-38.0, -20, -12, -7, -3.5, 0, 3.5, 7, 12, 20, 38])
# The 7-point Lobatto-Kronrod rule. It holds a panel's ends, so it sees any step.
_NODES = np.array([-1, -((2 / 3) ** 0.5), -(0.2**0.5), 0, 0.2**0.5, (2 / 3) ** 0.5, 1])[:, None]
_WEIGHTS = np.array([77, 432, 625, 672, 625, 432, 77])[:, None] / 1470
# The two highest Legendre coefficients through the nodes. One alone can vanish by accident.
_HIGHEST = np.linalg.inv(np.polynomial.legendre.legvander(_NODES[:, 0], 6))[5:]
_MOST_HALVINGS = 24
_BATCH = 2048


def normal_expectation(integrand: Integrand, count: int) -> Array:
    """E[f(Z)] for `count` integrands, also where f is a steep step or lives far out in a tail."""
    result = np.empty(count)
    with np.errstate(invalid="ignore", over="ignore"):
        for first in range(0, count, _BATCH):
            cells = np.arange(first, min(first + _BATCH, count))
            z, terms = np.empty((0, 1)), np.empty((0, len(cells)))
            for step in _STEPS:
                more = np.setdiff1d(np.arange(-8, 8 + step, step), z)[:, None]
                z, terms = np.r_[z, more], np.r_[terms, _weighted(integrand, more, cells)]
                result[cells] = step * terms.sum(axis=0)
                # A smooth integrand holds next to nothing of the grid's shortest waves.
                gap = np.abs((terms * np.exp(2.75j / step * z)).sum(axis=0))
                beyond = 50 / step * np.abs(terms[np.abs(z[:, 0]) == 8]).sum(axis=0)
                rough = gap + beyond >= _TOLERANCE * np.abs(terms).sum(axis=0)
                rough &= np.isfinite(result[cells])
                if not len(cells := cells[rough]):
                    break
                terms = terms[:, rough]
            else:
                result[cells] = _by_panels(integrand, cells)
    return result


def _weighted(integrand: Integrand, z: Array, cells: Array) -> Array:
    values = integrand(z, cells) * np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
    return np.broadcast_to(values, (len(z), len(cells)))


def _by_panels(integrand: Integrand, cells: Array) -> Array:
    """Halve each panel until it is smooth, relative to its integrand's whole size."""
    count = len(cells)
    owner = np.repeat(np.arange(count), len(_BREAKS) - 1)
    half = np.tile(np.diff(_BREAKS) / 2, count)
    middle = np.tile(_BREAKS[:-1], count) + half
    total, size = np.zeros(count), np.zeros(count)
    for halvings in range(_MOST_HALVINGS + 1):
        terms = _weighted(integrand, middle + half * _NODES, cells[owner]) * half
        # Past 8 sds, a value that overflows has met a weight that underflows.
        terms = np.where(np.isfinite(terms), terms, 0)
        area, rough = (terms * _WEIGHTS).sum(axis=0), np.hypot(*(_HIGHEST @ terms))
        scale = size + np.bincount(owner, np.abs(area), count)
        split = (rough > _TOLERANCE * scale[owner]) & (halvings < _MOST_HALVINGS)
        total += np.bincount(owner, area * ~split, count)
        size += np.bincount(owner, np.abs(area) * ~split, count)
        if not split.any():
            break
        owner, half = np.tile(owner[split], 2), np.tile(half[split] / 2, 2)
        middle = np.tile(middle[split], 2) + np.repeat([-1, 1], split.sum()) * half
    return total
