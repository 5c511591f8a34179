"""Expectation propagation over shards of the rows (Vehtari et al. 2020).

The posterior of z is taken as a product of Gaussian sites: one for the prior and one a shard.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add

import numpy as np

from pybstan.arrays import Array
from pybstan.cluster.likelihood import Likelihood
from pybstan.cluster.partitions import Shard, shards_of_model, shards_of_partitions
from pybstan.cluster.workers import Workers, open_workers
from pybstan.engine.modes import whiten
from pybstan.engine.target import impossible_start, open_target
from pybstan.errors import InputError, advice
from pybstan.limits import MAX_SHARDS, MAX_SITE_PARAMETERS
from pybstan.methods.base import Method, Option, Request, Result
from pybstan.methods.bending import Bent, bends, wide_axes
from pybstan.methods.importance import Proposal, corrected
from pybstan.methods.sharded import Sharded
from pybstan.methods.sites import Refined, Site, fitted_site, gaps, lower_bound, refined
from pybstan.model.leverage import VERY_FAR_WEIGHT
from pybstan.model.m_estimate import resistant_inputs
from pybstan.model.model import Model
from pybstan.model.sample import SAMPLE_ROWS, sampled_rows

SHARD_ROWS, MOST_SHARDS = 25_000, 64
"""They set the default number of shards of a table in memory."""
FEW_CELLS = 2_000_000
"""With fewer rows times parameters, processes would take longer to start than they save."""
MOST_STEPS = 4
LEAST_GAIN = 0.01
"""In the evidence bound, for a round to count as progress."""
SETTLED = 0.01
"""The move of the mean, in sds, that one more round may be expected to bring."""


def run(request: Request) -> Result:
    layout, model = request.layout, request.layout.model
    if layout.size > MAX_SITE_PARAMETERS:
        raise InputError(
            f'Method "ep" takes up to {MAX_SITE_PARAMETERS} parameters, and this model has '
            f"{layout.size:,}. Use fewer terms, or " + advice('{method:nuts} or "laplace".')
        )
    shards, pilot = _shards(request), _pilot(request)
    wanted = len(shards) if model.fitted_rows * layout.size > FEW_CELLS else 1
    with (
        open_workers(request.executor, wanted, request.progress) as workers,
        open_target(layout, request.progress, pilot) as target,
    ):
        rivals = whiten(target, request.rng).rivals
        target.set_rows(np.empty(0, int))
        likelihood = Likelihood.of(target.placement)
        # The pilot's Laplace fit is a standard normal, which all the rows would narrow this much.
        gain = model.counted_rows / model.row_weight[pilot].sum()
        start = Site(np.eye(layout.size), np.zeros(layout.size)) * (gain / len(shards))
        sites = [start * 0, *[start] * len(shards)]
        refine = partial(_round, likelihood, shards, workers)
        sites, rounds = _propagated(refine, sites, request.options["iterations"])
        gaussian, whole = _product(sites), partial(Sharded, target, likelihood, shards, sites[1:])
        axes = wide_axes(target, gaussian, layout, pilot)
        bent = Bent(whole(workers), gaussian, axes, *bends(whole(workers), gaussian, axes))
        details = {"shards": len(shards), "rounds": rounds, "rival_modes": len(rivals)}
        return corrected(bent, Proposal.standard(layout.size), request, **details)


def _shards(request: Request) -> list[Shard]:
    model, count = request.layout.model, request.options["shards"]
    if request.partitions:
        return shards_of_partitions(request.partitions, count or len(request.partitions))
    usual = min(max(2, len(model.table) // SHARD_ROWS), MOST_SHARDS)
    return shards_of_model(model, count or usual)


def _pilot(request: Request) -> Array:
    """The rows whose Laplace fit is the start.

    A far x has more sway in a sample than in all rows, and could lead a robust fit to a false mode.
    """
    model, count = request.layout.model, len(request.layout.model.table)
    share = 1 if request.partitions else SAMPLE_ROWS / count
    rows = sampled_rows(model, request.rng.random(count), share)
    if model.family.robust and len(rows) < model.fitted_rows:
        rows = rows[resistant_inputs(model, request.layout.rough)[1][rows] > VERY_FAR_WEIGHT]
    return rows


def _product(sites: Sequence[Site]) -> Proposal:
    gaussian = reduce(add, sites).gaussian()
    assert gaussian is not None
    return gaussian


def _round(
    likelihood: Likelihood, shards: Sequence[Shard], workers: Workers, sites: list[Site], steps: int
) -> list[Refined]:
    """Every site anew, the prior's first. None at all if the product has impossible points."""
    if (prior := fitted_site(likelihood.prior_gradients, _product(sites))) is None:
        return []
    total = reduce(add, sites)
    jobs = [
        (partial(refined, likelihood, total - site, site, steps), shard)
        for site, shard in zip(sites[1:], shards, strict=True)
    ]
    found = [one for one in workers.run("Refining the sites", jobs) if one is not None]
    return [prior, *found] if len(found) == len(jobs) else []


