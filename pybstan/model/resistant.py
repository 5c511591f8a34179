"""Starts for the families whose likelihood can set rows aside, and so has several modes."""

from collections.abc import Iterator

import numpy as np

from pybstan.arrays import weighted_sd
from pybstan.model.layout import Layout, restarted
from pybstan.model.m_estimate import m_estimate, resistant_inputs


def resistant_layouts(layout: Layout) -> Iterator[Layout]:
    """The layout started from a fit that resists outliers in y, then in x and y.

    A fit that is much like least squares, or like the one before, is left out.
    """
    model = layout.model
    if not model.family.robust or model.spec.prior_only:
        return
    pilot, guess = layout.pilot, next(iter(layout.blocks.values())).guess
    working, mallows, measured = resistant_inputs(model, pilot, guess)
    if not measured.any():
        return
    left = pilot.residuals(working)
    seen = [(left, weighted_sd(left, pilot.weight))]
    for damping in [np.ones(len(left)), mallows][: 1 + (np.min(mallows) < 0.5)]:
        trust, left = m_estimate(pilot, working, damping, measured)
        sd = weighted_sd(left, pilot.weight * trust)
        if sd and all(
            np.abs(left - other).max() > 2 * sd or size > 1.8 * sd for other, size in seen
        ):
            seen.append((left, sd))
            yield restarted(layout, trust)
