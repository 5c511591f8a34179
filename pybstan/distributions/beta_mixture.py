"""A mixture of any number of betas."""

from dataclasses import dataclass

import numpy as np

from pybstan.distributions.base import Distribution
from pybstan.distributions.beta import Beta
from pybstan.distributions.elementwise import Values
from pybstan.distributions.mixture import Mixture
from pybstan.errors import InputError, listing

# How far from 1 rounding may leave the sum of weights that were stored as text or float32.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False, init=False, repr=False)
class BetaMixture(Mixture):
    """A weighted sum of two or more betas on one range.

    Parameters
    ----------
    mu1, phi1, weight1, mu2, phi2, weight2, ... : array_like
        Each component's mean (a share of the range), precision and weight. The weights sum to 1,
        so the last may be left out.
    lower, upper : array_like
        The finite ends of the support.

    Examples
    --------
    >>> float(BetaMixture(mu1=0.25, phi1=20, weight1=0.75, mu2=0.75, phi2=50).mean())
    0.375
    """

    lower: Values
    upper: Values

    def __init__(self, *, lower: Values = 0.0, upper: Values = 1.0, **components: Values) -> None:
        count = max(2, (len(components) + 2) // 3)
        names = [f"{name}{k}" for k in range(1, count + 1) for name in ("mu", "phi", "weight")]
        if set(components) not in (set(names), set(names[:-1])):
            raise InputError(
                "BetaMixture needs mu1, phi1, weight1, mu2, phi2 and so on for two or more "
                "components (the last weight may be left out), but got "
                f"{listing(list(components), 30) or 'none'}."
            )
        given = {name: components[name] for name in names if name in components}
        given |= {"lower": lower, "upper": upper}
        vars(self).update(given, _names=tuple(given))
        self.__post_init__()

    def __repr__(self) -> str:
        return f"BetaMixture({', '.join(f'{k}={v!r}' for k, v in self._parameters().items())})"

    def components(self) -> list[tuple[Values, Distribution]]:
        """The weight and the beta of each component, in the order of their numbers."""
        mus, phis, weights = (list(self._each(name).values()) for name in ("mu", "phi", "weight"))
        if len(weights) < len(mus):
            weights.append(np.maximum(1 - sum(weights), 0))
        total = sum(weights)
        return [
            (weight / total, Beta(mu, phi, self.lower, self.upper))
            for weight, mu, phi in zip(weights, mus, phis, strict=True)
        ]

    def _each(self, prefix: str) -> dict[str, Values]:
        return {k: v for k, v in self._parameters().items() if k.startswith(prefix)}

    def _check(self) -> None:
        mus, weights = self._each("mu"), self._each("weight")
        self._require_between(0, 1, **mus)
        self._require_between(0, np.inf, **self._each("phi"))
        self._require_share(**weights)
        self._require_finite_range()
        total = sum(weights.values())
        excess = np.abs(total - 1) if len(weights) == len(mus) else total - 1
        self._require(excess < _ROUNDING, "weights that sum to 1", **weights)
