"""What a family declares. Shared code reads these records and never a family's name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self

import numpy as np

from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.families.links import CDF_LINKS, Link


class Kind(IntEnum):
    """The kinds of row, with their codes in ``stan_models/include/rows.stan``."""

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

    def log_likelihood(self, law: Distribution) -> Array:
        """Each row's log density in y's units, log mass, or log probability of its interval."""
        interval = self.kind == Kind.INTERVAL
        if not interval.any():
            return np.asarray(law.logpdf(self.y))
        if interval.all():
            return np.asarray(law.log_interval(self.low, self.high))
        # Open ends make the exact rows' unused intervals cost nothing.
        low, high = np.where(interval, self.low, -np.inf), np.where(interval, self.high, np.inf)
        return np.asarray(np.where(interval, law.log_interval(low, high), law.logpdf(self.y)))


@dataclass(frozen=True)
class Parameter:
    """A parameter of a family.

    Attributes
    ----------
    support
        The open interval of its valid values.
    links
        The links that it takes, the default first.
    formula
        "any", "none", or "levels" for one value per level of a factor.
    edge
        -1 if it lies below every y, 1 if above, else 0.
    exceeds
        An earlier parameter whose mean level this one's must exceed.
    alias
        A name that stands for this parameter and its like, such as every component's mean.
    takes_prior
        False where the sampled value is not the reported one, so a stated prior would mislead.
    floor_if_wild
        The least value that its default prior allows beside wild values of y.
    needs_data
        False where it is usual and harmless for the default prior alone to hold it.
    """

    name: str
    support: tuple[float, float]
    links: tuple[str, ...]
    formula: Literal["any", "none", "levels"] = "any"
    edge: int = 0
    exceeds: str | None = None
    alias: str | None = None
    takes_prior: bool = True
    floor_if_wild: float | None = None
    needs_data: bool = True


LARGE_EFFECT = 2.5
"""In sds of the linked y, or in logits."""
REAL, POSITIVE, SHARE = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)


def share(name: str) -> Parameter:
    return Parameter(name, SHARE, (*CDF_LINKS, "log", "identity"))


def positive(name: str) -> Parameter:
    return Parameter(name, POSITIVE, ("log", "identity"))


@dataclass(frozen=True)
class Guess:
    """A rough fit of one parameter, on its link scale (an edge's is the log of its gap).

    Attributes
    ----------
    centre, spread
        The predictor's level, and a large change of it: the centre and the scale of its default
        Student-t prior. An effect's scale is `spread` over the spread of its column.
    noise
        The sd that a single row leaves.
    start
        One value, or one per row, to start the search from. None means `centre`.
    prior
        The default prior on the natural scale, for a parameter without a formula. A positive one
        with the log link has it at the mean predictors too.
    ceiling
        For a truncated location: the sd that the bounds leave y however large sigma grows.
    level_spread
        The scale of the prior of the predictor's level, where that is not `spread`.
    apart
        Whether the likelihood alone keeps the parameter well above the one that it exceeds.
    exact
        Whether the predictor fits y to within rounding error, which leaves no noise to estimate.
    """

    centre: float
    spread: float
    noise: float = 1.0
    start: Array | float | None = None
    prior: str | None = None
    ceiling: float = np.inf
    level_spread: float | None = None
    apart: bool = False
    exact: bool = False


@dataclass(frozen=True)
class Noise:
    """The first parameter's posterior variance grows as this one to the given power.

    `share` is the part of that variance which responds, as a function of the rough estimate.
    """

    parameter: str
    power: float
    share: Callable[[float], float] = lambda _: 1.0


Residuals = Callable[[Array], Array]
"""Residuals of a least-squares fit of the first formula, group effects included."""
Guesses = dict[str, Guess]
OnBound = Literal["mass", "density", "nothing"]


@dataclass(frozen=True)
class Family:
    """A likelihood with its parameters, default priors and Stan program.

    Attributes
    ----------
    law
        The distribution, from the parameters' values and the bounds, all by keyword.
    bounds
        "range": both finite, by default (0, 1). "required": either may be None.
        "floor": an optional limit for the threshold. "none": the family takes none.
    features
        The Stan program's `y` matrix. A family with edges gets them as its bounds.
    averaged, variance_column
        The columns whose means are sufficient for exact rows that share all their parameters,
        and the column that takes the first one's variance.
    guess
        The rough fit, from the rows, the links and a function that gives residuals.
    smooth
        False where the log-likelihood has kinks.
    robust
        Whether the likelihood can set rows aside, so that outliers give it several modes.
    log_excess
        Whether the first two parameters describe log(y - threshold), and move with it.
    unbounded_mean
        Whether E[y] may have no posterior mean when a side is open.
    partition
        For a mixture: a starting component for each row, from the rows' ranks and sorted cuts.
    derive, underive
        Rewrite sampled values into the reported ones, and back.
    priors_on
        Further labels that take a prior: a parameter and the power of it that they name.
    """

    name: str
    program: str
    parameters: tuple[Parameter, ...]
    law: Callable[..., Distribution]
    bounds: Literal["range", "required", "floor", "none"]
    on_bounds: tuple[OnBound, OnBound]
    features: Callable[[Observations], Array]
    guess: Callable[[Observations, Mapping[str, Link], Residuals], Guesses]
    averaged: tuple[int, ...] = ()
    variance_column: int | None = None
    noise: Noise | None = None
    smooth: bool = True
    robust: bool = False
    log_excess: bool = False
    unbounded_mean: bool = False
    components: tuple[str, ...] = ()
    partition: Callable[[Array, Array], Array] | None = None
    derive: Callable[[dict[str, Array]], dict[str, Array]] | None = None
    underive: Callable[[dict[str, Array]], dict[str, Array]] | None = None
    priors_on: tuple[tuple[str, str, float], ...] = ()

    def __reduce__(self) -> tuple[Callable[..., "Family"], tuple[str, int | None]]:
        from pybstan.families import family_named

        return family_named, (self.name, len(self.components) if self.derive else None)


def positive_guess(value: float, link: Link, spread: float, noise: float, prior: str) -> Guess:
    """The guess for a positive parameter, with `spread` and `noise` as relative sizes."""
    if link.name == "log":
        return Guess(np.log(value), spread, noise, prior=prior)
    return Guess(value, value * np.exp(min(spread, LARGE_EFFECT)), value * noise, prior=prior)


def share_guess(count: float, total: float, link: Link, prior: str) -> Guess:
    """The guess for a probability that came up `count` times in `total`."""
    value = (count + 0.5) / (total + 1)
    unit = link_unit(link, value)
    return Guess(
        link.at(value), 2 * LARGE_EFFECT * unit, unit / np.sqrt(value * (1 - value)), prior=prior
    )


def link_unit(link: Link, value: float) -> float:
    """The size on the link's scale of one unit of logit, at a share."""
    value = min(value, 1 - 1e-12)
    return link.slope(value, min(value, 1 - value)) * value * (1 - value)
