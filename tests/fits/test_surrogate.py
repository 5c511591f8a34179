"""NUTS on a surrogate gives the true posterior, or gives way to the rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit

from pybstan.engine.surrogate import candidates
from pybstan.stan.process import using_cores
from pybstan.stan.program import Program
from tests import mixed_models as mixed
from tests.cases import CASES
from tests.checks import assert_same_posterior, gaps_in_errors, sound_fit

BETA = CASES["beta"]
MODELS = {
    "few groups": lambda rng: mixed.grouped(rng, 250, 6),
    "skewed small groups": lambda rng: mixed.grouped(rng, 250, 80, sd=1, phi=5, level=-1.5),
    "groups that hardly differ": lambda rng: mixed.grouped(rng, 200, 50, sd=0.02),
    "slopes": lambda rng: mixed.slopes(rng, 480, 60),
    "groups on phi too": lambda rng: mixed.grouped_precision(rng, 900, 60),
    "crossed": lambda rng: mixed.crossed(rng, 400, 30, 6),
    "wide": lambda rng: mixed.wide(rng, 300, 20),
    "one bound": lambda rng: mixed.one_bound(rng, 250),
    "censored and rounded": lambda rng: mixed.as_measured(mixed.grouped(rng, 100, 25)),
}


def fitted(model, seed=1, **options):
    return sound_fit(model.formula, model.data, seed, **model.options, **options)


def assert_agree(quick, plain):
    gaps = gaps_in_errors(quick, plain).stack().abs()
    assert gaps.max() < stats.norm.isf(1e-4 / len(gaps)), gaps.nlargest(3)


@pytest.mark.parametrize("family", ["beta", "zero_one_inflated_beta", "truncated_normal"])
def test_the_surrogate_gives_the_true_posterior(family):
    case = CASES[family]
    data = case.simulate(2000, 7)
    quick = sound_fit("y ~ x", data, **case.arguments)
    assert quick.attrs["series_error"] < 0.01
    exact = sound_fit("y ~ x", data, 2, surrogate=False, **case.arguments)
    assert "series_error" not in exact.attrs
    assert_same_posterior(quick, exact)


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_surrogate_agrees_with_the_rows_in_the_tails_too(name):
    model = MODELS[name](np.random.default_rng(1))
    quick = fitted(model)
    assert "series_error" in quick.attrs
    assert_agree(quick, fitted(model, 2, surrogate=False))


def tilt(monkeypatch, slope):
    """Move every surrogate's first mean by about `slope` sds."""
    fit = candidates.fit_surrogate

    def tilted(*arguments):
        found = fit(*arguments)
        found.data["form"][0, 1] += candidates.SPREAD * slope
        return found

    monkeypatch.setattr(candidates, "fit_surrogate", tilted)


@pytest.mark.parametrize("groups", [0, 40])
def test_the_weights_mend_a_surrogate_that_is_a_little_off(monkeypatch, groups):
    formula = "y ~ x + (1 | g)" if groups else "y ~ x"
    data = BETA.simulate(300, 7, **{"group_sd": 0.4, "groups": groups} if groups else {})
    plain = sound_fit(formula, data, 2, surrogate=False, **BETA.arguments)
    tilt(monkeypatch, 0.25)
    quick = sound_fit(formula, data, **BETA.arguments)
    assert quick.attrs["series_error"] > 0.15
    assert_agree(quick, plain)


@pytest.mark.parametrize("slope", [0.7, 3])
def test_a_surrogate_that_its_draws_do_not_bear_out_is_dropped(monkeypatch, slope):
    monkeypatch.setattr("pybstan.methods.nuts.HOPELESS_RMS", np.inf)
    tilt(monkeypatch, slope)
    assert "series_error" not in sound_fit("y ~ x", BETA.simulate(500, 7), **BETA.arguments).attrs


def test_the_long_tail_of_a_level_whose_one_row_may_be_an_outlier_is_kept():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"y": rng.beta(300, 300, 400), "rare": np.arange(400) < 1})
    data.loc[100:139, "y"], data.loc[0, "y"] = rng.random(40), 0.52
    fit = sound_fit("y ~ rare", data, family="beta_rectangular")
    # Given the other rows, theta is 0.1, phi is 600 and the intercept is 0.
    effect = np.linspace(-60, 60, 60_001)
    beta = stats.beta.pdf(0.52, 600 * expit(effect), 600 * expit(-effect))
    density = (0.1 + 0.9 * beta) * stats.t.pdf(effect, 4, scale=2.5)
    far = 1.0 * (np.abs(fit.posterior["mu_coef"].values[..., 1]) > 0.5)
    expected = density[np.abs(effect) > 0.5].sum() / density.sum()
    assert far.mean() == pytest.approx(expected, abs=4 * array_stats.mcse(far, method="mean"))


def test_resampling_drops_no_divergence_and_the_rows_then_decide(monkeypatch):
    chains = Program.chains

    def diverging(*arguments, **options):
        output = chains(*arguments, **options)
        on_surrogate = output.log_likelihood.any()
        divergent = on_surrogate * (np.arange(len(output.z)) == output.z[:, 0].argmax())
        return replace(output, stats=output.stats | {"divergent": divergent})

    monkeypatch.setattr(Program, "chains", diverging)
    assert "series_error" not in sound_fit("y ~ x", BETA.simulate(200, 7), **BETA.arguments).attrs


def test_drawn_effects_do_not_depend_on_the_cores():
    model, found = MODELS["slopes"](np.random.default_rng(1)), []
    for count in (1, 3):
        with using_cores(count):
            found.append(fitted(model).posterior["mu_g_effect"].values)
    np.testing.assert_array_equal(*found)


def test_a_constant_sd_and_a_bounded_slope_keep_their_priors():
    model = MODELS["groups that hardly differ"](np.random.default_rng(2))
    priors = {"mu_g_sd[Intercept]": "constant(0.2)", "mu_coef[x5]": "uniform(0, 1)"}
    quick = fitted(model, priors=priors)
    assert "series_error" in quick.attrs
    assert (quick.posterior["mu_g_sd"] == 0.2).all()
    assert (quick.posterior["mu_coef"].sel(mu_term="x5") > 0).all()
    assert_agree(quick, fitted(model, 2, priors=priors, surrogate=False))


def test_the_cut_point_of_an_untouched_bound_needs_no_retry():
    for seed in range(4):
        fit = fitted(mixed.one_bound(np.random.default_rng(seed), 100), seed)
        assert fit.attrs["tuning"] in ("fixed step size", "tuned step size")
