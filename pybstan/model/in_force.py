"""The priors in force, label by label, as they are shown and stored with a fit."""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.model.coordinates import Scale
from pybstan.model.default_priors import DEFAULT_CORRELATION
from pybstan.model.layout import Layout
from pybstan.model.prior_factor import PriorFactor
from pybstan.model.priors import parse_prior
from pybstan.model.stated import stated_priors


@dataclass(frozen=True)
class PriorInForce:
    """One label's prior.

    Attributes
    ----------
    about
        The quantity that has this prior: the label, or something like "tau".
    scales
        From the sampled value to the label's quantity, and to the prior's; None where the label's
        draws alone do not give that value.
    limits
        The range of the sampled value, with None for an open side.
    terms, factor
        As in `PriorTerm`. `prior` is the distribution where the factor is 1.
    """

    label: str
    about: str
    prior: str
    stated: bool
    scales: tuple[Scale, Scale] | None
    limits: tuple[float | None, float | None]
    terms: tuple[tuple[str, float], ...] = ()
    factor: PriorFactor | None = None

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
        prior = parse_prior(self.prior, self.label)
        if self.scales is None or self.terms or self.factor or prior.name == "constant":
            return None
        label, own = self.scales
        ends = self.ends
        first, last = prior.law().cdf(own.quantity(ends))
        share = (prior.law().cdf(own.quantity(np.clip(label.value(x), *ends))) - first) / (
            last - first
        )
        return np.asarray(share if label.slope > 0 else 1 - share)


def priors_in_force(layout: Layout) -> list[PriorInForce]:
    stated, records = stated_priors(layout.model), {}
    sticks = {name for name, block in layout.blocks.items() if not block.parameter.takes_prior}
    partials = {c.label for group in layout.groups for c in layout.coordinates[group.partials]}
    for c in layout.coordinates:
        law, about = c.prior.law, c.prior.about or c.label
        if c.label in partials:
            law = stated.get(c.label, DEFAULT_CORRELATION)
        if c.label in sticks:
            about += " as a share of the weight that is left"
        records[c.label] = PriorInForce(
            c.label,
            about,
            str(law),
            c.prior.stated or c.label in stated,
            None if c.label in sticks | partials else (c.scale, c.prior.scale),
            (c.low if c.low > -np.inf else None, c.high if c.high < np.inf else None),
            c.prior.terms,
            c.prior.factor,
        )
    return list(records.values())
