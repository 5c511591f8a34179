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
    lifted = factors[-2] * x
    for factor in factors[-3:0:-1]:
        lifted += factor
        lifted *= x
    lifted = (lifted + factors[0]) * np.sqrt(odds * x)

    # gamma is Gamma(s, rate u) exp(rate u) / rate^s and power is u^s, for s = 1/2, 3/2, ...
    rate, power = a + (_LIFT - 0.25), np.sqrt(u)
    gamma = np.sqrt(np.pi / rate) * special.erfcx(np.sqrt(rate) * power)
    rest = gamma.copy()
    for step in range(2 * len(_SERIES) - 2):
        gamma *= step + 0.5
        gamma += power
        gamma /= rate
        power *= u
        if step % 2:
            rest += _SERIES[step // 2 + 1] * gamma
    rest *= factors[-1] * (a + _LIFT) * np.exp((0.25 - _LIFT) * u)
    return np.exp(-a * u) * (lifted + rest) / 2
