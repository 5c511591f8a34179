"""Group effects: exact in a model that has a closed form, and sound in the hard designs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pybstan as pb
from benchmarks.groups import DESIGNS, simulate
from tests.cases import CASES
from tests.checks import assert_moments, assert_recovers, sound_fit


def test_a_normal_model_matches_its_marginal_likelihood():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(6), [1, 2, 3, 5, 9, 30])
    data = pd.DataFrame({"g": g, "y": 2 + 0.7 * rng.normal(size=6)[g] + rng.normal(size=50)})
    priors = {
        "sigma": "constant(1)",
        "mu_coef[Intercept]": "normal(0, 3)",
        "mu_g_sd": "normal(0, 1)",
    }
    idata = sound_fit(
        "y ~ (1 | g)", data, family="truncated_normal", bounds=(None, None), priors=priors
    )
    grid = np.linspace(0.005, 5, 500)
    covariances = [9 + np.eye(50) + sd**2 * (g[:, None] == g) for sd in grid]
    weight = stats.norm.pdf(grid) * [
        stats.multivariate_normal(cov=c).pdf(data.y) for c in covariances
    ]
    mean = np.average(grid, weights=weight)
    sd = np.average((grid - mean) ** 2, weights=weight) ** 0.5
    assert_moments(idata.posterior["mu_g_sd"], mean, sd, 1000)
    shrunk = [
        s**2 * (g == 0) @ np.linalg.solve(c, data.y) for s, c in zip(grid, covariances, strict=True)
    ]
    effect = pb.summary(idata).loc["mu_g_effect[0, Intercept]"]
    assert effect["mean"] == pytest.approx(
        np.average(shrunk, weights=weight), abs=4 * effect["mcse"]
    )


@pytest.mark.parametrize("design", ["8 groups of 3", "group sd of 0", "correlated slopes"])
def test_hard_designs_need_no_tuning(design):
    formula, data, truth = simulate(DESIGNS[design], 1)
    assert_recovers(sound_fit(formula, data), truth)


def test_every_family_takes_groups(case):
    if case.formula == "y ~ 1":
        return pytest.skip("its parameters take no formula")
    idata = sound_fit("y ~ x + (1 | g)", case.simulate(120, 1, group_sd=0.3), **case.arguments)
    assert_recovers(idata, case.truth)


def test_nested_and_crossed_groups_and_groups_in_a_second_parameter():
    rng = np.random.default_rng(1)
    a, b, c = np.arange(360) // 60, np.arange(360) // 15, np.arange(360) % 10
    eta = 0.6 * rng.normal(size=6)[a] + 0.3 * rng.normal(size=24)[b] + 0.4 * rng.normal(size=10)[c]
    y = CASES["beta"].draw(eta, rng, 30 * np.exp(0.5 * rng.normal(size=10))[c])
    data = pd.DataFrame({"y": y, "a": a, "b": b % 4, "c": c})
    idata = sound_fit(["y ~ (1 | a/b) + (1 | c)", "phi ~ (1 | c)"], data, bounds=(10, 50))
    sds = {"mu_a": 0.6, "mu_a:b": 0.3, "mu_c": 0.4, "phi_c": 0.5}
    assert_recovers(idata, {f"{name}_sd[Intercept]": sd for name, sd in sds.items()})
    assert idata.posterior["mu_a:b_effect"].shape == (4, 1000, 24, 1)
