"""The priors in force, label by label, as they are shown and stored with a fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from pybstan.arrays import Array
from pybstan.families.links import Scale
from pybstan.model.priors.distributions import Prior, parse_prior

NATURAL = (Scale(), Scale())
AT_MEANS = " at the mean predictors"
STATIONARY = ", within the stationary region,"


class Follows(IntEnum):
    """What a ridge follows. Saved fits hold these numbers."""

    NOTHING = 0
    THRESHOLD = 1
    SIGMA = 2


@dataclass(frozen=True)
class PriorFactor:
    """What widens the default priors of a location's effects with another parameter.

    A threshold, or sigma under truncation, makes a ridge along which the effects grow while the fit
    hardly changes. Fixed priors would give the ridge's wide end a weight that grows with the number
    of effects, and so bias the fit. Priors that grow with the effects do not.

    For thresholds it is sum(weight * log(1 + sd / (median - threshold))). Under truncation it is
    sqrt(1 + (sigma / limit)^4), with log(sigma) = sum(weight * coefficient) if sigma has a formula.
    """

    follows: int
    # The factor as it is shown.
    text: str
    # The thresholds, or sigma or its coefficients.
    labels: tuple[str, ...]
    weights: tuple[float, ...]
    sds: tuple[float, ...] = ()
    medians: tuple[float, ...] = ()
    limit: float = 1.0
    # Whether the labelled quantities are on the log scale.
    logged: bool = False

    def log(self, draws: Mapping[str, Array]) -> Array:
        values = np.stack([draws[label] for label in self.labels], axis=-1)
        if self.follows == Follows.THRESHOLD:
            return np.log(np.log1p(self.sds / (self.medians - values)) @ self.weights)
        log_sigma = (values if self.logged else np.log(values)) @ self.weights
        return np.asarray(0.5 * np.logaddexp(0, 4 * (log_sigma - np.log(self.limit))))


@dataclass(frozen=True)
class PriorInForce:
    """One label's prior."""

    label: str
    # The quantity that has this prior: the label, or something like "tau".
    about: str
    prior: str
    stated: bool
    # The label's quantity and the prior's, as functions of one value, such as log(sigma). None
    # where the label's draws alone do not give the prior's quantity.
    scales: tuple[Scale, Scale] | None
    # The range of that value, with None for an open side.
    limits: tuple[float | None, float | None]
    # Labels and weights, where the prior is about a weighted sum of coefficients, or about the sd
    # of such a sum of group effects.
    terms: tuple[tuple[str, float], ...] = ()
    # What multiplies the prior's scale. `prior` is the distribution where it is 1.
    factor: PriorFactor | None = None

    @cached_property
    def distribution(self) -> Prior:
        return parse_prior(self.prior, self.label)

    @property
    def transform(self) -> Scale | None:
        """The prior's scale, where that is not the label's."""
        return self.scales[1] if self.scales and self.scales[0] != self.scales[1] else None

    @cached_property
    def range(self) -> tuple[float, float]:
        """Of the label's quantity."""
        low, high = np.sort((self.scales or NATURAL)[0].quantity(self.ends)).tolist()
        return low, high

    @property
    def shown(self) -> str:
        return f"{self.prior[:-1]} * {self.factor.text})" if self.factor else self.prior

    @property
    def ends(self) -> Array:
        """`limits`, with an open side infinite."""
        low, high = self.limits
        return np.array([-np.inf if low is None else low, np.inf if high is None else high])

    def __str__(self) -> str:
        return f"{self.about} ~ {self.shown}{'' if self.stated else ' (default)'}"

    def cdf(self, x: Array) -> Array | None:
        """The prior's CDF for the labelled quantity, or None where that has no closed form."""
        joint = self.terms or self.factor or self.about.endswith(STATIONARY)
        if self.scales is None or joint or self.distribution.name == "constant":
            return None
        (label, own), ends, cdf = self.scales, self.ends, self.distribution.frozen().cdf
        first, last = cdf(own.quantity(ends))
        share = (cdf(own.quantity(np.clip(label.value(x), *ends))) - first) / (last - first)
        return np.asarray(share if label.slope > 0 else 1 - share)


def in_force(
    label: str, prior: Prior, low: float = -np.inf, high: float = np.inf, **fields: Any
) -> PriorInForce:
    """Unless the fields say otherwise, a default that is about the label itself."""
    limits = tuple(float(end) if np.isfinite(end) else None for end in (low, high))
    usual: dict[str, Any] = {"about": label, "stated": False, "scales": NATURAL, "limits": limits}
    return PriorInForce(label, prior=str(prior), **(usual | fields))
