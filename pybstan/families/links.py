"""Link functions, which carry a parameter to the scale of its linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pybstan.arrays import Array


@dataclass(frozen=True)
class Link:
    """A link and its inverse."""

    name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]

    def at(self, value: float) -> float:
        """The link of one value; the ends of its domain give infinities."""
        with np.errstate(divide="ignore"):
            return float(self.forward(np.asarray(value, float)))

    def slope(self, value: float, step: float) -> float:
        """The link's derivative at a value, where `step` is a distance that stays in its domain."""
        return (self.at(value + step / 100) - self.at(value - step / 100)) * 50 / step


def _cauchit(share: Array) -> Array:
    tail = np.minimum(share, 1 - share)
    return np.sign(share - 0.5) / np.tan(np.pi * tail)


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda x: x, lambda eta: eta),
        Link("log", np.log, np.exp),
        Link("logit", special.logit, special.expit),
        Link("probit", special.ndtri, special.ndtr),
        Link("cloglog", lambda x: np.log(-np.log1p(-x)), lambda eta: -np.expm1(-np.exp(eta))),
        Link("loglog", lambda x: -np.log(-np.log(x)), lambda eta: np.exp(-np.exp(-eta))),
        Link("cauchit", _cauchit, lambda eta: np.arctan2(1, -eta) / np.pi),
    )
}
_DOMAINS = {"identity": (-np.inf, np.inf), "log": (0, np.inf)}
CDF_LINKS = ("logit", "probit", "cloglog", "loglog", "cauchit")


@dataclass(frozen=True)
class Scale:
    """The quantity ``offset + slope * inverse_link(power * value)`` that a value stands for."""

    link: str = "identity"
    offset: float = 0.0
    slope: float = 1.0
    power: float = 1.0

    def quantity(self, value: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.offset + self.slope * LINKS[self.link].inverse(self.power * value)

    def value(self, quantity: Array) -> Array:
        """The inverse. A quantity beyond this scale's reach gives an infinite value."""
        reach = np.clip((quantity - self.offset) / self.slope, *_DOMAINS.get(self.link, (0, 1)))
        with np.errstate(divide="ignore"):
            return LINKS[self.link].forward(reach) / self.power

    def values_within(self, low: float, high: float) -> tuple[float, float]:
        ends = np.sort(self.value(np.array([low, high])))
        return float(ends[0]), float(ends[1])
