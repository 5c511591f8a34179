"""Which run of NUTS to try next, from what went wrong with the earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from pybstan.engine.target import Target
from pybstan.methods.base import Request, Result
from pybstan.results.convergence import Verdict

SMALL, PATIENCE = 1500, 170_000
"""A small model's cost of a gradient, and its budget a draw: about 45 s in all on two cores."""


@dataclass(frozen=True)
class Plan:
    """One attempt. Without `delta` the step size is fixed; only `full` learns a metric."""

    name: str
    warmup: int
    delta: float | None = None
    full: bool = False
    thin: int = 1
    longest_step: float = inf

    def iterations(self, draws: int) -> int:
        return self.warmup + draws * self.thin


SMALL_STEPS, VERY_SMALL_STEPS = Plan("small steps", 200, 0.99), Plan("very small steps", 200, 0.999)


@dataclass(frozen=True)
class Attempt:
    plan: Plan
    result: Result
    verdict: Verdict

    @property
    def diverged(self) -> float:
        """The share of transitions that did."""
        return float(self.result.groups["sample_stats"]["diverging"].mean())

    @property
    def steps(self) -> float:
        """The mean number of leapfrog steps in a transition."""
        return float(self.result.groups["sample_stats"]["n_steps"].mean())

    @property
    def efficiency(self) -> float:
        """The smallest ESS per draw."""
        return self.verdict.ess / self.result.groups["sample_stats"]["n_steps"].size


def best_of(attempts: Sequence[Attempt]) -> Attempt:
    return min(reversed(attempts), key=lambda one: (len(one.verdict.problems), -one.verdict.ess))


def plans(
    request: Request, roughness: float, target: Target, failed: Sequence[Attempt]
) -> Iterator[Plan]:
    """Ever more careful plans. The caller adds each attempt to `failed` before it asks for more."""
    for plan in _in_order(request, roughness, target, failed):
        if failed and _hopeless(plan, target, failed, request.draws):
            return
        yield plan


def tuning_is_stated(request: Request) -> bool:
    """Whether the user asked for one run of Stan's own adaptation."""
    return request.options["warmup"] is not None or request.options["adapt_delta"] is not None


def _hopeless(plan: Plan, target: Target, failed: Sequence[Attempt], draws: int) -> bool:
    """Whether every run was far from sound, and one more run would take a small model too long.

    A surrogate then gives way to the rows, once its step size has been tuned.
    """
    last = failed[-1]
    if any(one.efficiency > 0.035 and one.diverged < 0.03 for one in failed):
        return False
    if target.on_surrogate:
        return last.plan.delta is not None
    steps = sum(one.steps * one.plan.iterations(draws) for one in failed)
    steps += (2.5 if plan.full else 1) * last.steps * plan.iterations(draws)
    cost = 40 + 2 * target.layout.size + target.cost
    return target.cost < SMALL and steps * cost > PATIENCE * max(draws, 1000)


def _in_order(
    request: Request, roughness: float, target: Target, failed: Sequence[Attempt]
) -> Iterator[Plan]:
    """The limits on steps keep a hopeless fit from taking hours."""
    if tuning_is_stated(request):
        warmup, delta = request.options["warmup"], request.options["adapt_delta"]
        warmup = 1000 if warmup is None else warmup
        yield Plan("full adaptation", warmup, delta or 0.8, full=warmup >= 150)
        return
    if roughness < 0.35 * target.layout.size**0.25:
        # A bent coordinate still steepens on one side.
        bent = len(target.placement.bend.levels) > 0
        yield Plan("fixed step size", 15, longest_step=0.52 if bent else inf)
    elif target.on_surrogate:
        # This shows a false mode quickly, where tuning would shrink the step without end.
        yield Plan("fixed step size", 50, longest_step=0.25)
    yield Plan("tuned step size", 100, 0.8 if roughness < 1 else 0.9)
    if failed[-1].diverged and failed[-1].efficiency > 0.1 and failed[-1].steps <= 50:
        yield SMALL_STEPS
        if failed[-1].diverged and failed[-1].efficiency > 0.1 and failed[-1].steps <= 30:
            yield VERY_SMALL_STEPS
    if not _only_short(failed[-1]) or failed[-1].plan not in (SMALL_STEPS, VERY_SMALL_STEPS):
        yield Plan("full adaptation", 600, 0.95, full=True)
        if failed[-1].diverged and failed[-1].efficiency > 0.01 and failed[-1].steps <= 30:
            yield Plan("full adaptation, small steps", 1000, 0.995, full=True)
    if short := [attempt for attempt in failed if _only_short(attempt)]:
        plan = max(short, key=lambda attempt: attempt.efficiency).plan
        yield replace(plan, name=f"{plan.name}, thinned", thin=4)


def _only_short(attempt: Attempt) -> bool:
    """Whether the chains are sound but slow, so that four times the length should do."""
    return not attempt.diverged and attempt.efficiency > 0.035 and attempt.steps <= 70
