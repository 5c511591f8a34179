"""The ordered beta distribution."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybstan.distributions.elementwise import Values
from pybstan.distributions.inflated import InflatedBeta


@dataclass(frozen=True, eq=False)
class OrderedBeta(InflatedBeta):
    """A beta whose mean also sets the chances of the two bounds (Kubinec 2023).

    With eta = logit(mu), P(lower) = expit(cut_lower - eta) and P(upper) = expit(eta - cut_upper).
    Otherwise y is a beta. So `mu` is the mean share of the values inside the range only.

    Parameters
    ----------
    mu, phi : array_like
        The beta part's mean, as a share of the range, and its precision.
    cut_lower, cut_upper : array_like
        The cut points on the logit scale, with cut_lower < cut_upper.
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(OrderedBeta(mu=0.5, phi=10, cut_lower=0, cut_upper=2).mass(0))
    0.5
    """

    mu: Values
    phi: Values
    cut_lower: Values
    cut_upper: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def _check(self) -> None:
        super()._check()
        cuts = {"cut_lower": self.cut_lower, "cut_upper": self.cut_upper}
        self._require_between(-np.inf, np.inf, **cuts)
        self._require(self.cut_lower < self.cut_upper, "cut_lower < cut_upper", **cuts)

    def _logits(self) -> tuple[Values, Values, Values]:
        """Those of the two bounds, and the g in P(inside) = g (1 - P(lower)) (1 - P(upper))."""
        eta = special.logit(self.mu)
        gap = -np.expm1(self.cut_lower - self.cut_upper)
        return self.cut_lower - eta, eta - self.cut_upper, gap

    def _split(self) -> tuple[Values, Values, Values]:
        low, high, gap = self._logits()
        inside = gap * special.expit(-low) * special.expit(-high)
        return special.expit(low), inside, special.expit(high)

    def _log_split(self) -> tuple[Values, ...]:
        low, high, gap = self._logits()
        at_lower, at_upper = special.log_expit(low), special.log_expit(high)
        return at_lower, np.log(gap) + (at_lower - low) + (at_upper - high), at_upper
