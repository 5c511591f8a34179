"""Student's t tail on large arrays, where whole-array arithmetic beats SciPy's loop.

Twice the tail is I_x(a, 1/2), with a = nu / 2 and x = nu / (nu + z^2) = exp(-u). A finite sum
raises a by `_LIFT`. What is left is the integral from u on of exp(-(a - 1/4) t) t^(-1/2) s(t), with
s(t) = (sinh(t/2) / (t/2))^(-1/2), and the series of s turns it into incomplete gamma functions.
"""

import numpy as np
from scipy import special

from pybstan.distributions.elementwise import Values

_LIFT = 12


def _series(count: int) -> list[float]:
    """The coefficients of s in t^2, by the recurrence for a power of a series."""
    base = [1 / (4**k * special.factorial(2 * k + 1)) for k in range(count)]
    power = [1.0]
    for n in range(1, count):
        power.append(sum((k / 2 - n) * base[k] * power[n - k] for k in range(1, n + 1)) / n)
    return power


_SERIES = _series(7)


def student_tail(nu: Values, z: Values, peak: Values) -> Values:
    """P(Z > |z|), given the density at 0. It is NaN where z^2 / nu overflows."""
    a, odds = nu / 2, z * z / nu
    x, u = 1 / (1 + odds), np.log1p(odds)
    factors = [peak * np.sqrt(nu) / a]
    for j in range(_LIFT):
        factors.append(factors[-1] * (a + j + 0.5) / (a + j + 1))
    lifted = _polynomial(factors[:-1], x) * np.sqrt(odds * x)

    # g(s) = Gamma(s, rate u) exp(rate u) / rate^s obeys g(s + 1) = (s g(s) + u^s) / rate. Run
    # backwards, that leaves g(1/2) and a polynomial in u, with coefficients that hold only nu.
    rate, root = a + (_LIFT - 0.25), np.sqrt(u)
    weight: Values = _SERIES[-1]
    coefficients: list[Values] = []
    for step in reversed(range(2 * len(_SERIES) - 2)):
        coefficients.insert(0, weight / rate)
        weight = coefficients[0] * (step + 0.5) + (0 if step % 2 else _SERIES[step // 2])
    rest = weight * np.sqrt(np.pi / rate) * special.erfcx(np.sqrt(rate) * root)
    rest += root * _polynomial(coefficients, u)
    rest *= factors[-1] * (a + _LIFT) * np.exp((0.25 - _LIFT) * u)
    return np.exp(-a * u) * (lifted + rest) / 2


def _polynomial(coefficients: list[Values], x: Values) -> Values:
    """Horner's rule in place, which NumPy's polyval is not."""
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    return total + coefficients[0]
