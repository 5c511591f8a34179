"""Rough fits of a parameter, which scale its default prior and start the search for the mode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.families.links import Link

LARGE_EFFECT = 2.5
"""In sds of the linked y, or in logits."""
Residuals = Callable[[Array], Array]
"""Residuals of a least-squares fit of the first formula, group effects included."""
Guesses = dict[str, "Guess"]


@dataclass(frozen=True)
class Guess:
    """A rough fit of one parameter, on its link scale (an edge's is the log of its gap)."""

    # The predictor's level, and a large change of it. They are the centre and the scale
    # of its default Student-t prior. An effect's scale is `spread` over the spread of its column.
    centre: float
    spread: float
    # The sd that a single row leaves.
    noise: float = 1.0
    # One value, or one per row, to start the search from. None means `centre`.
    start: Array | float | None = None
    # The default prior on the natural scale, for a parameter without a formula. A positive one with
    # the log link has it at the mean predictors too.
    prior: str | None = None
    # For a truncated location: the sd that the bounds leave y however large sigma grows.
    ceiling: float = np.inf
    # The scale of the prior of the predictor's level, where that is not `spread`.
    level_spread: float | None = None
    # Whether the likelihood alone keeps the parameter well above the one that it exceeds.
    apart: bool = False
    # Whether the predictor fits y to within rounding error, which leaves no noise to estimate.
    exact: bool = False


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
