import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import pybstan as pb
from pybstan.quadrature import normal_expectation
from tests.analysis.reference import ENDS, NEW, flat, interval, law_of, thin
from tests.cases import CASES


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-9, 9), st.floats(-2, 4))
def test_quadrature_resolves_a_step_of_any_steepness_anywhere(score, log_ratio):
    ratio = 10**log_ratio
    shift = score * np.hypot(1, ratio)
    found = normal_expectation(lambda z, _: special.ndtr(shift + ratio * z), 1)
    assert found[0] == pytest.approx(special.ndtr(score), rel=1e-4, abs=0)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(0, 12))
def test_quadrature_finds_the_lognormal_mean(sd):
    found = normal_expectation(lambda z, _: np.exp(sd * z), 1)
    assert found[0] == pytest.approx(np.exp(sd**2 / 2), rel=1e-5)


@pytest.fixture(scope="module")
def normal(quick_fit):
    """Normal regression with correlated slopes, whose group sd is 30 times the noise."""
    rng = np.random.default_rng(1)
    g, x, t = np.arange(120) % 12, rng.normal(size=120), rng.uniform(1, 3, 120)
    y = 5 + x + np.log(t) + 3 * rng.normal(size=12)[g] + rng.normal(size=12)[g] * x
    data = pd.DataFrame({"y": y + 0.1 * rng.normal(size=120), "x": x, "g": g, "t": t})
    formula = "y ~ x + offset(log(t)) + (x | g)"
    return quick_fit(formula, data, family="truncated_normal", bounds=(None, None))


def test_averaging_a_normal_over_groups_adds_the_variances(normal):
    x, new = NEW["x"].to_numpy(), NEW.assign(t=2.0)
    coef, sd = flat(normal, "mu_coef"), flat(normal, "mu_g_sd")
    a, b, corr = sd[:, :1], sd[:, 1:] * x, flat(normal, "mu_g_corr")
    mean, sigma = coef[:, :1] + coef[:, 1:] * x + np.log(2), flat(normal, "sigma")[:, None]
    mixed = stats.norm(mean, np.sqrt(sigma**2 + a**2 + b**2 + 2 * corr * a * b))
    for limit in (6, 30):
        found = pb.probability(normal, new, above=limit, groups="average")
        assert_allclose(found, interval(mixed.sf(limit)), rtol=1e-4)
    found = pb.quantile(normal, new, q=0.01, groups="average", predictive=True)
    assert_allclose(found[["lower", "upper"]], interval(mixed.ppf(0.01))[:, 1:], atol=1e-4)
    assert_allclose(mixed.cdf(found["quantile"]).mean(axis=0), 0.01, rtol=1e-4)
    found = pb.predict(normal, new, groups="average")
    assert_allclose(found.iloc[:, :3], interval(mean), rtol=1e-8)
    assert_allclose(mixed.cdf(found["upper"]).mean(axis=0), 0.975, atol=0.01)
    y = pb.simulate(normal, new, groups="average").values.reshape(-1, 3)
    assert stats.kstest(mixed.cdf(y).ravel(), "uniform").pvalue > 1e-3
    typical = pb.quantile(normal, new, q=0.01, groups="typical")
    assert_allclose(typical, interval(stats.norm(mean, sigma).ppf(0.01), np.median))
    assert_allclose(
        pb.effects(normal, "x", new, groups="average")[ENDS], interval(coef[:, 1:]), 1e-6
    )


def test_a_known_group_uses_its_effect_and_a_new_one_shares_a_drawn_one(normal):
    new = pd.DataFrame({"x": 0.0, "t": [1, 1, np.e, 1], "g": [3.0, "new", "new", "other"]})
    found = pb.predict(normal, new)
    assert list(found.pop("new_group")) == [False, True, True, True]
    known = flat(normal, "mu_coef")[:, :1] + flat(normal, "mu_g_effect")[:, 3, :1]
    assert_allclose(found.iloc[:1, :3], interval(known))
    assert_allclose(found.iloc[2] - found.iloc[1], 1)
    assert found["mean"][3] != found["mean"][1]
    assert_allclose(pb.predict(normal, new[2:3]).iloc[:, :5], found[2:3])
    y = pb.simulate(normal, new).values.reshape(-1, 4)
    assert np.corrcoef(y[:, 1], y[:, 2])[0, 1] > 0.99
    slopes = flat(normal, "mu_coef")[:, 1] + flat(normal, "mu_g_effect")[:, :, 1].mean(axis=1)
    assert_allclose(pb.effects(normal, "x")[ENDS], interval(flat(normal, "mu_coef")[:, 1:]), 1e-3)
    assert_allclose(
        pb.effects(normal, "x", groups="fitted")[ENDS], interval(slopes[:, None]), rtol=1e-6
    )
    assert_allclose(pb.effects(normal, "t", new)[ENDS], (3 + 1 / np.e) / 4, rtol=1e-6)
    with pytest.raises(pb.InputError, match='"g"'):
        pb.predict(normal, new.drop(columns="g"))


@pytest.mark.parametrize("family", ["ordered_beta", "ln3", "beta_mixture", "triangular"])
def test_averaging_over_groups_agrees_with_a_fine_grid(family, quick_fit):
    case = CASES[family]
    data = case.simulate(200, 1, group_sd=0.5)
    idata = thin(quick_fit("y ~ x + (1 | g)", data, **case.arguments), 20)
    names = [name[:-5] for name in idata.posterior.data_vars if name.endswith("_g_sd")]
    grid = np.linspace(-7, 7, 141)
    axes = np.meshgrid(*[grid] * len(names))
    weight = np.prod([stats.norm.pdf(z.ravel()) * 0.1 for z in axes], axis=0)
    shifts = {n: flat(idata, f"{n}_g_sd") * z.ravel() for n, z in zip(names, axes, strict=True)}
    law, new = law_of(family, idata, [0.5], **shifts), {"x": 0.5}
    found = pb.probability(idata, new, above=30, groups="average")
    assert_allclose(found, interval((1 - law.cdf(30)) @ weight[:, None]), rtol=1e-3)
    found = pb.predict(idata, new, groups="average")[["mean_lower", "mean_upper"]]
    assert_allclose(found, interval(law.mean() @ weight[:, None])[:, 1:], rtol=1e-5)
    one = idata.isel(chain=[0], draw=[0])
    for q in (0.01, 0.5, 0.99):
        y = pb.quantile(one, new, q=q, groups="average")["quantile"][0]
        assert law.below(y)[0] @ weight < q + 1e-4 and law.cdf(y)[0] @ weight > q - 1e-4


def test_averaging_covers_the_groups_of_a_second_parameter(quick_fit):
    data = CASES["beta"].simulate(200, 1, group_sd=0.5)
    idata = thin(quick_fit(["y ~ (1 | g)", "phi ~ (1 | g)"], data, bounds=(10, 50)), 20)
    nodes, weights = special.roots_hermitenorm(60)
    mu, phi = (flat(idata, f"{p}_coef") + flat(idata, f"{p}_g_sd") * nodes for p in ("mu", "phi"))
    mu, phi = special.expit(mu)[:, :, None], np.exp(phi)[:, None]
    expected = stats.beta.sf(0.7, mu * phi, (1 - mu) * phi) @ weights @ weights / (2 * np.pi)
    found = pb.probability(idata, pd.DataFrame(index=[0]), above=38, groups="average")
    assert_allclose(found, interval(expected[:, None]), rtol=1e-3)
