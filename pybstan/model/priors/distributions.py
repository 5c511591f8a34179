"""Priors, written as in Stan: "normal(0, 1)"."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybstan import spellings
from pybstan.arrays import Array
from pybstan.errors import InputError, unknown
from pybstan.rounding import to_scale

DF = 4
"""The degrees of freedom of every default Student-t."""
# Capitals must be positive.
_ARGUMENTS = {
    "normal": "mean SD",
    "student_t": "DF location SCALE",
    "cauchy": "location SCALE",
    "gamma": "SHAPE RATE",
    "inv_gamma": "SHAPE SCALE",
    "exponential": "RATE",
    "lognormal": "meanlog SDLOG",
    "beta": "A B",
    "uniform": "lower upper",
    "triangular": "lower mode upper",
    "constant": "value",
    "lkj": "ETA",
}


@dataclass(frozen=True)
class Prior:
    """A named distribution with its arguments, cut to the values that its parameter can take."""

    name: str
    arguments: tuple[float, ...]

    def __str__(self) -> str:
        texts = (f"{x:.12g}" if float(f"{x:.12g}") == x else str(x) for x in self.arguments)
        return f"{self.name}({', '.join(texts)})"

    @property
    def support(self) -> tuple[float, float]:
        if self.name in ("uniform", "triangular", "constant"):
            return self.arguments[0], self.arguments[-1]
        if self.name in ("normal", "student_t", "cauchy"):
            return -np.inf, np.inf
        return 0.0, 1.0 if self.name == "beta" else np.inf

    @property
    def location_scale(self) -> tuple[float, float] | None:
        """Centre and width, for the distributions on the whole line."""
        return (self.arguments[-2], self.arguments[-1]) if self.support[0] == -np.inf else None

    def frozen(self) -> Any:
        """The frozen ``scipy.stats`` distribution, before any cut."""
        family, arguments = self._in_scipy()
        return family(*arguments)

    def log_density(self, x: Array, low: float = -np.inf, high: float = np.inf) -> Array:
        """The log density once the distribution is cut to (low, high)."""
        family, arguments = self._in_scipy()
        density = family.logpdf(x, *arguments)
        if low > self.support[0] or high < self.support[1]:
            below, above = family.cdf([low, high], *arguments), family.sf([low, high], *arguments)
            density -= np.log(max(np.ptp(below), np.ptp(above), 1e-300))
        return np.asarray(density)

    def _in_scipy(self) -> tuple[Any, tuple[float, ...]]:
        """SciPy's family, and its shapes, location and scale."""
        from scipy import stats

        first, last = self.arguments[0], self.arguments[-1]
        return {
            "normal": lambda: (stats.norm, self.arguments),
            "student_t": lambda: (stats.t, self.arguments),
            "cauchy": lambda: (stats.cauchy, self.arguments),
            "gamma": lambda: (stats.gamma, (first, 0, 1 / last)),
            "inv_gamma": lambda: (stats.invgamma, (first, 0, last)),
            "exponential": lambda: (stats.expon, (0, 1 / first)),
            "lognormal": lambda: (stats.lognorm, (last, 0, np.exp(first))),
            "beta": lambda: (stats.beta, self.arguments),
            "uniform": lambda: (stats.uniform, (first, last - first)),
            "triangular": lambda: (
                stats.triang,
                ((self.arguments[1] - first) / (last - first), first, last - first),
            ),
        }[self.name]()


def student(centre: float, scale: float) -> Prior:
    """A default prior, rounded to three digits of its scale so that it is exactly as shown."""
    return Prior("student_t", (DF, to_scale(centre, scale), to_scale(scale, scale)))


def parse_prior(text: object, label: str) -> Prior:
    """Read the prior that was stated for a label."""
    match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text) if isinstance(text, str) else None
    if not match:
        raise InputError(f'The prior for "{label}" must read like "normal(0, 1)", not {text!r}.')
    name = match[1]
    if name not in _ARGUMENTS:
        raise unknown(f'prior for "{label}":', name, _ARGUMENTS, spellings.PRIORS)
    wanted = _ARGUMENTS[name].split()
    usage = f'The prior for "{label}" is "{text}", but {name}({", ".join(wanted).lower()}) needs'
    try:
        values = [float(part) for part in match[2].split(",")]
    except ValueError:
        values = []
    if len(values) != len(wanted) or not np.isfinite(values).all():
        raise InputError(f"{usage} {len(wanted)} finite number{'s' * (len(wanted) > 1)}.")
    for argument, value in zip(wanted, values, strict=True):
        if argument.isupper() and value <= 0:
            raise InputError(f"{usage} a positive {argument.lower()}.")
    if wanted[0] == "lower":
        # The mode is the middle value, so (lower, upper, mode) can be read too.
        if values[0] > min(values) or values[0] == max(values):
            raise InputError(f"{usage} lower to be the smallest, and below upper.")
        values.sort()
    return Prior(name, tuple(values))
