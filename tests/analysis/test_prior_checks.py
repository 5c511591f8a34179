"""The `log_prior` group, and the notes on priors that decide a parameter."""

import numpy as np
import pytest
from arviz_stats import psense_summary
from numpy.testing import assert_allclose
from scipy import stats

import pybstan as pb
from tests.cases import CASES
from tests.checks import sound_fit

BETA = CASES["beta"]
DATA = BETA.simulate(200, 1)


def notes(formula="y ~ x", data=DATA, case=BETA, **priors):
    idata = pb.fit(formula, data, priors=priors, seed=1, progress=False, **case.arguments)
    found = pb.diagnose(idata)
    assert set(found.prior_notes) <= set(found.notes)
    return " ".join(found.prior_notes)


def test_the_log_prior_of_stated_priors_is_scipys():
    priors = {
        "mu_coef[Intercept]": "cauchy(1, 2)",
        "mu_coef[x]": "constant(0.4)",
        "tau": "gamma(2, 0.5)",
        "threshold": "normal(4, 2)",
        "mu_g_sd": "normal(0, 1)",
        "mu_g_corr": "lkj(3)",
    }
    data = CASES["ln3"].simulate(80, 1, group_sd=0.3)
    idata = pb.fit("y ~ x + (x | g)", data, family="ln3", priors=priors, seed=1)
    draws, found = idata.posterior, idata.log_prior
    assert_allclose(found["mu_coef"][..., 0], stats.cauchy(1, 2).logpdf(draws["mu_coef"][..., 0]))
    assert (found["mu_coef"][..., 1] == 0).all()
    assert_allclose(found["sigma"], stats.gamma(2, scale=2).logpdf(draws["sigma"] ** -2))
    assert_allclose(found["threshold"], stats.norm(4, 2).logpdf(draws["threshold"]))
    assert_allclose(found["mu_g_sd"], stats.halfnorm.logpdf(draws["mu_g_sd"]))
    assert_allclose(found["mu_g_corr"], 2 * np.log1p(-(draws["mu_g_corr"] ** 2)), atol=1e-9)
    assert "mu_g_effect" not in found


def test_the_log_prior_of_a_default_is_that_of_the_text_shown(fit_of):
    idata = fit_of("ln3")
    draws, shown = idata.posterior, pb.priors(idata).prior["mu_coef[x]"]
    names = {"student_t": stats.t, "log": np.log, "threshold": draws["threshold"].values}
    expected = eval(shown, names).logpdf(draws["mu_coef"][..., 1])
    assert_allclose(idata.log_prior["mu_coef"][..., 1], expected)


def test_power_scaling_finds_no_default_in_the_way(case, fit_of):
    table = psense_summary(fit_of(case.family))
    coefficients = table[table.index.str.contains("_coef|lower|upper")]
    assert len(coefficients) and (coefficients["prior"] < coefficients["likelihood"]).all()
    assert pb.diagnose(fit_of(case.family)).prior_notes == []


def test_power_scaling_sees_a_conflict():
    idata = sound_fit("y ~ x", DATA, priors={"mu_coef": "normal(0, 0.05)"}, **BETA.arguments)
    assert "conflict" in psense_summary(idata).loc["mu_coef[x]", "diagnosis"]


@pytest.mark.parametrize(
    ("label", "prior"),
    [
        ("mu_coef[x]", "normal(0, 0.1)"),
        ("mu_coef[x]", "normal(0, 0.001)"),
        ("mu_coef[x]", "normal(5, 0.01)"),
        ("mu_coef[x]", "student_t(3, 0, 0.02)"),
        ("mu_coef[x]", "uniform(0, 0.3)"),
        ("phi", "exponential(2)"),
        ("phi", "lognormal(7, 0.5)"),
    ],
)
def test_a_prior_that_conflicts_with_the_data_is_named(label, prior):
    assert f"conflicts with the data: {label} ~ {prior}" in notes(**{label: prior})


@pytest.mark.parametrize(
    "priors",
    [
        {"mu_coef": "normal(0, 1)", "phi": "uniform(0, 100000)"},
        {"mu_coef": "normal(0.4, 0.1)", "phi": "exponential(0.00001)"},
        {"mu_coef": "uniform(0, 1)", "phi": "inv_gamma(0.001, 0.001)"},
    ],
)
def test_vague_or_agreeing_priors_get_no_note(priors):
    assert notes(**priors) == ""


def test_a_parameter_that_only_its_prior_holds_is_named():
    assert notes(**{"mu_coef[x]": "normal(0.5, 0.002)"}).startswith(
        "Only the prior holds mu_coef[x]:"
    )
    case = CASES["zero_inflated_beta"]
    data = case.simulate(90, 1, groups=3).assign(y=lambda d: d.y.where(d.g != "g1", 10))
    found = notes(["y ~ g", "theta ~ g"], data, case)
    assert "holds mu_coef[g[g1]], theta_coef[g[g1]]:" in found
    assert "holds p:" in notes(case=CASES["zero_one_inflated_beta"])


def test_the_report_says_that_a_prior_shapes_the_answer(tmp_path):
    priors = {"mu_coef": "normal(0, 0.1)"}
    pb.report(sound_fit("y ~ x", DATA, priors=priors, **BETA.arguments), tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text()
    assert "a prior shapes the answer" in page and "conflicts with the data" in page
