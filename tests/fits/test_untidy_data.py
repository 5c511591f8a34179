"""On untidy data, default settings give the data's answer: the truth, or SciPy's optimum."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit

import pybstan as pb
from benchmarks.untidy import simulated
from benchmarks.untidy_designs import KINDS
from tests.cases import CASES
from tests.checks import assert_recovers, sound_fit

OPEN_T = {"family": "truncated_t", "bounds": (None, None)}
OPEN_NORMAL = {"family": "truncated_normal", "bounds": (None, None)}
SLOPE = "mu_coef[x]"


def table(x, y, **columns):
    return pd.DataFrame({"x": x, "y": y, **columns})


def assert_quick(idata):
    assert idata.attrs["tuning"] in ("fixed step size", "tuned step size")


@pytest.mark.parametrize("skewed", [True, False])
def test_a_skewed_or_far_x_leaves_the_slope_of_a_mass_at_its_maximum_likelihood(skewed):
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 2, 300) if skewed else np.r_[999, rng.uniform(0, 5, 299)]
    zero = rng.random(300) < expit(2 - x)
    best = optimize.minimize(
        lambda p: np.logaddexp(0, np.where(zero, -1, 1) * (p[0] + p[1] * x)).sum(), [2, -1]
    ).x
    data = table(x, np.where(zero, 0, rng.beta(10, 10, 300)))
    idata = sound_fit(["y ~ 1", "theta ~ x"], data, family="zero_inflated_beta")
    assert_recovers(idata, {"theta_coef[Intercept]": best[0], "theta_coef[x]": best[1]}, 0.3)


def test_one_far_x_under_the_ordered_beta():
    rng = np.random.default_rng(1)
    x = np.r_[999, rng.uniform(0, 4, 99)]
    eta = np.minimum(x - 1, 20)
    latent, inside = eta + rng.logistic(size=100), rng.beta(10 * expit(eta), 10 * expit(-eta))
    y = np.where(latent < -3, 0, np.where(latent > 3, 1, inside))
    assert_recovers(sound_fit("y ~ x", table(x, y), family="ordered_beta"), {SLOPE: 1}, 3)


@pytest.mark.parametrize(("code", "link"), [(999, "logit"), (-99999, "logit"), (9999, "cloglog")])
def test_a_miscoded_x_is_set_aside_by_the_beta_rectangular(code, link):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 200)
    mu = expit(-1 + 0.5 * x) if link == "logit" else -np.expm1(-np.exp(-1.5 + 0.5 * x))
    data = table(np.r_[code, x[1:]], rng.beta(30 * mu, 30 * (1 - mu)))
    idata = sound_fit("y ~ x", data, family="beta_rectangular", links={"mu": link})
    assert_recovers(idata, {SLOPE: 0.5}, 3)


@pytest.mark.parametrize("rare", ["a", "c"])
def test_a_rare_levels_large_effect_is_not_written_off_as_outliers(rare):
    rng = np.random.default_rng(1)
    g = np.where(np.arange(400) < 6, rare, "b")
    data = pd.DataFrame({"g": g, "y": 20 + 300 * (g == rare) + rng.standard_t(5, 400)})
    idata = sound_fit("y ~ g", data, family="truncated_t", bounds=(0, None))
    assert_recovers(idata, {"mu_coef[g[c]]": 300} if rare == "c" else {"mu_coef[g[b]]": -300}, 3)


@pytest.mark.parametrize(("nu", "rows", "share"), [(np.inf, 1000, 0.98), (8, 300, 0.9)])
def test_heavy_censoring_does_not_shrink_the_slope(nu, rows, share):
    rng = np.random.default_rng(1)
    x = rng.normal(size=rows).round(1)
    y = x + stats.t(nu).ppf(rng.random(rows))
    limit = np.quantile(y, share)

    def loss(p):
        law = stats.t(nu, p[0] + p[1] * x, np.exp(p[2]))
        return -np.where(y < limit, law.logcdf(limit), law.logpdf(y)).sum()

    data = table(x, np.maximum(y, limit), c=np.where(y < limit, "left", "none"))
    idata = sound_fit("y ~ x", data, censored="c", **(OPEN_T if nu < np.inf else OPEN_NORMAL))
    # With 20 or 30 measured rows the posterior is skewed, and its mean lies above its mode.
    assert_recovers(idata, {SLOPE: optimize.minimize(loss, [0, 1, 0]).x[1]}, 1)


@pytest.mark.parametrize(("rows", "wild"), [(12, 1), (30, 1), (100, 5)])
def test_wild_values_of_y_leave_the_ts_scale_to_the_rest(rows, wild):
    rng = np.random.default_rng(1)
    x = rng.normal(size=rows)
    y = np.r_[np.full(wild, 9999), (20 + 2 * x + rng.normal(size=rows))[wild:]]
    idata = sound_fit("y ~ x", table(x, y), **OPEN_T)
    assert_recovers(idata, {"mu_coef[Intercept]": 20, SLOPE: 2}, 3)
    assert_recovers(idata, {"sigma": 1}, 3)
    assert_quick(idata)


def test_truly_heavy_tails_and_a_stated_prior_still_give_a_nu_under_two():
    rng = np.random.default_rng(1)
    idata = sound_fit("y ~ 1", {"y": rng.standard_cauchy(300)}, **OPEN_T)
    assert_recovers(idata, {"nu": 1, "sigma": 1}, 3)
    coded = {"y": np.r_[9999, rng.normal(size=30)]}
    assert "at least 2" in pb.priors(sound_fit("y ~ 1", coded, **OPEN_T)).about["nu"]
    stated = sound_fit("y ~ 1", coded, priors={"nu": "gamma(2, 0.1)"}, **OPEN_T)
    assert stated.posterior["nu"].median() < 2


@pytest.mark.parametrize("method", ["nuts", "laplace"])
@pytest.mark.parametrize("priors", [None, {"mu_coef": "normal(0, 100)"}])
def test_a_miscoded_x_does_not_hold_the_t_in_the_least_squares_mode(method, priors):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 200)
    data = table(np.r_[999, x[1:]], 20 + 2 * x + rng.normal(size=200))
    line = stats.linregress(data.x[1:], data.y[1:])
    idata = sound_fit("y ~ x", data, priors=priors, method=method, **OPEN_T)
    assert_recovers(idata, {SLOPE: line.slope}, 1.5)


@pytest.mark.parametrize("slope", [2, 0.6])
def test_codes_in_x_that_the_t_cannot_set_aside_are_named(slope):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 100)
    data = table(np.r_[np.full(5, 9999), x[5:]], 20 + slope * x + rng.normal(size=100))
    named = r'Far values of "x" in 5 of 100 rows \(index 0, 1, 2, 3, 4\).*missing="drop"'
    with pytest.warns(pb.DiagnosticWarning, match=named):
        assert not pb.diagnose(pb.fit("y ~ x", data, seed=1, **OPEN_T)).ok
    blanked = sound_fit("y ~ x", data.replace(9999, np.nan), missing="drop", **OPEN_T)
    assert_recovers(blanked, {SLOPE: slope}, 3)


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_codes_in_x_are_named_among_censored_rows_too(share):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 100)
    y = 20 + 2 * x + rng.normal(size=100)
    limit = np.quantile(y, share)
    data = table(np.r_[np.full(5, 9999), x[5:]], np.maximum(y, limit))
    data["c"] = np.where(y < limit, "left", "none")
    with pytest.warns(pb.DiagnosticWarning, match='Far values of "x" in 5 of 100 rows'):
        pb.fit("y ~ x", data, censored="c", seed=1, **OPEN_T)


def test_a_code_in_y_beside_one_in_x_on_few_rows():
    trial = simulated("missing-value codes", "truncated_t", 5126)
    assert len(trial.data) == 30 and trial.data.max().tolist() == [9999, 9999]
    assert_recovers(sound_fit("y ~ x", trial.data, **OPEN_T), trial.truth)
    # With nu held over 2 the flat line wins, and that must not pass.
    with pytest.warns(pb.DiagnosticWarning, match='Far values of "x" in 1 of 30 rows'):
        pb.fit("y ~ x", trial.data, priors={"nu": "constant(3)"}, seed=1, **OPEN_T)


def test_a_far_x_that_agrees_with_the_line_is_not_set_aside():
    rng = np.random.default_rng(2)
    x = np.r_[999, rng.uniform(0, 4, 99)]
    y = np.r_[20 + 2 * x[:-3] + rng.normal(size=97), np.full(3, 9999)]
    slope = pb.summary(pb.fit("y ~ x", table(x, y), seed=1, **OPEN_T)).loc[SLOPE]
    assert slope["lower"] < 2 < slope["upper"] < slope["lower"] + 0.2


@pytest.mark.parametrize(("formula", "spread"), [("y ~ (1 | site)", 0.5), ("y ~ 1", 0)])
def test_a_threshold_per_site_biases_neither_sigma_nor_the_floods(formula, spread):
    rng = np.random.default_rng(0)
    mu, sites = rng.normal(5, spread, 20), [f"s{j:02}" for j in range(20)]
    data = pd.DataFrame({"site": np.repeat(sites, 25), "y": rng.lognormal(np.repeat(mu, 25), 0.3)})
    idata = sound_fit([formula, "threshold ~ 0 + site"], data, family="ln3")
    assert_recovers(idata, {"sigma": 0.3}, 2.5)
    floods = pb.quantile(idata, {"site": sites}, return_period=100)["quantile"]
    assert np.mean(floods / stats.lognorm(0.3, scale=np.exp(mu)).ppf(0.99)) == pytest.approx(
        1, abs=0.06
    )


def test_growth_under_a_log_link():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 200)
    data = table(x, np.abs(np.exp(3 * x) + rng.normal(size=200)))
    idata = sound_fit(
        "y ~ x", data, family="truncated_normal", bounds=(0, None), links={"mu": "log"}
    )
    assert_recovers(idata, {SLOPE: 3, "sigma": 1}, 3)
    assert_quick(idata)


def test_a_calibration_line_under_the_t():
    rng = np.random.default_rng(1)
    x = rng.normal(size=50)
    idata = sound_fit("y ~ x", table(x, 1e4 * x + rng.standard_t(5, 50)), **OPEN_T)
    assert_recovers(idata, {SLOPE: 1e4, "sigma": 1}, 3)
    assert_quick(idata)


@pytest.mark.parametrize("proportional", [False, True])
def test_strong_heteroscedasticity(proportional):
    rng = np.random.default_rng(1)
    x = 10 ** rng.uniform(0, 4, 200) if proportional else rng.uniform(-1, 1, 200)
    term, slope, sd = ("log(x)", 1, 0.05 * x) if proportional else ("x", 6, np.exp(6 * x))
    options = OPEN_NORMAL | ({"bounds": (0, None)} if proportional else {})
    idata = sound_fit(["y ~ x", f"sigma ~ {term}"], table(x, rng.normal(2 * x, sd)), **options)
    assert_recovers(idata, {SLOPE: 2, f"sigma_coef[{term}]": slope}, 3)
    assert_quick(idata)


def test_a_small_sharp_component_is_found():
    rng = np.random.default_rng(1)
    small = rng.random(1000) < 0.02
    mu, phi = np.where(small, 0.88, 0.27), np.where(small, 5000, 20)
    idata = sound_fit("y ~ 1", {"y": rng.beta(mu * phi, (1 - mu) * phi)}, family="beta_mixture")
    assert_recovers(idata, {"mu1": 0.27, "mu2": 0.88, "weight2": 0.02}, 3)


def test_years_and_their_squares_with_a_miscoded_year():
    year = np.tile(np.arange(1990.0, 2026), 3)
    y = 0.02 * (year - 2005) ** 2 + np.random.default_rng(1).normal(size=108)
    idata = sound_fit("y ~ x + I(x**2)", table(np.r_[9999, year[1:]], y), **OPEN_T)
    assert_recovers(idata, {"mu_coef[I(x ** 2)]": 0.02}, 3)


def test_an_untouched_bound_leaves_its_cut_point_to_the_prior():
    case = CASES["ordered_beta"]
    idata = sound_fit("y ~ x", case.simulate(300, 1).query("y > 10"), **case.arguments)
    assert (idata.posterior["cut_lower"] < idata.posterior["cut_upper"]).all()
    assert "Only the prior holds cut_lower" in " ".join(pb.diagnose(idata).notes)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "many sites"])
def test_a_slice_of_the_untidy_study(kind):
    for family in {"beta", "ln3", "beta_rectangular"} & {*KINDS[kind][1]}:
        if (kind, family) != ("censored", "beta_rectangular"):
            trial = simulated(kind, family, 0)
            assert_recovers(sound_fit(trial.formulas, trial.data, **trial.arguments), trial.truth)


@pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
@pytest.mark.parametrize("gap", [1.5, 3.0])
def test_a_rare_level_in_two_clusters_gets_both_its_modes_or_a_warning(gap):
    rng = np.random.default_rng(1)
    y = np.where(rng.random(400) < 0.1, rng.random(400), rng.beta(30, 30, 400))
    y[:6] = expit(np.r_[-0.1, 0, 0.1, -gap - 0.1, -gap, -gap + 0.1])
    data = pd.DataFrame({"g": ["rare"] * 6 + ["common"] * 394, "y": y})
    idata = pb.fit("y ~ g", data, family="beta_rectangular", seed=1, progress=False)
    grid = np.linspace(-6, 3, 901)
    beta = stats.beta.pdf(y[:6, None], 60 * expit(grid), 60 * expit(-grid))
    mass = (0.1 + 0.9 * beta).prod(axis=0) * stats.t.pdf(grid, 4, 0, 2.5)
    lower = float((idata.posterior["mu_coef"][..., 1] < -gap / 2).mean())
    expected = mass[grid < -gap / 2].sum() / mass.sum()
    assert abs(lower - expected) < 0.1 or (0 < lower < 1 and not pb.diagnose(idata).ok)
