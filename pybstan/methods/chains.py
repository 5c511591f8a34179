"""One run of Stan's NUTS by a plan, and its progress."""

import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from pybstan.arrays import Array
from pybstan.engine.target import Target
from pybstan.methods.base import Request
from pybstan.methods.retry_plans import Plan
from pybstan.model.copula import latent_rows
from pybstan.stan.program import Output

_ITERATION = re.compile(r"(?:Chain \[(\d+)\] )?Iteration: +(\d+)")
LONG_FIT_SECONDS = 60
SURROGATE_DEPTH = 6
"""A surrogate that needs longer trajectories is better left for the rows."""
SMOOTH = 0.7
"""Log weights with this sd keep exp(-0.49) of the draws."""


def step_size(dimension: int) -> float:
    """A step that suits a standard normal: it turns back after 3 leapfrogs, or after 7 or 15."""
    return 1.06 if dimension <= 12 else 0.52 if dimension <= 400 else 0.25


def sample(
    target: Target, request: Request, plan: Plan, starts: Array, roughness: float = np.inf
) -> Output:
    adapts = plan.delta is not None and plan.warmup > 0
    adapt: dict[str, Any] = {"adapt_delta": plan.delta} if adapts else {"adapt_engaged": False}
    if adapts and not plan.full:
        # All in the last phase: in the first one, Stan would estimate a metric from nothing.
        adapt |= {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": plan.warmup}
    total = plan.iterations(request.draws)
    request.progress.stage(f"Sampling ({plan.name})", total * request.chains)
    latent = int(latent_rows(target.layout.model).sum())
    size, depth = target.layout.size + latent, request.options["max_depth"]
    with target.using(n_latent=latent, scored=int(target.on_surrogate)):
        return target.program.chains(
            np.hstack([starts, request.rng.standard_normal((len(starts), latent))]),
            _follower(request, target, total, roughness),
            iter_warmup=plan.warmup,
            iter_sampling=request.draws * plan.thin,
            max_treedepth=min(depth, SURROGATE_DEPTH) if target.on_surrogate else depth,
            metric="dense_e" if plan.full and size <= 40 else "diag_e",
            step_size=min(step_size(size), plan.longest_step),
            seed=request.stan_seed(),
            refresh=int(np.clip(200_000 // (target.row_count + size), 1, 250)),
            **adapt,
        )


def _follower(
    request: Request, target: Target, total: int, roughness: float
) -> Callable[[str], None]:
    """Moves the bar with Stan's log, and says early on if the fit will take long."""
    reached: dict[str | None, int] = {}
    began, warned = 0.0, target.row_count < 10_000

    def follow(line: str) -> None:
        nonlocal began, warned
        if not (match := _ITERATION.match(line)):
            return
        began = began or time.monotonic()
        request.progress.advance(int(match[2]) - reached.get(match[1], 0))
        reached[match[1]] = int(match[2])
        spent = time.monotonic() - began
        expected = spent * total * request.chains / sum(reached.values())
        if not warned and spent > 2 and expected > LONG_FIT_SECONDS:
            warned = True
            request.progress.say(long_fit(expected, target.row_count, roughness))

    return follow


def long_fit(seconds: float, rows: int, roughness: float) -> str:
    """The Laplace fit is advised only where its importance weights are known to be even."""
    wait = f"NUTS will take about {seconds / 60:.0f} min on {rows:,} rows. "
    if roughness < SMOOTH:
        return wait + 'The method "laplace" is far quicker here, and checks its own accuracy.'
    return wait + "The quicker methods may fail their check on this posterior, so let it run."
