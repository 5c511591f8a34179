"""Awkward but valid data gets a sound fit at default settings."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pybstan as pb
from tests.cases import CASES
from tests.checks import assert_recovers, sound_fit


def table(y, **columns):
    return pd.DataFrame({"y": y, **columns})


def test_values_next_to_a_bound():
    y = np.r_[np.random.default_rng(0).beta(2, 2, 50), 1e-300, 1 - 2**-53]
    idata = sound_fit("y ~ 1", table(y))
    assert np.isfinite(idata.log_likelihood["y"]).all()


@pytest.mark.parametrize(("mu", "phi"), [(0.4, 0.3), (0.4, 1e6), (1e-5, 1e9), (0.9, 0.05)])
def test_extreme_precisions(mu, phi):
    y = pb.distributions.Beta(mu, phi).rvs(500, 1)
    idata = sound_fit("y ~ 1", table(y))
    if phi > 0.1:  # Below that, doubles cannot hold the draws that lie nearest to 1.
        assert_recovers(idata, {"phi": phi}, 3)


def test_no_row_on_an_inflated_bound():
    data = CASES["beta"].simulate(100, 1)
    summary = pb.summary(sound_fit("y ~ x", data, family="zero_one_inflated_beta", bounds=(10, 50)))
    assert summary.loc["theta", "upper"] == pytest.approx(stats.beta(1, 101).ppf(0.975), rel=0.15)


def test_a_level_with_nothing_but_the_bound():
    data = CASES["zero_inflated_beta"].simulate(90, 1, groups=3)
    data.loc[data.g == "g1", "y"] = 10
    idata = sound_fit(["y ~ g", "theta ~ g"], data, family="zero_inflated_beta", bounds=(10, 50))
    assert 2 < pb.summary(idata).loc["theta_coef[g[g1]]", "lower"] < 10


@pytest.mark.parametrize("rows", [50, 2000])
@pytest.mark.parametrize(
    ("law", "bounds"),
    [
        (stats.uniform(0, 5), (0, 5)),
        (stats.expon(), (0, None)),
        (stats.truncnorm(60, 160, -3, 0.05), (0, 5)),
    ],
)
def test_flat_and_exponential_data_under_a_truncated_normal(law, bounds, rows):
    y = law.rvs(rows, random_state=1)
    idata = sound_fit("y ~ 1", table(y), family="truncated_normal", bounds=bounds)
    assert pb.predict(idata)["mean"].iloc[0] == pytest.approx(y.mean(), abs=y.std() / rows**0.5)


def test_ln3_on_symmetric_data_gives_the_normals_quantiles():
    y = stats.norm(50, 4).ppf((np.arange(500) + 0.5) / 500)
    idata = sound_fit("y ~ 1", table(y), family="ln3")
    for q in (0.05, 0.5, 0.95):
        assert pb.quantile(idata, q=q)["quantile"].iloc[0] == pytest.approx(
            stats.norm(50, 4).ppf(q), abs=0.3
        )


@pytest.mark.parametrize("shift", [-500, 1e9])
def test_ln3_after_a_shift(shift, fit_of):
    data = CASES["ln3"].simulate(200, 1)
    moved, plain = (
        pb.summary(sound_fit("y ~ x", data.assign(y=data.y + shift), family="ln3")),
        pb.summary(fit_of("ln3")),
    )
    moved.loc["threshold", "mean"] -= shift
    assert (abs(moved["mean"] - plain["mean"]) < 6 * plain["mcse"]).all()


@pytest.mark.parametrize("rows", [12, 30, 200])
def test_a_tied_minimum_is_never_a_silent_spike(rows):
    y = np.sort(np.random.default_rng(2).lognormal(1, 0.6, rows)).round(1)
    y[:5] = y[4]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.DiagnosticWarning)
        idata = pb.fit("y ~ 1", table(y), family="ln3", seed=1, progress=False)
    verdict = pb.diagnose(idata)
    spike = np.median(y[0] - idata.posterior["threshold"]) < 0.001
    assert "resolution=" in " ".join(
        verdict.problems if spike else verdict.problems + verdict.notes
    )


def test_rounding_resolves_a_tied_minimum():
    y = (2 + np.random.default_rng(2).lognormal(0, 0.8, 200)).round(1)
    assert (y == y.min()).sum() > 1
    idata = sound_fit("y ~ 1", table(y), family="ln3", resolution=0.1)
    assert_recovers(idata, {"threshold": 2, "sigma": 0.8})


def test_years_and_their_squares():
    year = np.tile(np.arange(1990, 2026), 3)
    data = table(
        CASES["beta"].draw(0.002 * (year - 2005) ** 2, np.random.default_rng(3)), year=year
    )
    assert_recovers(
        sound_fit("y ~ year + I(year**2)", data, bounds=(10, 50)), {"mu_coef[I(year ** 2)]": 0.002}
    )


def test_no_digits_are_lost():
    rng = np.random.default_rng(4)
    x = rng.normal(size=100)
    data = table(1e9 + 100 * x + 50 * rng.normal(size=100), x=x, t=1e9 + x)
    options = {"family": "truncated_normal", "bounds": (0, None)}
    line = stats.linregress(x, data.y - 1e9)
    level = pb.summary(sound_fit("y ~ x", data, **options)).loc["mu_coef[Intercept]"]
    assert level["mean"] - 1e9 == pytest.approx(line.intercept, abs=4 * level["mcse"])
    assert level["sd"] == pytest.approx(line.intercept_stderr, rel=0.1)
    slope = pb.summary(sound_fit("y ~ t", data, **options)).loc["mu_coef[t]"]
    assert slope["mean"] == pytest.approx(line.slope, abs=4 * slope["mcse"])


def test_dropping_counts_the_rows_and_keeps_the_rest_aligned():
    data = CASES["beta"].simulate(40, 5, groups=4).assign(unused=np.nan)
    data.index = np.r_[np.arange(20)[::-1], np.arange(20)]
    data.loc[data.g == "g3", "x"] = np.nan
    idata = sound_fit("y ~ x + g", data, bounds=(10, 50), missing="drop")
    assert idata.attrs["dropped_rows"] == 10
    np.testing.assert_array_equal(idata.observed_data["y"], data.y[data.g != "g3"])
    assert pb.predict(idata).index.equals(data.index[data.g != "g3"])


def test_outliers_do_not_drag_a_sharp_beta():
    rng = np.random.default_rng(6)
    x = rng.normal(size=60)
    y = CASES["beta"].draw(-2 + 0.5 * x, rng, 5000)
    y[:6] = rng.uniform(10, 50, 6)
    idata = sound_fit("y ~ x", table(y, x=x), family="beta_rectangular", bounds=(10, 50))
    assert_recovers(idata, {"mu_coef[x]": 0.5, "phi": 5000}, 3)


def test_many_coefficients_do_not_inflate_a_truncated_sigma():
    case = CASES["truncated_normal"]
    idata = sound_fit("y ~ x + g", case.simulate(160, 7, groups=32), **case.arguments)
    sigma = pb.summary(idata).loc["sigma"]
    assert 1.3 < sigma["lower"] < 2 < sigma["upper"] < 3


def test_nothing_but_the_bounds():
    data = table(np.arange(40) % 4 // 3 * 1.0)
    summary = pb.summary(sound_fit("y ~ 1", data, family="zero_one_inflated_beta"))
    assert summary.loc["p", "mean"] == pytest.approx(11 / 42, abs=4 * summary.loc["p", "mcse"])
