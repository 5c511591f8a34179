"""The beta law with point masses on both bounds."""

from dataclasses import dataclass

from pybstan.distributions.elementwise import Values
from pybstan.distributions.inflated import InflatedBeta


@dataclass(frozen=True, eq=False)
class ZeroOneInflatedBeta(InflatedBeta):
    """Exactly on a bound with probability `theta`, and otherwise a beta.

    The mean share is theta p + (1 - theta) mu (Ospina and Ferrari 2010).

    Parameters
    ----------
    mu, phi : array_like
        The beta part's mean, as a share of the range, and its precision.
    theta : array_like
        The probability of the two bounds together, in [0, 1].
    p : array_like
        The upper bound's share of `theta`, in [0, 1].
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(ZeroOneInflatedBeta(mu=0.5, phi=10, theta=0.25, p=0.5).mass(1))
    0.125
    """

    mu: Values
    phi: Values
    theta: Values
    p: Values
    lower: Values = 0.0
    upper: Values = 1.0

    def _check(self) -> None:
        super()._check()
        self._require_share(theta=self.theta, p=self.p)

    def _split(self) -> tuple[Values, Values, Values]:
        return self.theta * (1 - self.p), 1 - self.theta, self.theta * self.p
