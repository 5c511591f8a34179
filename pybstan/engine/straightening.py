"""Coordinates in which a skewed or heavy-tailed parameter is close to normal; see `straighten`.

The cut point of a bound that no row touches, for one, has a wall on one side and its prior's tail
on the other. No one step size suits both.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from pybstan.arrays import Array
from pybstan.engine.data import RATES, Bend
from pybstan.engine.layout import Layout
from pybstan.engine.target import Target

WIDE = 0.25
"""A posterior sd, on the link's scale, under which a parameter is close to normal as it is."""
MOST_BENT = 12
_STEPS = np.array([0.7, 1.4, 2.2, 3.2, 4.5, 7, 11, 18, 32])
PROFILE = np.r_[-_STEPS[::-1], 0, _STEPS]
_GRID = np.linspace(PROFILE[0], PROFILE[-1], 1281)
_SCORES = np.linspace(-3.25, 3.25, 27)


def straighten(target: Target) -> bool:
    """Bend a whitened target's wide parameters by their profiles. Returns whether it had any."""
    placement, size = target.placement, target.layout.size
    axes = _without_formula(target.layout)
    sd = np.linalg.norm(placement.basis[axes], axis=1)
    wide = np.flatnonzero(sd * placement.ranges.step[axes] > WIDE)[:MOST_BENT]
    if not len(wide):
        return False
    axes, sd = axes[wide], sd[wide]
    # The other coordinates follow their regression on each.
    directions = np.pad(
        placement.basis[axes] / sd[:, None], ((0, 0), (0, size - len(placement.basis)))
    )
    points = PROFILE[:, None] * directions[:, None]
    profiles = target.evaluate(points.reshape(-1, size))[1].reshape(len(axes), -1)
    if not np.isfinite(profiles).any(axis=1).all():
        return False
    levels, shares = map(np.array, zip(*map(quantile_function, profiles), strict=True))
    bend = Bend(axes, placement.shift[axes] + sd * levels, sd[:, None] * shares)
    shift, basis = placement.shift.copy(), placement.basis.copy()
    shift[axes], basis[axes] = 0, basis[axes] / sd[:, None]
    target.place(replace(placement.whitened(shift, basis), bend=bend))
    return True


def _without_formula(layout: Layout) -> Array:
    own = np.array([not c.is_constant for c in layout.coordinates])
    for block in layout.blocks.values():
        own[block.place] &= block.basis is None
    return np.flatnonzero(own)


def quantile_function(profile: Array) -> tuple[float, Array]:
    """The level and the shares that best take normal scores to the profile's quantiles."""
    root_fall = np.sqrt((profile.max() - profile).clip(max=1e4))
    density = np.exp(-np.square(np.interp(_GRID, PROFILE, root_fall)))
    cdf = (np.cumsum(density) - density / 2) / density.sum()
    quantiles = np.interp(ndtr(_SCORES), cdf, _GRID)
    design = np.column_stack([np.expm1(r * _SCORES) / r if r else _SCORES for r in RATES])
    # Errors count in normal scores, and the level is free.
    weight = 1 / np.gradient(quantiles, _SCORES)
    centres = np.average(np.column_stack([design, quantiles]), axis=0, weights=weight**2)
    shares = nnls((design - centres[:-1]) * weight[:, None], (quantiles - centres[-1]) * weight)[0]
    # A linear part makes the map onto.
    shares[RATES == 0] = shares[RATES == 0].clip(0.1 * shares.sum())
    return float(centres[-1] - centres[:-1] @ shares), shares
