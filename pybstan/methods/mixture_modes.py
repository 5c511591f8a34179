"""Expectation-maximisation for the mixtures, from several starts (Dempster et al. 1977).

The E-step uses `pybstan.distributions`. The M-step is Stan's optimiser on the expected log density.
"""

from dataclasses import dataclass

import numpy as np

from pybstan.arrays import Array
from pybstan.methods.target import Target
from pybstan.model.laws import law_at, memberships, predictors_at
from pybstan.stan.program import Output

RIVAL_GAP = 6.0
"""A second mode this close in log density may hold real probability."""


@dataclass(frozen=True)
class Climb:
    """A run of EM: the objective after each step, the mode, and the memberships there."""

    objective: list[float]
    mode: Output
    memberships: Array


def climb_from_starts(
    target: Target, rng: np.random.Generator, starts: int, iterations: int
) -> tuple[Climb, list[Output]]:
    """The best climb, carried on for up to `iterations` steps, and the modes that rival it."""
    layout, rows = target.layout, target.layout.model.observations
    family = layout.model.family
    assert family.partition is not None
    count = len(family.components)
    place = law_at(layout.model, predictors_at(layout, layout.start), rows.lower, rows.upper).cdf(
        rows.typical
    )
    order = np.argsort(place, kind="stable")
    rank = np.empty(len(order))
    rank[order] = (np.cumsum(rows.weight[order]) - rows.weight[order] / 2) / rows.weight.sum()
    guesses = []
    for start in range(starts):
        # Even shares first, then cuts that move along the range.
        shares = np.ones(count) if start == 0 else np.roll(np.r_[3.0, np.ones(count - 1)], start)
        shares = shares if start <= count else rng.dirichlet(np.ones(count)) + 0.02
        part = family.partition(rank, np.cumsum(shares)[:-1] / shares.sum())
        guesses.append(0.98 * np.eye(count)[part] + 0.02 / count)
    climbs = [_climb(target, guess, 2) for guess in guesses]
    top = int(np.argmax([climb.objective[-1] for climb in climbs]))
    best = _climb(target, guesses[top], iterations) if iterations else climbs[top]
    if best.objective[-1] < climbs[top].objective[-1] - 1e-3:
        best = climbs[top]
    return best, [c.mode for c in climbs if c.objective[-1] > best.objective[-1] - RIVAL_GAP]


def _climb(target: Target, shares: Array, iterations: int) -> Climb:
    point, objective = np.zeros(target.layout.size), []
    for _ in range(iterations):
        target.set_rows(memberships=shares)
        found = target.mode(point)
        point = found.z[0]
        height, shares = _expect(target, found)
        objective.append(height)
        if len(objective) > 1 and objective[-1] - objective[-2] < 1e-6:
            break
    # EM crawls where components overlap, so the last step climbs the objective itself.
    target.set_rows()
    found = target.mode(point)
    height, shares = _expect(target, found)
    return Climb([*objective, height], found, shares)


def _expect(target: Target, found: Output) -> tuple[float, Array]:
    """The log posterior density at a point, and each row's memberships there."""
    layout, rows = target.layout, target.layout.model.observations
    etas = predictors_at(layout, found.draw[0, : layout.size])
    log_likelihood, shares = memberships(rows, law_at(layout.model, etas, rows.lower, rows.upper))
    return float(found.draw[0, -2] + layout.model.likelihood_weight @ log_likelihood), shares
