"""The mode and the curvature there, which make the posterior close to a standard normal in z.

Every method that runs on Stan starts from this Laplace fit.
"""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.methods.base import Request
from pybstan.methods.mixture_modes import Climb, climb_from_starts
from pybstan.methods.target import Target, Whitening
from pybstan.stan.program import Output

DENSE_LIMIT = 100
"""Up to this many coordinates all are whitened. Group effects are nearly white as they are."""
DENSE_LIMIT_CROSSED = 600


@dataclass(frozen=True)
class LaplaceFit:
    """Whether the curvature was usable, a mixture's best climb, and its rival modes in z."""

    sound: bool
    climb: Climb | None
    rivals: tuple[Array, ...]


def whiten(
    target: Target, request: Request, em_starts: int = 3, em_iterations: int = 0
) -> LaplaceFit:
    """Find the mode and whiten the target around it."""
    request.progress.stage("Finding the mode")
    layout, best = target.layout, None
    others: list[Output] = []
    if layout.model.family.partition and not layout.model.spec.prior_only:
        best, others = climb_from_starts(target, request.rng, em_starts, em_iterations)
    found = best.mode if best else target.mode()
    if layout.groups and not layout.model.spec.prior_only:
        # The first sketch was taken at the pilot fit. The mode is a better place for it.
        target.start_at(found)
        found, others = target.mode(), []
    sound = _fit_curvature(target, found.z[0])
    rivals = [target.whitening.undo(other.z[0]) for other in others]
    return LaplaceFit(sound, best, tuple(z for z in rivals if np.linalg.norm(z) > 1.5))


def _fit_curvature(target: Target, mode: Array) -> bool:
    """Whiten by differences of the gradient about one sd apart.

    Such wide differences see through kinks and rounding noise, which the Hessian of Stan's
    `laplace` does not, and can be taken for the global coordinates alone.
    """
    layout = target.layout
    limit = DENSE_LIMIT if len(layout.groups) < 2 else DENSE_LIMIT_CROSSED
    count = layout.size if layout.size <= limit else len(layout.coordinates)
    basis, steps = np.eye(count), np.eye(count, layout.size) * 0.7
    for _ in range(8):
        target.whiten(Whitening(mode, basis))
        found = target.program.gradients(np.vstack([steps, -steps]))
        if found is None or not all(np.isfinite(part).all() for part in found):
            basis = basis / 8
            continue
        up, down = np.split(found[1][:, :count], 2)
        curvature = (down - up) / 1.4
        strength, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        # The symmetric root keeps each z close to one coordinate, which suits diagonal metrics.
        basis = basis @ (axes / np.sqrt(np.clip(np.abs(strength), 1e-2, 1e8))) @ axes.T
        if strength.min() > 0.15 and strength.max() < 6:
            target.whiten(Whitening(mode, basis))
            return True
    target.whiten(Whitening(mode, np.eye(count)))
    return False
