"""A failed run of NUTS is followed by the one that its symptoms call for."""

from types import SimpleNamespace

import numpy as np
import pytest

import pybstan as pb
from pybstan.methods import nuts, retry_plans
from pybstan.stan.program import Program
from tests.cases import CASES
from tests.checks import assert_same_posterior, sound_fit

BETA = CASES["beta"]


@pytest.mark.parametrize(
    ("diverged", "efficiency", "steps", "expected"),
    [
        (
            0.01,
            0.3,
            15,
            ["small steps", "very small steps", "full adaptation", "full adaptation, small steps"],
        ),
        (0, 0.06, 15, ["full adaptation", "tuned step size, thinned"]),
        (0, 0.002, 15, ["full adaptation"]),
        (0.01, 0.3, 500, ["full adaptation"]),
        (0.2, 0.3, 500, []),
        (0, 0.002, 500, []),
    ],
)
def test_the_plans_follow_the_symptoms(diverged, efficiency, steps, expected):
    assert tried(diverged, efficiency, steps) == ["tuned step size", *expected]


def test_a_large_model_is_retried_however_long_it_takes_and_a_surrogate_is_not():
    assert tried(0.2, 0.002, 500, cost=20_000) == ["tuned step size", "full adaptation"]
    assert tried(0.2, 0.002, 7, cost=20_000, on_surrogate=True) == [
        "fixed step size",
        "tuned step size",
    ]


def tried(diverged, efficiency, steps, cost=100, on_surrogate=False):
    request = SimpleNamespace(options={"warmup": None, "adapt_delta": None}, draws=1000)
    target = SimpleNamespace(layout=SimpleNamespace(size=3), cost=cost, on_surrogate=on_surrogate)
    failed = []
    for plan in retry_plans.plans(request, np.inf, target, failed):
        failed.append(
            SimpleNamespace(plan=plan, diverged=diverged, efficiency=efficiency, steps=steps)
        )
    return [attempt.plan.name for attempt in failed]


def test_thinning_keeps_the_posterior_and_every_divergence(monkeypatch):
    data, sample = BETA.simulate(40, 1), Program.chains
    whole = sound_fit("y ~ x", data, **BETA.arguments)
    monkeypatch.setattr(nuts, "plans", lambda *_: [retry_plans.Plan("thinned", 100, 0.8, thin=4)])
    assert_same_posterior(sound_fit("y ~ x", data, 2, **BETA.arguments), whole)

    def diverging_once(*arguments, **options):
        output = sample(*arguments, **options)
        output.stats["divergent"][4003] = 1
        return output

    monkeypatch.setattr(Program, "chains", diverging_once)
    with pytest.warns(pb.DiagnosticWarning, match="1 of 4,000 transitions"):
        idata = pb.fit("y ~ x", data, seed=1, **BETA.arguments)
    assert np.argwhere(idata.sample_stats["diverging"].values).tolist() == [[1, 0]]
