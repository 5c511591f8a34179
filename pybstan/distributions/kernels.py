"""The standard normal and Student-t distributions, in the terms that truncating them needs.

Densities appear as ratios to the density f(z) at a nearby point z >= 0. These stay exact far out in
a tail, where log f(z) itself is too large for a difference of two to keep any digits.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from pybstan.distributions.elementwise import TINY, Parametric, Values, refine
from pybstan.distributions.special import LOG_ROOT_2PI, beta_fraction, log_integral, stirling_error
from pybstan.distributions.student_tail import student_tail

# A drop in log density after which the rest of a tail adds nothing to a moment.
_NEGLIGIBLE = 45.0
# The number of values from which `student_tail` is quicker than SciPy.
_MANY = 8000


class Kernel(Parametric, ABC):
    """A distribution that is symmetric about its one mode at 0."""

    @abstractmethod
    def logpdf(self, z: Values) -> Values:
        """log f(z)."""

    @abstractmethod
    def cdf(self, z: Values) -> Values:
        """P(Z <= z)."""

    @abstractmethod
    def ppf(self, p: Values) -> Values:
        """The inverse of `cdf`."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        """Random draws."""

    @abstractmethod
    def log_ratio(self, z: Values, step: Values) -> Values:
        """log(f(z + step) / f(z))."""

    @abstractmethod
    def mills(self, z: Values) -> Values:
        """P(Z > z) / f(z)."""

    @abstractmethod
    def first_moment(self, z: Values, step: Values) -> Values:
        """The integral of t f(t) / f(z) over (z, z + step)."""

    @abstractmethod
    def second_moment(self, ends: list[tuple[Values, Values]]) -> list[Values]:
        """Terms that sum to E[Z^2] on an interval, from the outward z and density at its ends."""

    @abstractmethod
    def extent(self, z: Values) -> tuple[Values, Values]:
        """The step from z over which f starts to fall, and that beyond which no moment gains."""

    def area(self, z: Values, step: Values) -> Values:
        """P(z < Z < z + step) / f(z)."""
        whole, ratio = self.mills(z), np.exp(self.log_ratio(z, step))
        result = whole - np.where(ratio > 0, ratio * self.mills(z + step), 0)
        narrow = (result < 0.01 * whole) & (step > 0)
        return np.where(step > 0, refine(result, narrow, Kernel._narrow_area, self, z, step), 0)

    def _narrow_area(self, z: Values, step: Values) -> Values:
        return np.exp(log_integral(lambda t: self.log_ratio(z, t), step))


@dataclass(frozen=True, eq=False)
class Normal(Kernel):
    """The standard normal distribution."""

    def logpdf(self, z: Values) -> Values:
        return -0.5 * z * z - LOG_ROOT_2PI

    def cdf(self, z: Values) -> Values:
        return special.ndtr(z)

    def ppf(self, p: Values) -> Values:
        return special.ndtri(p)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        return rng.standard_normal(shape)

    def log_ratio(self, z: Values, step: Values) -> Values:
        return -step * (z + step / 2)

    def mills(self, z: Values) -> Values:
        return np.sqrt(np.pi / 2) * special.erfcx(z / np.sqrt(2))

    def first_moment(self, z: Values, step: Values) -> Values:
        return -np.expm1(self.log_ratio(z, step))

    def second_moment(self, ends: list[tuple[Values, Values]]) -> list[Values]:
        return [1.0, *(-z * density for z, density in ends)]

    def extent(self, z: Values) -> tuple[Values, Values]:
        return 1 / (1 + z), 2 * _NEGLIGIBLE / (z + np.sqrt(z * z + 2 * _NEGLIGIBLE))


@dataclass(frozen=True, eq=False)
class Student(Kernel):
    """Student's t distribution with `nu` degrees of freedom."""

    nu: Values

    def _growth(self, z: Values, step: Values) -> Values:
        """log((nu + (z + step)^2) / (nu + z^2)), also where the squares overflow."""
        radius = np.hypot(np.sqrt(self.nu), z)
        u = step / radius
        result = np.log1p(u * (2 * z / radius + u))
        return refine(result, np.abs(u) > 1e150, lambda u: 2 * np.log(np.abs(u)), u)

    def logpdf(self, z: Values) -> Values:
        half = self.nu / 2
        # Stirling's form of the ratio of gamma functions, which does not cancel for large nu.
        peak = (
            half * np.log1p(1 / self.nu) - 0.5 + stirling_error(half + 0.5) - stirling_error(half)
        )
        return peak - LOG_ROOT_2PI + self.log_ratio(0.0, z)

    def cdf(self, z: Values) -> Values:
        if np.size(z) < _MANY:
            return special.stdtr(self.nu, z)
        tail = student_tail(self.nu, z, np.exp(self.logpdf(0.0)))
        return refine(np.where(z > 0, 1 - tail, tail), np.isnan(tail), special.stdtr, self.nu, z)

    def ppf(self, p: Values) -> Values:
        return special.stdtrit(self.nu, p)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        return rng.standard_t(self.nu, shape)

    def log_ratio(self, z: Values, step: Values) -> Values:
        return -(self.nu + 1) / 2 * self._growth(z, step)

    def mills(self, z: Values) -> Values:
        tail = self.cdf(-z)
        result = np.exp(np.log(tail) - self.logpdf(z))
        return refine(result, (tail < TINY) & (z < np.inf), Student._far_mills, self, z)

    def _far_mills(self, z: Values) -> Values:
        return (z / self.nu + 1 / z) * beta_fraction(self.nu / 2, 0.5, self.nu / z / z)

    def first_moment(self, z: Values, step: Values) -> Values:
        growth, excess = self._growth(z, step) / 2, self.nu - 1
        return (self.nu + z * z) * np.where(
            excess == 0, growth, -np.expm1(-excess * growth) / excess
        )

    def second_moment(self, ends: list[tuple[Values, Values]]) -> list[Values]:
        terms = [self.nu, *(-z * density * (self.nu + z * z) for z, density in ends)]
        return [term / (self.nu - 2) for term in terms]

    def extent(self, z: Values) -> tuple[Values, Values]:
        square = self.nu + z * z
        gain = square * np.expm1(2 * _NEGLIGIBLE / np.maximum(self.nu - 2, 0.5))
        return square / ((self.nu + 1) * (1 + z)), gain / (z + np.sqrt(z * z + gain))
