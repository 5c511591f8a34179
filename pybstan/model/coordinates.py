"""The sampled coordinates, each with its range, its start and its prior."""

from dataclasses import dataclass, replace

import numpy as np

from pybstan.arrays import Array
from pybstan.families.links import LINKS
from pybstan.model.prior_factor import PriorFactor
from pybstan.model.priors import Prior

_DOMAINS = {"identity": (-np.inf, np.inf), "log": (0, np.inf)}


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


@dataclass(frozen=True)
class PriorTerm:
    """A prior on the quantity that `scale` gives from a label's value.

    Attributes
    ----------
    about
        The name of the quantity, where that is not the label.
    terms
        Labels and weights, where the prior is about a weighted sum of coefficients, or about the
        sd of such a sum of group effects.
    factor
        What multiplies the prior's scale.
    floor
        Where a default is cut off below, on the natural scale.
    """

    law: Prior
    scale: Scale
    stated: bool = False
    about: str | None = None
    terms: tuple[tuple[str, float], ...] = ()
    factor: PriorFactor | None = None
    floor: float = -np.inf


@dataclass(frozen=True)
class Coordinate:
    """One global coordinate.

    Attributes
    ----------
    scale
        Gives the labelled quantity from the value, once the basis is undone.
    step
        A guess of the posterior sd.
    low, high
        The open range of the value; they are equal for a constant.
    after
        An earlier coordinate that this one must exceed.
    """

    label: str
    scale: Scale
    prior: PriorTerm
    start: float
    step: float
    low: float = -np.inf
    high: float = np.inf
    after: int | None = None

    @property
    def is_free(self) -> bool:
        return self.low == -np.inf and self.high == np.inf and self.after is None

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    def started_inside(self, above: float = -np.inf) -> "Coordinate":
        """This coordinate, with its start moved well inside its range."""
        if self.is_constant:
            return replace(self, start=self.low)
        low = max(self.low, above)
        margin = min(self.step, (self.high - low) / 4)
        return replace(self, start=float(np.clip(self.start, low + margin, self.high - margin)))
