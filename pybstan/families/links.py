"""Link functions, which carry a parameter to the scale of its linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pybstan.arrays import Array


@dataclass(frozen=True)
class Link:
    """A link, its inverse, and its code in ``stan_models/include/links.stan``."""

    name: str
    code: int
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)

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
        Link("identity", 1, lambda x: x, lambda eta: eta),
        Link("log", 2, np.log, np.exp),
        Link("logit", 3, special.logit, special.expit),
        Link("probit", 4, special.ndtri, special.ndtr),
        Link("cloglog", 5, lambda x: np.log(-np.log1p(-x)), lambda eta: -np.expm1(-np.exp(eta))),
        Link("loglog", 6, lambda x: -np.log(-np.log(x)), lambda eta: np.exp(-np.exp(-eta))),
        Link("cauchit", 7, _cauchit, lambda eta: np.arctan2(1, -eta) / np.pi),
    )
}
CDF_LINKS = ("logit", "probit", "cloglog", "loglog", "cauchit")


def link_named(name: str) -> Link:
    return LINKS[name]
