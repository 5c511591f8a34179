"""What a family declares. Shared code reads these records and never a family's name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.families.guesses import Guesses, Residuals
from pybstan.families.links import CDF_LINKS, Link


class Kind(IntEnum):
    """The kinds of row."""

    EXACT = 1
    INTERVAL = 2
    AT_LOWER = 3
    AT_UPPER = 4


@dataclass(frozen=True)
class Observations:
    """The response as the likelihood sees it. Every field has one entry per row.

    A censored or rounded row is the interval (low, high]; an exact row has both equal to y.
    """

    y: Array
    lower: Array
    upper: Array
    low: Array
    high: Array
    kind: Array
    weight: Array

    def take(self, rows: Array | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    @property
    def typical(self) -> Array:
        """A value that stands for each row in a rough fit: mid-interval for a rounded one."""
        middle = (np.maximum(self.low, self.lower) + np.minimum(self.high, self.upper)) / 2
        return np.where(np.isfinite(self.high - self.low), middle, self.y)

    def log_likelihood(self, dist: Distribution) -> Array:
        """Each row's log density in y's units, log mass, or log probability of its interval."""
        interval = self.kind == Kind.INTERVAL
        if not interval.any():
            return np.asarray(dist.logpdf(self.y))
        if interval.all():
            return np.asarray(dist.log_interval(self.low, self.high))
        # Open ends make the exact rows' unused intervals cost nothing.
        low, high = np.where(interval, self.low, -np.inf), np.where(interval, self.high, np.inf)
        return np.asarray(np.where(interval, dist.log_interval(low, high), dist.logpdf(self.y)))


@dataclass(frozen=True)
class Parameter:
    """A parameter of a family."""

    name: str
    # The open interval of its valid values.
    support: tuple[float, float]
    # The links that it takes, the default first.
    links: tuple[str, ...]
    # "any", "none", or "levels" for one value per level of a factor.
    formula: Literal["any", "none", "levels"] = "any"
    # -1 if it lies below every y, 1 if above, else 0.
    edge: int = 0
    # An earlier parameter whose mean level this one's must exceed.
    exceeds: str | None = None
    # A name that stands for this parameter and its like, such as every component's mean.
    alias: str | None = None
    # False where the sampled value is not the reported one, so a stated prior would mislead.
    takes_prior: bool = True
    # The least value that its default prior allows beside wild values of y.
    floor_if_wild: float | None = None
    # False where it is usual and harmless for the default prior alone to hold it.
    needs_data: bool = True
    # Where other parameters take part: its value in Stan, with {0} for its linear predictor.
    form: str | None = None


REAL, POSITIVE, SHARE = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)


def share(name: str) -> Parameter:
    return Parameter(name, SHARE, (*CDF_LINKS, "log", "identity"))


def positive(name: str) -> Parameter:
    return Parameter(name, POSITIVE, ("log", "identity"))


@dataclass(frozen=True)
class Noise:
    """The location's posterior variance grows as the dispersion to the given power.

    `share` is the part of that variance which responds, as a function of the rough estimate.
    """

    power: float
    share: Callable[[float], float] = lambda _: 1.0


OnBound = Literal["mass", "density", "nothing"]


@dataclass(frozen=True)
class Family:
    """A likelihood with its parameters, default priors and Stan program."""

    name: str
    program: str
    parameters: tuple[Parameter, ...]
    # The parameter that the first formula models.
    location: Parameter
    # From the parameters' values and the bounds, all by keyword.
    distribution: Callable[..., Distribution]
    # "range": both finite, by default (0, 1). "required": either may be None. "floor": an optional
    # limit for the threshold. "none": the family takes none.
    bounds: Literal["range", "required", "floor", "none"]
    on_bounds: tuple[OnBound, OnBound]
    # The engine's columns of y, by their names in ``codes.stan``, for exact rows or intervals. A
    # family with edges gets them as its bounds.
    features: Callable[[Observations, bool], dict[str, Array]]
    # The rough fit, from the rows, the links and a function that gives residuals.
    guess: Callable[[Observations, Mapping[str, Link], Residuals], Guesses]
    # The name of the parameter for y's spread.
    dispersion: str | None = None
    # The columns whose means are sufficient for exact rows that share all their parameters. A
    # column "variance" then takes that of the first.
    averaged: tuple[str, ...] = ()
    noise: Noise | None = None
    # The time of a row's gradient, relative to a beta's.
    row_cost: float = 1.0
    # False where the log-likelihood has kinks.
    smooth: bool = True
    # Whether the likelihood can set rows aside, so that outliers give it several modes.
    robust: bool = False
    # Whether the location and the dispersion describe log(y - threshold), and move with it.
    log_excess: bool = False
    # Whether E[y] may have no posterior mean when a side is open.
    unbounded_mean: bool = False
    components: tuple[str, ...] = ()
    # For a mixture: a starting component for each row, from the rows' ranks and sorted cuts.
    partition: Callable[[Array, Array], Array] | None = None
    # These two rewrite sampled values into the reported ones, and back.
    derive: Callable[[dict[str, Array]], dict[str, Array]] | None = None
    underive: Callable[[dict[str, Array]], dict[str, Array]] | None = None
    # Further labels that take a prior: a parameter and the power of it that they name.
    priors_on: tuple[tuple[str, str, float], ...] = ()
    # Parameters that the rows tell apart poorly, with the best determined last.
    confounded: tuple[str, ...] = ()

    def parameter(self, name: str) -> Parameter:
        return next(p for p in self.parameters if p.name == name)
