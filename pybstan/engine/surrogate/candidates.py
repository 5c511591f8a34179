"""Which surrogates to try, and the points at which each is fitted."""

from collections.abc import Generator

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.laplace_fit import fit_curvature
from pybstan.engine.layout import Layout
from pybstan.engine.surrogate.fitted import Surrogate, fit_surrogate, input_places
from pybstan.engine.surrogate.groups import Grouping
from pybstan.engine.surrogate.inputs import scalar_places
from pybstan.engine.surrogate.polynomial import points_needed
from pybstan.engine.target import Target
from pybstan.model.copula import latent_rows

LEAST_COST, MOST_INPUTS = 150, 600
MANY_GROUPS, FEW_GROUPS = 25, 10
"""From the first, per effect, integrating out is tried first. Under the second, it is not."""
SPREAD = 1.2
"""Of the points, in posterior sds."""
MOST_ROUNDS, NEAR = 3, 1.5
"""A surrogate is fitted anew around its own mode, unless that is this near, in sds."""
Candidates = Generator[tuple[Surrogate, Target]]


def surrogates(target: Target, rng: np.random.Generator, draws: int) -> Candidates:
    """Those of a whitened target that take fewer gradients than `draws`, the likeliest first.

    Each comes with the whitened target that runs on it, which lasts until the next is asked for.
    """
    for grouping in _choices(target.layout):
        places = input_places(target.layout, grouping)
        scalars = len(scalar_places(target.layout)) + int((places >= target.layout.size).sum())
        count = points_needed(len(places), scalars)
        pays = target.cost >= LEAST_COST + len(places) ** 2 / 200 and count <= draws
        if pays and len(places) <= MOST_INPUTS:
            target.progress.stage("Fitting the likelihood's surrogate")
            z = SPREAD * rng.standard_normal((count, target.layout.size))
            yield from _marginal(target, grouping, z, rng) if grouping else _joint(target, z, rng)


def _choices(layout: Layout) -> list[Grouping | None]:
    """What to integrate out. Kinks, walls in the effects and latent scores allow no surrogate."""
    model = layout.model
    if not model.family.smooth or model.family.confounded or latent_rows(model).any():
        return []
    if len(layout.lags) or not (grouping := Grouping.finest(layout)):
        return [None]
    width, levels = grouping.effects.shape
    if levels < FEW_GROUPS:
        return [None]
    return [grouping, None] if levels >= MANY_GROUPS * width and width < 3 else [None, grouping]


def _joint(target: Target, z: Array, rng: np.random.Generator) -> Candidates:
    values = _possible(target, z)
    if values is not None and (found := fit_surrogate(target, None, values, rng)):
        with target.replaced(target.placement, found.data) as quick:
            yield found, quick


def _marginal(target: Target, grouping: Grouping, z: Array, rng: np.random.Generator) -> Candidates:
    """Over many groups, the marginal posterior's mode can lie several sds from the joint one's."""
    z[:, grouping.effects] /= SPREAD
    centre = _marginal_centre(target, grouping, rng)
    values = _possible(target, centre + z)
    placement = target.placement.centred(centre).without(grouping.terms)
    for _ in range(MOST_ROUNDS):
        if values is None or not (found := fit_surrogate(target, grouping, values, rng)):
            return
        with target.replaced(placement, found.data) as quick:
            if not (fit_curvature(quick, placement.shift)[0] and (mode := quick.mode())):
                return
            quick.place(placement := quick.placement.centred(mode.z[0]))
            if np.abs(mode.z[0]).max() < NEAR:
                yield found, quick
                return
            values = _possible(quick, SPREAD * rng.standard_normal((len(z), quick.layout.size)))
            values = None if values is None else found.completed(values, rng)[0]


def _marginal_centre(target: Target, grouping: Grouping, rng: np.random.Generator) -> Array:
    """A Newton step from the joint mode, by the gradient's mean over the effects."""
    z = np.zeros((8, target.layout.size))
    z[:, grouping.effects] = rng.standard_normal((len(z), *grouping.effects.shape))
    if (found := target.program.gradients(np.vstack([z, -z]))) is None:
        return np.zeros(target.layout.size)
    step = np.nan_to_num(np.median(np.mean(np.split(found[1], 2), axis=0), axis=0))
    step[grouping.effects] = 0
    return np.asarray(step.clip(-6, 6))


def _possible(target: Target, z: Array) -> Array | None:
    """The values at those points that the prior allows, if it allows nearly all."""
    values, log_prior = target.evaluate(z, scored=False)
    return values[allowed] if (allowed := np.isfinite(log_prior)).mean() >= 0.9 else None
