"""The search for the mode that holds the mass. Every method that runs on Stan starts from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pybstan.arrays import MAD_TO_SD, Array, weighted_median, weighted_sd
from pybstan.engine.data import Placement
from pybstan.engine.laplace_fit import settle
from pybstan.engine.layout import Layout, lay_out
from pybstan.engine.mixture_modes import Climb, climb, memberships_at_start, partitions
from pybstan.engine.target import Target, impossible_start
from pybstan.model.definition import least_squares_start
from pybstan.model.m_estimate import m_estimate, resistant_inputs
from pybstan.model.split_levels import cluster_weights
from pybstan.stan.program import Output

RIVAL_MASS = 0.01
"""A second mode with this much of the first one's mass matters."""
LOWEST_PEAK = 12.0
"""Among the climbs from one start, one that ends this far under the best is not looked into."""
SAME_MODE = 1.5
"""The distance, in posterior sds, within which two modes are one."""


@dataclass(frozen=True)
class LaplaceFit:
    """Whether the curvature was usable, a mixture's run of EM, and the rival modes in z."""

    sound: bool
    climb: Climb | None
    rivals: tuple[Array, ...]


@dataclass(frozen=True)
class _Peak:
    """Where a climb ended, the coordinates that it ran in, and the memberships that it left."""

    found: Output
    start: Placement
    memberships: Array | None = None


@dataclass(frozen=True)
class _Mode:
    peak: _Peak
    values: Array
    placement: Placement
    sound: bool
    log_mass: float


def whiten(
    target: Target, rng: np.random.Generator, em_starts: int = 3, em_iterations: int = 0
) -> LaplaceFit:
    """Find the modes, and whiten the target around the one whose Laplace fit has the most mass."""
    target.progress.stage("Finding the mode")
    modes: list[_Mode] = []
    for peak in _peaks(target, rng, em_starts):
        if _is_new(peak.found.draw[0], modes):
            target.place(peak.start)
            found, sound = settle(target, peak.found)
            log_mass = float(found.stats["lp"][0]) + target.placement.log_volume()
            if _is_new(found.draw[0], modes):
                modes.append(_Mode(peak, found.draw[0], target.placement, sound, log_mass))
    if not modes:
        raise impossible_start()
    best, *others = sorted(modes, key=lambda mode: -mode.log_mass)
    run = None
    if em_iterations and best.peak.memberships is not None:
        run = _run_of_em(target, best.peak, em_iterations)
    target.place(best.placement)
    rivals = [
        best.placement.locate(mode.values)
        for mode in others
        if mode.log_mass > best.log_mass + np.log(RIVAL_MASS) and _is_new(mode.values, [best])
    ]
    return LaplaceFit(best.sound, run, tuple(z for z in rivals if np.isfinite(z).all()))


def _is_new(values: Array, modes: list[_Mode]) -> bool:
    return not any(np.linalg.norm(mode.placement.locate(values)) < SAME_MODE for mode in modes)


def _peaks(target: Target, rng: np.random.Generator, em_starts: int) -> Iterator[_Peak]:
    """The ends of the climbs from each resistant fit, and from least squares."""
    first = target.placement
    model = first.layout.model
    mixed = model.family.components and not model.spec.prior_only
    for layout in [*_resistant_layouts(first.layout), first.layout]:
        target.place(start := first if layout is first.layout else Placement.at(layout))
        if not mixed:
            if found := target.mode():
                yield _Peak(found, start)
            continue
        guesses = [memberships_at_start(layout)]
        if layout is first.layout:
            guesses = partitions(layout, rng, em_starts)
        runs = [(run, guess) for guess in guesses if (run := climb(target, guess, 2))]
        runs.sort(key=lambda pair: -pair[0].objective[-1])
        for run, guess in runs:
            if run.objective[-1] > runs[0][0].objective[-1] - LOWEST_PEAK:
                yield _Peak(run.mode, start, guess)


def _run_of_em(target: Target, peak: _Peak, iterations: int) -> Climb | None:
    """EM carried on from the best start, or its short run if the long one ends lower."""
    assert peak.memberships is not None
    target.place(peak.start)
    run = climb(target, peak.memberships, iterations)
    if run is None or run.mode.stats["lp"][0] < peak.found.stats["lp"][0] - 1e-3:
        return climb(target, peak.memberships, 2)
    return run


def _resistant_layouts(layout: Layout) -> Iterator[Layout]:
    """The layout started from fits that resist outliers in y, then in x and y, then in each level.

    A fit that is much like least squares, or like the one before, is left out.
    """
    model = layout.model
    if not model.family.robust or model.spec.prior_only:
        return
    fit, definition = layout.rough.location, layout.definition
    working, mallows, measured = resistant_inputs(model, layout.rough)
    if not measured.any():
        return
    left = fit.residuals(working)
    seen = [(left, weighted_sd(left, fit.weight))]
    for damping in [np.ones(len(left)), mallows][: 1 + (np.min(mallows) < 0.5)]:
        trust, left = m_estimate(fit, working, damping, measured)
        sd = weighted_sd(left, fit.weight * trust)
        if sd and all(
            np.abs(left - other).max() > 2 * sd or size > 1.8 * sd for other, size in seen
        ):
            seen.append((left, sd))
            yield lay_out(definition, least_squares_start(model, definition.terms, trust))
    if sd:
        scale = MAD_TO_SD * weighted_median(np.abs(left), measured) or sd
        for own in cluster_weights(model.table, fit, left / scale, measured, trust):
            yield lay_out(definition, least_squares_start(model, definition.terms, own))
