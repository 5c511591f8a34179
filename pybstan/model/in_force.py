"""The priors in force, label by label, as they are shown and stored with a fit."""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.model.coordinates import Scale
from pybstan.model.frame import Follows, Frame, frame_of
from pybstan.model.layout import Layout
from pybstan.model.priors import Prior, parse_prior
from pybstan.model.stan_priors import is_plain_normal
from pybstan.model.stated import stated_priors


@dataclass(frozen=True)
class PriorInForce:
    """One label's prior. Default coefficients are jointly normal; this is the marginal law.

    Attributes
    ----------
    about
        The quantity that has this prior: the label, or something like "tau".
    scales
        From the sampled value to the label's quantity, and to the prior's; None where the
        label's own prior has no closed form.
    limits
        The range of the sampled value, with None for an open side.
    """

    label: str
    about: str
    prior: str
    stated: bool
    scales: tuple[Scale, Scale] | None
    limits: tuple[float | None, float | None]

    def __str__(self) -> str:
        return f"{self.about} ~ {self.prior}{'' if self.stated else ' (default)'}"

    def cdf(self, x: Array) -> Array | None:
        """The prior's CDF for the labelled quantity, or None for a constant or without scales."""
        prior = parse_prior(self.prior, self.label)
        if self.scales is None or prior.name == "constant":
            return None
        label, own = self.scales
        ends = np.array(
            [
                -np.inf if self.limits[0] is None else self.limits[0],
                np.inf if self.limits[1] is None else self.limits[1],
            ]
        )
        first, last = prior.law().cdf(own.quantity(ends))
        share = (prior.law().cdf(own.quantity(np.clip(label.value(x), *ends))) - first) / (
            last - first
        )
        return np.asarray(share if label.slope > 0 else 1 - share)


def priors_in_force(layout: Layout) -> list[PriorInForce]:
    coordinates, stated = layout.coordinates, stated_priors(layout.model)
    plain = np.array([is_plain_normal(c) for c in coordinates])
    moments = np.array(
        [
            c.prior.law.arguments if p else (c.start, 0)
            for c, p in zip(coordinates, plain, strict=True)
        ]
    )
    mean, sd = (
        layout.to_user @ moments[:, 0],
        np.linalg.norm(layout.to_user * moments[:, 1], axis=1),
    )
    records, frame = {}, frame_of(layout)
    for j, c in enumerate(coordinates):
        law, scales = c.prior.law, (c.scale, c.prior.scale)
        if c.label.endswith("_corr"):
            law = stated.get(c.label, Prior("lkj", (2,)))
        elif not c.prior.stated:
            law = _rounded(Prior("normal", (mean[j], sd[j])) if plain[j] else law)
        about, closed_form = _about(layout, frame, j)
        limits = (c.low if c.low > -np.inf else None, c.high if c.high < np.inf else None)
        records[c.label] = PriorInForce(
            c.label,
            about,
            str(law),
            c.prior.stated or c.label in stated,
            scales if closed_form else None,
            limits,
        )
    return list(records.values())


def _about(layout: Layout, frame: Frame, j: int) -> tuple[str, bool]:
    """What a coordinate's prior is about, and whether that gives its label's own prior."""
    c, blocks = layout.coordinates[j], list(layout.blocks.values())
    about = c.prior.about or c.label
    if c.label in layout.blocks and not layout.blocks[c.label].parameter.takes_prior:
        return f"{about} as a share of the weight that is left", False
    exact = not about.endswith(("_corr", "predictors"))
    if c.prior.stated or not frame.follows or not frame.response[j, :3].any():
        return about, exact
    # Such a default moves with the frame, and is shown where the frame is at rest.
    if frame.follows == Follows.SIGMA:
        sigma = np.exp(blocks[1].guess.centre)
        return f"{about} at {blocks[1].parameter.name} = {sigma:.3g}", exact and frame.reference[
            1
        ] < 0.01
    gap = np.exp(np.asarray(blocks[2].guess.start))
    return f"{about} at a {blocks[2].parameter.name} {gap:.3g} below the data", False


def _rounded(prior: Prior) -> Prior:
    """A default, shown to three digits of its width."""
    if prior.name not in ("normal", "student_t", "lognormal"):
        return prior
    digits = 2 - int(np.floor(np.log10(prior.arguments[-1])))
    shape, place = prior.arguments[:-2], prior.arguments[-2:]
    return Prior(prior.name, (*shape, *(round(float(value), digits) + 0.0 for value in place)))
