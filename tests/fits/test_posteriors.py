"""Posteriors against simulated truth, other tools' estimates and exact answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pybstan as pb
from tests.cases import CASES
from tests.checks import assert_moments, assert_recovers, assert_same_posterior, sound_fit

PEERS = json.loads((Path(__file__).parents[1] / "reference" / "fits.json").read_text())


def test_recovers_the_simulated_truth(case, fit_of):
    idata = fit_of(case.family)
    assert pb.diagnose(idata).ok
    assert_recovers(idata, case.truth)


@pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
@pytest.mark.parametrize("family", [name for name in CASES if CASES[name].formula != "y ~ 1"])
def test_recovers_the_group_sd(family):
    case = CASES[family]
    data = case.simulate(600, 1, group_sd=0.5, groups=30)
    idata = pb.fit(
        "y ~ x + (1 | g)", data, draws=300, chains=2, warmup=100, seed=1, **case.arguments
    )
    slope = next(label for label in case.truth if label.endswith("[x]"))
    assert_recovers(idata, {slope: case.slope, slope.replace("coef[x]", "g_sd[Intercept]"): 0.5})


def test_the_uniforms_ends_are_as_sharp_as_their_exact_posterior(fit_of):
    width = np.ptp(fit_of("uniform").observed_data["y"].values)
    for end in ("lower", "upper"):
        # Under flat priors a gap over the range is Lomax(n - 2), whose sd is about 1 / (n - 3).
        assert fit_of("uniform").posterior[end].std() == pytest.approx(width / 197, rel=0.15)


def test_a_posterior_that_is_too_wide_does_not_recover_the_truth(fit_of):
    idata = fit_of("beta").copy()
    assert_recovers(idata, CASES["beta"].truth, widest=1.25)
    draws = idata.posterior["mu_coef"]
    idata.posterior["mu_coef"] = draws + 1.5 * (draws - draws.mean(("chain", "draw")))
    with pytest.raises(AssertionError):
        assert_recovers(idata, CASES["beta"].truth)


@pytest.mark.parametrize("name", PEERS)
def test_means_lie_within_half_a_standard_error_of_the_peers(name):
    peer = PEERS[name]
    options = {key: peer[key] for key in ("family", "bounds", "links") if key in peer}
    data = pb.datasets.load(peer["file"])
    if name == "engel_truncated":
        # R kept one row that lies above the stated bound. Here it needs a bound of its own.
        with pytest.raises(pb.InputError, match="index 91"):
            pb.fit(peer["formulas"], data, **options)
        data, options["bounds"] = data.assign(top=data.food_share.clip(lower=0.9)), (0, "top")
    table = pb.summary(sound_fit(peer["formulas"], data, **options))
    for label, (estimate, error) in peer["estimates"].items():
        # Maximum likelihood leaves out the fitted mean's degree of freedom and a group sd's skew.
        centre = table.loc[label, "mean"]
        if "_sd[" in label:
            assert table.loc[label, "lower"] < estimate < centre
        else:
            assert abs(centre - estimate) < 0.5 * error, label


def test_the_rolling_mill_recovers_the_papers_values():
    idata = sound_fit("control ~ time", pb.datasets.load("rolling_mill"))
    assert_recovers(idata, {"mu_coef[Intercept]": -5.866, "mu_coef[time]": 0.115, "phi": 2578}, 3)


def test_far_bounds_give_ordinary_regression():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=25)})
    data["y"] = 3 + 2 * data.x + rng.normal(size=25)
    idata = sound_fit("y ~ x", data, family="truncated_normal", bounds=(-1e6, 1e6))
    line = stats.linregress(data.x, data.y)
    assert_moments(
        idata.posterior["mu_coef"][..., 1], line.slope, line.stderr * (23 / 21) ** 0.5, 1500
    )


def test_a_mass_has_its_conjugate_posterior():
    data = CASES["zero_inflated_beta"].simulate(40, 2)
    idata = sound_fit(
        "y ~ x", data, priors={"theta": "beta(2, 5)"}, **CASES["zero_inflated_beta"].arguments
    )
    exact = stats.beta(2 + (data.y == 10).sum(), 5 + (data.y > 10).sum())
    assert_moments(idata.posterior["theta"], exact.mean(), exact.std(), 1500)


def test_ln3_matches_a_grid():
    y = 4 + np.random.default_rng(1).lognormal(1, 0.5, 40)
    priors = {
        "mu_coef[Intercept]": "normal(1, 1)",
        "tau": "gamma(3, 1)",
        "threshold": "normal(3, 2)",
    }
    mu, tau, gap = np.ix_(
        np.linspace(-0.5, 3, 140), np.geomspace(0.5, 50, 90), np.linspace(0.01, 12, 200)
    )
    log = stats.norm.logpdf(mu, 1, 1) + stats.gamma.logpdf(tau, 3) + np.log(tau)
    log = log + stats.norm.logpdf(y.min() - gap, 3, 2)
    for excess in y - y.min():
        log = (
            log
            + 0.5 * (np.log(tau) - tau * (np.log(excess + gap) - mu) ** 2)
            - np.log(excess + gap)
        )
    weight = np.exp(log - log.max()) / np.exp(log - log.max()).sum()
    for method in ("nuts", "gibbs"):
        idata = sound_fit(
            "y ~ 1", pd.DataFrame({"y": y}), family="ln3", priors=priors, method=method
        )
        for name, values in (("mu_coef", mu), ("sigma", tau**-0.5), ("threshold", y.min() - gap)):
            mean = (weight * values).sum()
            assert_moments(
                idata.posterior[name], mean, (weight * (values - mean) ** 2).sum() ** 0.5, 1000
            )


def test_a_change_of_units_changes_nothing(case, fit_of):
    data = case.simulate(200, 1)
    options = case.arguments
    if "bounds" in options:
        options |= {"bounds": tuple(1e6 * bound + 1e6 for bound in options["bounds"])}
    moved = sound_fit(
        case.formula, data.assign(y=1e6 * data.y + 1e6, x=1e6 * data.x + 1e6), 2, **options
    )
    before, after = (
        pb.predict(fit_of(case.family), data[:5]),
        pb.predict(moved, 1e6 * data[["x"]][:5] + 1e6),
    )
    sd = (before["mean_upper"] - before["mean_lower"]) / 4
    assert (abs((after["mean"] - 1e6) / 1e6 - before["mean"]) < 4 * sd * np.sqrt(2 / 1000)).all()


def test_shifting_a_predictor_changes_no_interaction_or_group_slope():
    case = CASES["beta"]
    data = case.simulate(160, 3, group_sd=0.4).assign(z=np.tile([0, 1, 3, 2, 5], 32))
    formula = "y ~ x * z + I(x**2) + (x | g)"
    first, second = (
        pb.predict(sound_fit(formula, data.assign(x=data.x + shift), **case.arguments))[:8]
        for shift in (0, 2000)
    )
    sd = (first["mean_upper"] - first["mean_lower"]) / 4
    assert (abs(first["mean"] - second["mean"]) < 4 * sd * np.sqrt(2 / 1000)).all()


def test_centring_does_not_change_a_model_without_intercept():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.uniform(5, 9, 60), "g": list("abc") * 20})
    data["y"] = 10 + data.x + rng.normal(size=60)
    options = {
        "family": "truncated_normal",
        "bounds": (None, None),
        "priors": {"sigma": "constant(1)"},
    }
    slope = sound_fit("y ~ 0 + x", data, **options).posterior["mu_coef"]
    assert_moments(slope, data.x @ data.y / (data.x @ data.x), (data.x @ data.x) ** -0.5, 1500)
    means = sound_fit("y ~ 0 + g", data, **options).posterior["mu_coef"]
    for i, mean in enumerate(data.groupby("g").y.mean()):
        assert_moments(means[..., i], mean, 20**-0.5, 1500)


def test_an_offset_moves_the_coefficient_that_it_copies(fit_of):
    case = CASES["ln3"]
    idata = sound_fit("y ~ x + offset(3 * x)", case.simulate(200, 1), **case.arguments)
    idata.posterior["mu_coef"].values[..., 1] += 3
    assert_same_posterior(idata, fit_of("ln3"))


def test_a_weight_is_a_repeat(case):
    data = case.simulate(60, 5).assign(w=np.arange(60) % 3)
    data.loc[data.y.idxmin(), "w"] = 1
    weighted = sound_fit(case.formula, data, weights="w", **case.arguments)
    assert_same_posterior(
        weighted, sound_fit(case.formula, data.loc[data.index.repeat(data.w)], 2, **case.arguments)
    )


def test_censoring_removes_the_bias_of_a_saturated_sensor():
    rng = np.random.default_rng(6)
    x = rng.normal(size=400)
    y = 1 + 2 * x + rng.normal(size=400)
    data = pd.DataFrame(
        {"x": x, "y": y.clip(-1, 2.5), "c": np.select([y < -1, y > 2.5], ["left", "right"], "none")}
    )
    options = {"family": "truncated_normal", "bounds": (None, None)}
    assert_recovers(
        sound_fit("y ~ x", data, censored="c", **options), {"mu_coef[x]": 2, "sigma": 1}
    )
    assert pb.summary(sound_fit("y ~ x", data, **options)).loc["mu_coef[x]", "upper"] < 1.5


def test_rounding_makes_a_bound_legal_and_removes_the_bias():
    y = (100 * np.random.default_rng(7).beta(0.9 * 40, 0.1 * 40, 3000) / 10).round() * 10
    idata = sound_fit("y ~ 1", pd.DataFrame({"y": y}), bounds=(0, 100), resolution=10)
    assert_recovers(idata, {"mu_coef[Intercept]": np.log(9), "phi": 40})
    naive = sound_fit("y ~ 1", pd.DataFrame({"y": y.clip(max=99)}), bounds=(0, 100))
    assert pb.summary(naive).loc["phi", "upper"] < 30


def test_each_site_gets_its_own_threshold():
    data = CASES["ln3"].simulate(450, 8, groups=3)
    data["y"] += data.g.map({"g0": 0, "g1": -40, "g2": 100})
    idata = sound_fit(["y ~ x", "threshold ~ 0 + g"], data, family="ln3")
    assert_recovers(
        idata, {f"threshold_coef[g[g{i}]]": value for i, value in enumerate((5, -35, 105))}
    )


def test_three_components_come_in_order():
    rng = np.random.default_rng(9)
    mu = rng.choice([0.15, 0.5, 0.85], 600, p=[0.5, 0.2, 0.3])
    data = pd.DataFrame({"y": rng.beta(80 * mu, 80 * (1 - mu))})
    idata = sound_fit("y ~ 1", data, family="beta_mixture", components=3)
    assert_recovers(
        idata, {"mu1": 0.15, "mu2": 0.5, "mu3": 0.85, "weight2": 0.2, "weight3": 0.3, "phi3": 80}
    )
    np.testing.assert_allclose(sum(idata.posterior[f"weight{k}"] for k in (1, 2, 3)), 1)
