"""The factor that widens the default priors of a location's effects with another parameter.

A threshold, or sigma under truncation, makes a ridge along which the effects grow while the fit
hardly changes. Fixed priors would give the ridge's wide end a weight that grows with the number of
effects, and so bias the fit. Priors that grow with the effects do not.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pybstan.arrays import Array


class Follows(IntEnum):
    """What a ridge follows, with the codes of ``priors.stan`` and ``coordinates.stan``."""

    NOTHING = 0
    THRESHOLD = 1
    SIGMA = 2


@dataclass(frozen=True)
class PriorFactor:
    """The arguments of Stan's `log_prior_factor`.

    For thresholds it is sum(weight * log(1 + sd / (median - threshold))). Under truncation it is
    sqrt(1 + (sigma / limit)^4), with log(sigma) = sum(weight * coefficient) if sigma has a formula.

    Attributes
    ----------
    text
        The factor as it is shown.
    labels
        The thresholds, or sigma or its coefficients.
    logged
        Whether the labelled quantities are on the log scale.
    """

    follows: int
    text: str
    labels: tuple[str, ...]
    weights: tuple[float, ...]
    sds: tuple[float, ...] = ()
    medians: tuple[float, ...] = ()
    limit: float = 1.0
    logged: bool = False

    def log(self, draws: Mapping[str, Array]) -> Array:
        values = np.stack([draws[label] for label in self.labels], axis=-1)
        if self.follows == Follows.THRESHOLD:
            return np.log(np.log1p(self.sds / (self.medians - values)) @ self.weights)
        log_sigma = (values if self.logged else np.log(values)) @ self.weights
        return np.asarray(0.5 * np.logaddexp(0, 4 * (log_sigma - np.log(self.limit))))
