"""The Laplace fit at a mode, which makes the posterior close to a standard normal in z."""

from dataclasses import replace

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.target import Target
from pybstan.engine.widening import drift_of
from pybstan.stan.program import Output

DENSE_LIMIT = 100
"""Up to this many coordinates all are whitened. Group effects are nearly white as they are."""
DENSE_LIMIT_CROSSED = 600
MOST_ROUNDS = 6
STEEP = 50.0
"""A fall in the log density, over one step, which shows that the step is far too long."""


def settle(target: Target, found: Output) -> tuple[Output, bool]:
    """The mode near the end of a climb, and whether the target could be whitened around it.

    The steps that undo funnels and ridges are exact anywhere, but only help near the point that
    they were set up at. So after a long climb they are set up anew, and the climb goes on. It also
    goes on, whitened, if the optimiser stalled on a badly scaled slope.
    """
    layout = target.layout
    # A step is about the noise over the root of the rows, so this is 0.3 sds of the noise.
    far = max(4.0, 0.3 * np.sqrt(layout.model.likelihood_weight.sum()))
    placed = not layout.groups or layout.model.spec.prior_only
    point, sound = found.z[0], False
    for last in (count == MOST_ROUNDS - 1 for count in range(MOST_ROUNDS)):
        if not last and (not placed or np.abs(point[: len(layout.coordinates)]).max() > far):
            before, placed = target.placement, True
            target.start_at(found.draw[0])
            if again := target.mode():
                found, point = again, again.z[0]
                continue
            target.place(before)
        sound, slope = fit_curvature(target, point)
        again = None if last or slope < 1 else target.mode()
        if again is None or again.stats["lp"][0] < found.stats["lp"][0] + 0.5:
            break
        found, point = again, target.placement.u_of_z(again.z[0])
    if sound:
        _follow_noise(target, found)
    return found, sound


def _follow_noise(target: Target, found: Output) -> None:
    """Under censoring, let the coefficients drift with the noise as the Laplace fit suggests."""
    before = target.placement
    drift = drift_of(target.layout, before.ranges.step, before.ranges.widening, before.basis)
    if drift is not None:
        target.place(replace(before, ranges=replace(before.ranges, drift=drift)))
        if not fit_curvature(target, target.placement.u_of_draw(found.draw[0]))[0]:
            target.place(before)


def fit_curvature(target: Target, mode: Array) -> tuple[bool, float]:
    """Whiten by differences of the gradient about one sd apart.

    Returns whether that worked, and the length of the gradient that is left at the mode.

    Such wide differences see through kinks and rounding noise, which the Hessian of Stan's
    `laplace` does not, and can be taken for the global coordinates alone.
    """
    layout = target.layout
    limit = DENSE_LIMIT if len(layout.groups) < 2 else DENSE_LIMIT_CROSSED
    count = layout.size if layout.size <= limit else len(layout.coordinates)
    steps = np.eye(count, layout.size) * 0.7
    basis = scaled = np.eye(count)
    for _ in range(16):
        target.place(target.placement.whitened(mode, basis))
        found = target.program.gradients(np.vstack([steps, -steps, 0 * steps[:1]]))
        if found is None or not all(np.isfinite(part).all() for part in found):
            basis = basis / 8
            continue
        fall = found[0][-1] - found[0][:-1].reshape(2, count).mean(axis=0)
        if basis is scaled and fall.max() > STEEP:
            # So many sds out, a robust family's gradient says nothing about the peak.
            basis = scaled = basis / np.sqrt(np.maximum(fall, 1))
            continue
        up, down = np.split(found[1][:-1, :count], 2)
        curvature = (down - up) / 1.4
        slope = float(np.linalg.norm((up + down).mean(axis=0) / 2))
        strength, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        # The symmetric root keeps each z close to one coordinate, which suits diagonal metrics.
        basis = basis @ (axes / np.sqrt(np.clip(np.abs(strength), 1e-2, 1e8))) @ axes.T
        if strength.min() > 0.15 and strength.max() < 6:
            target.place(target.placement.whitened(mode, basis))
            return True, slope
    target.place(target.placement.whitened(mode, scaled))
    return False, np.inf if scaled.diagonal().min() < 1 else 0.0
