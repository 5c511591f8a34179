"""Quantiles of continuous distributions with no usable inverse, by a bracketed Newton method."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pybstan.distributions.elementwise import Values, refine, select

if TYPE_CHECKING:
    from pybstan.distributions.base import Distribution

_NEWTON_STEPS = 40
_BISECTIONS = 65


def solve_quantile(dist: Distribution, p: Values, q: Values, start: Values) -> Values:
    """The y with P(Y <= y) = p and P(Y > y) = q, solved in the smaller of the two tails."""
    y = refine(start, (p > 0) & (p <= q), partial(_solve, sign=1), dist, p, start)
    return refine(y, (q > 0) & (q < p), partial(_solve, sign=-1), dist, q, start)


def _solve(dist: Distribution, tail: Values, y: Values, sign: int) -> Values:
    result, rows = np.empty(tail.size), np.arange(tail.size)
    target, last_miss = np.log(tail), np.full(tail.size, np.inf)
    low, high = select(tail > 0, *dist._support())
    y = dist._inside(np.where(np.isfinite(y), y, _middle_float(low, high)))
    for step in range(_NEWTON_STEPS + _BISECTIONS):
        log_tail = dist._logcdf(y) if sign > 0 else dist._logsf(y)
        miss = sign * (log_tail - target)
        low = np.where(miss < 0, y, low)
        high = np.where(miss < 0, high, y)
        newton = _move(dist, y, -miss * np.exp(log_tail - dist._logpdf(y)))
        within = (low < newton) & (newton < high)
        close = np.abs(miss) < 1e-9
        done = close | (np.nextafter(low, np.inf) >= high) | ((newton == y) & (np.abs(miss) < 1))
        result[rows] = np.where(within & close, newton, y)
        if done.all():
            break
        trusted = within & (np.abs(miss) < 0.7 * last_miss) & (step < _NEWTON_STEPS)
        middle = low / 2 + high / 2
        middle = refine(middle, ~np.isfinite(middle) | (step > 15), _middle_float, low, high)
        y, last_miss = np.where(trusted, newton, middle), np.where(trusted, np.abs(miss), np.inf)
        if done.any():
            state = select(~done, dist, rows, target, y, low, high, last_miss)
            dist, rows, target, y, low, high, last_miss = state
    return result


def _move(dist: Distribution, y: Values, step: Values) -> Values:
    """Take a Newton step in the log distance to the nearer bound, where a log tail is straight."""
    lower, upper = dist._support()
    bound = np.where(y - lower < upper - y, lower, upper)
    gap = y - bound
    growth = step / gap
    moved = np.where(growth < -1, bound + gap * np.exp(growth), y + gap * np.expm1(growth))
    return dist._inside(np.where(np.isfinite(bound), moved, y + step))


def _middle_float(low: Values, high: Values) -> Values:
    """The float halfway between two others by count, so that 64 halvings close any bracket."""
    first, last = (np.where(x < 0, -1, 1) * np.abs(x).view(np.int64) for x in (low, high))
    middle = (first >> 1) + (last >> 1) + (first & last & 1)
    return np.sign(middle) * np.abs(middle).view(np.float64)
