import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybstan as pb
from tests.analysis.reference import ENDS, flat, interval

NORMAL = {"family": "truncated_normal", "bounds": (None, None)}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "x": np.r_[1e-30, 1e-9, rng.uniform(0.1, 5, 58)],
            "k": rng.permutation(np.arange(60.0) % 6),
            "shift": pd.Categorical(["night", "day", "late"] * 20, ["night", "day", "late"]),
            "on": rng.random(60) < 0.5,
            "when": pd.date_range("2020-01-01", periods=60, freq="2D"),
            "w": rng.integers(0, 4, 60) + np.r_[1, 1, [0] * 58],
        }
    )
    return data.assign(y=rng.normal(size=60) + data["on"])


@pytest.fixture(scope="module")
def idata(data, quick_fit):
    formula = "y ~ log(x) + k + I(k**2) + I(k > 2) + shift*on + when"
    return quick_fit(formula, data, weights="w", **NORMAL)


def coef(idata, term):
    return idata.posterior["mu_coef"].sel(mu_term=term).values.reshape(-1, 1)


def test_a_logarithm_near_zero_keeps_its_domain_and_its_slope(idata, data):
    for new in (data, data[1:], data[2:]):
        expected = coef(idata, "log(x)") * np.average(1 / new["x"], weights=new["w"])
        assert_allclose(pb.effects(idata, "x", new)[ENDS], interval(expected), rtol=1e-6)
    pd.testing.assert_frame_equal(pb.effects(idata, "x"), pb.effects(idata, "x", data))


def test_a_row_on_a_step_adds_no_spike(idata, data):
    square = next(term for term in idata.posterior["mu_term"].values if "**" in term)
    expected = coef(idata, "k") + 2 * coef(idata, square) * np.average(data["k"], weights=data["w"])
    assert_allclose(pb.effects(idata, "k")[ENDS], interval(expected), rtol=1e-5)


def test_a_date_counts_per_day(idata):
    assert_allclose(pb.effects(idata, "when")[ENDS], interval(coef(idata, "when")), rtol=1e-6)


def test_levels_are_compared_with_the_reference_level(idata, data):
    found, on = pb.effects(idata, "shift"), np.average(data["on"], weights=data["w"])
    assert list(found.index) == ["shift[day]", "shift[late]"]
    expected = [coef(idata, s) + on * coef(idata, f"{s}:on[True]") for s in found.index]
    assert_allclose(found[ENDS], interval(np.hstack(expected)))
    night = data[data["shift"] == "night"].drop(columns="on")
    found = pb.effects(idata, "on", night)
    assert list(found.index) == ["on[True]"]
    assert_allclose(found[ENDS], interval(coef(idata, "on[True]")))


def test_an_infinite_or_absent_slope_is_an_error(data, quick_fit):
    idata = quick_fit("y ~ sqrt(k) + I(x > 2)", data, **NORMAL)
    with pytest.raises(pb.InputError, match='infinitely steep in "k" in 10 of 60 rows'):
        pb.effects(idata, "k")
    with pytest.raises(pb.InputError, match='no slope in "x"'):
        pb.effects(idata, "x")


def test_the_slope_runs_through_every_sub_model_in_any_units(quick_fit):
    rng = np.random.default_rng(2)
    z = rng.normal(size=40)
    data = pd.DataFrame({"x": 1e9 + 1e3 * z, "y": rng.lognormal(0.3 * z, np.exp(0.2 * z - 1))})
    idata = quick_fit(["y ~ x", "sigma ~ x"], data, family="ln3")
    a, b, x = flat(idata, "mu_coef"), flat(idata, "sigma_coef"), data["x"].to_numpy()[:3]
    mu, variance = a[:, :1] + a[:, 1:] * x, np.exp(2 * (b[:, :1] + b[:, 1:] * x))
    slope = np.exp(mu + variance / 2) * (a[:, 1:] + variance * b[:, 1:])
    expected = interval(slope.mean(axis=1, keepdims=True), np.median)
    assert_allclose(pb.effects(idata, "x", data[:3])[ENDS], expected, rtol=1e-5)


def test_a_number_that_one_formula_takes_as_a_factor_is_compared_by_level(quick_fit):
    k = np.arange(90) % 3
    table = pd.DataFrame({"k": k, "y": np.random.default_rng(0).beta(10 + 10 * k, 20)})
    idata = quick_fit(["y ~ C(k)", "phi ~ k"], table)
    means = pb.predict(idata, {"k": [0, 1, 2]})["mean"]
    assert_allclose(pb.effects(idata, "k").loc[["k[1]", "k[2]"], "effect"], means[1:] - means[0])