def _propagated(
    refine: Callable[[list[Site], int], list[Refined]], sites: list[Site], most: int
) -> tuple[list[Site], int]:
    """The sites after damped parallel rounds, and the number of those.

    A round moves each site the share `damping` of the way to its refinement. That share is halved
    where the product has no finite mass, a round lowers the evidence bound, or the steps grow.
    """
    best, best_bound = sites, -np.inf
    pairs: list[tuple[Site, Site]] = []
    damping, earlier = 1.0, np.inf
    for count in range(1, most + 1):
        # At first the cavities are guesses, and would let each shard run to its own optimum.
        over, found = _product(sites), refine(sites, MOST_STEPS if pairs else 1)
        bound = lower_bound(sum(one.height for one in found), over) if found else -np.inf
        if bound > best_bound - 1:
            stalled = bound < best_bound + LEAST_GAIN
            best, best_bound = (sites, bound) if bound > best_bound else (best, best_bound)
            pairs = [(old, new.site) for old, new in zip(sites, found, strict=True)]
            new = reduce(add, (one.site for one in found)).gaussian()
            moved, stretched = gaps(over, new) if new else (np.inf, np.inf)
            # Newton's error is about the step times the change in curvature along it.
            if stretched < 0.05 and moved < 3 and moved * stretched < SETTLED:
                return [one.site for one in found], count
            if stalled and moved + stretched < 1:  # Only a skewed direction is left to settle.
                return best, count
            damping = damping / 2 if moved + stretched > earlier else min(1.0, 2 * damping)
            earlier = moved + stretched
        elif pairs:
            damping /= 2
        elif count == 1:  # The start reaches past a link's range, so it is narrowed.
            sites = [site * 100 for site in sites]
            continue
        else:
            break
        while not reduce(add, sites := _damped(pairs, damping)).gaussian():
            damping /= 2
    if not pairs:
        raise impossible_start()
    return best, most


def _damped(pairs: Sequence[tuple[Site, Site]], damping: float) -> list[Site]:
    return [old * (1 - damping) + new * damping for old, new in pairs]


def refusal(model: Model) -> str | None:
    """It reads no row, so that a partitioned table is refused before it is read."""
    family, formulas = model.family, model.formulas.values()
    if model.spec.prior_only:
        return advice("it has no rows to share out with {prior_only}", prior_only=True)
    if model.dependence:
        return "its shards must be independent, and ar() ties each row to the one before"
    if any(formula.groups for formula in formulas):
        return "no Gaussian site holds group effects with their sd; for few groups, write a factor"
    if any(formula.smooths for formula in formulas):
        return "no Gaussian site holds a smooth's weights with their sd; write bs(x) for a spline"
    if any(parameter.edge for parameter in family.parameters):
        return (
            f'one extreme row limits a parameter of family "{family.name}", so no site is Gaussian'
        )
    if not family.smooth:
        return f'its sites need a curvature, and the likelihood of "{family.name}" has kinks'
    if family.location.alias:
        return f'the posterior of family "{family.name}" has several modes, and its sites have one'
    return None


OPTIONS = {
    "shards": Option(None, limits=(1, MAX_SHARDS)),
    "iterations": Option(20, limits=(1, 1000)),
}
EP = Method("ep", run, OPTIONS, refusal)
