"""The beta law with a point mass on its upper bound."""

from dataclasses import dataclass

from pybstan.distributions.elementwise import Values
from pybstan.distributions.inflated import InflatedBeta


@dataclass(frozen=True, eq=False)
class OneInflatedBeta(InflatedBeta):
    """Exactly `upper` with probability `theta`, and otherwise a beta.

    The mean share is theta + (1 - theta) mu (Ospina and Ferrari 2010).

    Parameters
    ----------
    mu, phi : array_like
        The beta part's mean, as a share of the range, and its precision.
    theta : array_like
        The probability of the upper bound, in [0, 1].
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(OneInflatedBeta(mu=0.5, phi=10, theta=0.25).mass(1))
    0.25
    """

    mu: Values
    phi: Values
    theta: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def _check(self) -> None:
        super()._check()
        self._require_share(theta=self.theta)

    def _split(self) -> tuple[Values, Values, Values]:
        return 0.0, 1 - self.theta, self.theta
