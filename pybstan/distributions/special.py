"""Special functions in the ranges where SciPy's underflow or cancel."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import special

from pybstan.distributions.elementwise import Values

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


def gauss_legendre(count: int) -> list[tuple[float, float]]:
    """Nodes and weights of the Gauss-Legendre rule on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return list(zip((nodes + 1) / 2, weights / 2, strict=True))


_SHORT_RULE = gauss_legendre(6)


def log_integral(log_function: Callable[[Values], Values], width: Values) -> Values:
    """The log of the integral over (0, width) of a function that changes little there."""
    terms = (log_function(node * width) + np.log(weight) for node, weight in _SHORT_RULE)
    return reduce(np.logaddexp, terms) + np.log(width)


def stirling_error(x: Values) -> Values:
    """log Gamma(x) less Stirling's approximation to it (DLMF 5.11.1)."""
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / x
    return np.where(x > 20, series, special.gammaln(x) - (x - 0.5) * np.log(x) + x - LOG_ROOT_2PI)


def beta_fraction(a: Values, b: Values, odds: Values) -> Values:
    """I_x(a, b) a B(a, b) / (x^a (1 - x)^(b - 1)), for x = odds / (1 + odds) in the lower tail.

    This is 2F1(1 - b, 1; a + 1; -odds), by Gauss's continued fraction and Lentz's method. Unlike
    the usual fraction in x, it keeps its digits when x is close to 1.
    """
    value, c, d = 1.0, 1.0, 0.0
    for n in range(1, 500):
        m = n // 2
        first, second = (a + m, m + 1 - b) if n % 2 else (m, a + b + (m - 1))
        term = odds * (first / (a + (n - 1))) * (second / (a + n))
        c, d = 1 + term / c, 1 / (1 + term * d)
        value = value * c * d
        if n % 2 and n > 1 and not np.any(np.abs(c * d - 1) > 1e-15):
            break
    return 1 / value
