"""Expectation propagation over shards of the rows (Vehtari et al. 2020).

The posterior of z is taken as a product of Gaussian sites: one for the prior and one a shard.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from pybstan.arrays import Array
from pybstan.cluster.likelihood import Likelihood
from pybstan.cluster.partitions import Shard, shards_of_model, shards_of_partitions
from pybstan.cluster.workers import Workers, open_workers
from pybstan.engine.modes import whiten
from pybstan.engine.target import Target, impossible_start, open_target
from pybstan.errors import InputError, advice
from pybstan.limits import MAX_SHARDS, MAX_SITE_PARAMETERS
from pybstan.methods.base import Method, Option, Request, Result
from pybstan.methods.importance import Proposal, corrected
from pybstan.methods.sites import Refined, Site, fitted_site, gaps, lower_bound, refined
from pybstan.model.model import Model
from pybstan.model.sample import SAMPLE_ROWS, sampled_rows

SHARD_ROWS, MOST_SHARDS = 25_000, 64
"""They set the default number of shards of a table in memory."""
FEW_CELLS = 2_000_000
"""With fewer rows times parameters, processes would take longer to start than they save."""
MOST_STEPS = 4
SETTLED = 0.01
"""The move of the mean, in sds, that one more round may be expected to bring."""


@dataclass(frozen=True)
class Sharded:
    """The true posterior, summed over the shards. `prior` is the program on no rows."""

    prior: Target
    likelihood: Likelihood
    shards: Sequence[Shard]
    workers: Workers

    @property
    def row_count(self) -> int:
        return self.prior.layout.model.fitted_rows

    def evaluate(self, points: Array) -> tuple[Array, Array]:
        draws, log_density = self.prior.evaluate(points, scored=False)
        if (possible := np.isfinite(log_density)).any():
            jobs = [(partial(self.likelihood.at, draws[possible]), one) for one in self.shards]
            log_density[possible] += sum(self.workers.run("Checking the approximation", jobs))
        return draws, log_density

    def draws_at(self, points: Array) -> Array:
        return self.prior.draws_at(points)

    def refined(self, sites: Sequence[Site], stage: str, most_steps: int) -> list[Refined] | None:
        """Every site anew, the prior's first. None if the approximation has impossible points."""
        total = reduce(add, sites)
        over = total.gaussian()
        if over is None or (prior := fitted_site(self.likelihood.prior_gradients, over)) is None:
            return None
        jobs = [
            (partial(refined, self.likelihood, total - site, site, most_steps), shard)
            for site, shard in zip(sites[1:], self.shards, strict=True)
        ]
        found = [one for one in self.workers.run(stage, jobs) if one is not None]
        return [prior, *found] if len(found) == len(jobs) else None


def run(request: Request) -> Result:
    layout, model = request.layout, request.layout.model
    if layout.size > MAX_SITE_PARAMETERS:
        raise InputError(
            f'Method "ep" takes up to {MAX_SITE_PARAMETERS} parameters, and this model has '
            f"{layout.size:,}. Use fewer terms, or " + advice('{method:nuts} or "laplace".')
        )
    shards, count = _shards(request), len(model.table)
    share = 1 if request.partitions else SAMPLE_ROWS / count
    pilot = sampled_rows(model, request.rng.random(count), share)
    wanted = len(shards) if model.fitted_rows * layout.size > FEW_CELLS else 1
    with (
        open_workers(request.executor, wanted, request.progress) as workers,
        open_target(layout, request.progress, pilot) as target,
    ):
        rivals = whiten(target, request.rng).rivals
        target.set_rows(np.empty(0, int))
        posterior = Sharded(target, Likelihood.of(target.placement), shards, workers)
        # The pilot's Laplace fit is a standard normal, which all the rows would narrow this much.
        gain = model.counted_rows / model.row_weight[pilot].sum()
        start = Site(np.eye(layout.size), np.zeros(layout.size)) * (gain / len(shards))
        sites = [start * 0, *[start] * len(shards)]
        proposal, rounds = _propagated(posterior, sites, request.options["iterations"])
        details = {"shards": len(shards), "rounds": rounds, "rival_modes": len(rivals)}
        return corrected(posterior, proposal, request, **details)


def _shards(request: Request) -> list[Shard]:
    model, count = request.layout.model, request.options["shards"]
    if request.partitions:
        return shards_of_partitions(request.partitions, count or len(request.partitions))
    usual = min(max(2, len(model.table) // SHARD_ROWS), MOST_SHARDS)
    return shards_of_model(model, count or usual)


def _propagated(posterior: Sharded, sites: list[Site], most: int) -> tuple[Proposal, int]:
    """The product of the sites after damped parallel rounds, and the number of those.

    A round moves each site the share `damping` of the way to its refinement. That share is halved
    where the product has no finite mass, a round lowers the evidence bound, or the rounds swing.
    """
    best: tuple[float, Proposal] | None = None
    kept: list[tuple[Site, Site]] = []
    damping, earlier = 1.0, np.inf
    for count in range(1, most + 1):
        over = reduce(add, sites).gaussian()
        assert over is not None
        # At first the cavities are guesses, and would let each shard run to its own optimum.
        found = posterior.refined(sites, f"Round {count}", MOST_STEPS if best else 1)
        bound = lower_bound(sum(one.height for one in found), over) if found else -np.inf
        if found and (best is None or bound > best[0] - 1):
            best = (bound, over) if best is None or bound > best[0] else best
            kept = [(old, new.site) for old, new in zip(sites, found, strict=True)]
            new = reduce(add, (one.site for one in found)).gaussian()
            moved, stretched = gaps(over, new) if new else (np.inf, np.inf)
            # Newton's error is about the step times the change in curvature along it.
            if new and stretched < 0.05 and moved < 3 and moved * stretched < SETTLED:
                return new, count
            damping = damping / 2 if moved + stretched > earlier else min(1.0, 2 * damping)
            earlier = moved + stretched
        elif best is None and count < 3:
            sites = [site * 100 for site in sites]
            continue
        elif best is None:
            break
        else:
            damping /= 2
        while not reduce(add, sites := _damped(kept, damping)).gaussian():
            damping /= 2
    if best is None:
        raise impossible_start()
    return best[1], most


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
