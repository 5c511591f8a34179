"""A costly smooth function of each draw's and row's parameters, from a sample of its values.

A polynomial in the parameters is used if its error on held-out cells is a small share of the
posterior sd. If none will do, the cells are halved, and at last each is computed exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pybstan.analysis.polynomials import Powers, forward_selection, horner
from pybstan.arrays import Array

TOLERANCES = {160: 0.002, 400: 0.005, 1000: 0.01}
"""The numbers of exact values to try in turn, and the root mean square error that each may leave,
in posterior sds. A quarter of the values is held out."""
FOR_A_MEAN = {60: 0.05, 160: 0.05}
"""The first tries where only the mean over all the cells matters, in which errors cancel."""
_CANDIDATES = 6000
_FEW_CELLS = 10_000
_LEAST_TO_HALVE = 12_000


@dataclass(frozen=True)
class Target:
    """`exact` gives the values at some cells, which are flat positions in (draws, rows)."""

    exact: Callable[[Array], Array]
    # Beyond plus or minus this, one value is as good as another.
    limit: float = np.inf
    # An error that is always small enough.
    negligible: float = 0.0
    only_mean: bool = False


def emulated(target: Target, inputs: Sequence[Array], wanted: Array) -> Array:
    """The function of `inputs` at the `wanted` cells."""
    varying = [_collapsed(x) for x in map(np.atleast_2d, inputs) if (x != x.flat[0]).any()]
    varying.sort(key=lambda x: (-x.size, x.shape))
    usable, values = wanted & bool(varying), np.full(wanted.shape, np.nan)
    for x in varying:
        usable &= np.isfinite(x)
    _fill(values, target, varying, usable)
    if len(rest := np.flatnonzero(wanted & np.isnan(values))):
        values.flat[rest] = target.exact(rest)
    return values


def _collapsed(x: Array) -> Array:
    return x[:, :1] if x.shape[1] > 1 and (x == x[:, :1]).all() else x


def _fill(values: Array, target: Target, inputs: list[Array], usable: Array) -> None:
    """Put a polynomial's values in the usable cells, or in as many as one will do for."""
    count = np.count_nonzero(usable)
    tolerances = TOLERANCES | (FOR_A_MEAN if target.only_mean else {})
    if not (sizes := [size for size in sorted(tolerances) if 4 * size <= count]):
        return
    cells, x, weight, steps = _sample(inputs, usable)
    centre, half, y = np.median(x, axis=0), np.ptp(x, axis=0) + 1e-300, np.empty(0)
    for size in sizes:
        y = np.r_[y, target.exact(cells[len(y) : size])]
        if np.isnan(y).any() or (np.isinf(y).any() and target.limit == np.inf):
            return
        clipped, known = np.clip(y, -target.limit, target.limit), np.abs(y) < target.limit
        if np.ptp(clipped) == 0:
            values[usable] = y[0]
            return
        own, w = (x[: len(y)] - centre) / half, weight[: len(y)]
        design = np.c_[w, w[:, None] * own]
        slopes = np.linalg.lstsq(design, w * clipped, rcond=1e-3)[0][1:]
        allowed = max(
            tolerances[size] * np.median(np.abs(steps / half @ slopes)), target.negligible
        )
        # The linear trend takes the place of the input that it follows most.
        trend = int(np.argmax(np.abs(slopes)))
        slopes = slopes / (np.abs(own @ slopes).max() or 1)
        own[:, trend] = own @ slopes
        held_out = (np.arange(len(y)) % 4 == 3) & (np.arange(len(y)) >= 2 * len(inputs))
        terms, good = forward_selection(own, y, w, known & ~held_out, target.limit, allowed)
        if good or size == sizes[-1]:
            break
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = [(v - c) / h for v, c, h in zip(inputs, centre, half, strict=True)]
        scaled[trend] = np.asarray(
            sum(b * v for b, v in zip(slopes[::-1], scaled[::-1], strict=True))
        )
        if good:
            order = sorted(range(len(scaled)), key=lambda j: -scaled[j].size)
            ordered = {tuple(powers[j] for j in order): b for powers, b in terms.items()}
            np.copyto(values, horner(ordered, [scaled[j] for j in order]), where=usable)
        elif count >= _LEAST_TO_HALVE:
            j = _most_curved(terms)
            low = scaled[j] < np.median(own[:, j])
            for own_half in (usable & low, usable & ~low):
                if np.count_nonzero(own_half) < count:
                    _fill(values, target, inputs, own_half)


def _most_curved(terms: dict[Powers, float]) -> int:
    return int(np.argmax(np.square(list(terms)).sum(axis=0)))


def _sample(inputs: list[Array], usable: Array) -> tuple[Array, Array, Array, Array]:
    """Cells with their inputs and weights, and how the inputs differ between two draws of a row.

    The cells begin with each input's extremes. The others favour those far from the centre, which
    the weights undo.
    """
    shape, rng = usable.shape, np.random.default_rng(0)

    def at(chosen: Array) -> Array:
        places = np.unravel_index(chosen, shape)
        return np.column_stack([np.broadcast_to(x, shape)[places] for x in inputs])

    extremes = np.unique([cell for x in inputs for cell in _extremes(x, usable)])
    every = np.flatnonzero(usable)
    count = min(len(every), _CANDIDATES if len(every) > _FEW_CELLS else max(TOLERANCES) * 3 // 2)
    others = np.setdiff1d(rng.choice(every, count, replace=False), extremes, assume_unique=True)
    x = at(cells := np.r_[extremes, others])
    favour = 1 + np.square((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)).mean(axis=1)
    turn = rng.exponential(size=len(x)) / favour**2
    turn[: len(extremes)] = 0
    order = np.argsort(turn)
    steps = at(rng.integers(shape[0], size=len(cells)) * shape[1] + cells % shape[1]) - x
    return cells[order], x[order], 1 / favour[order], steps[np.isfinite(steps).all(axis=1)]


def _extremes(x: Array, usable: Array) -> list[int]:
    if usable.all():
        places = (np.unravel_index(place, x.shape) for place in (x.argmin(), x.argmax()))
        return [int(np.ravel_multi_index(place, usable.shape)) for place in places]
    return [int(np.where(usable, sign * x, np.inf).argmin()) for sign in (1, -1)]
