"""Questions about a whole process, against the classical answers for normal data (simulated)."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import pybstan as pb
from pybstan.analysis import levels
from tests.analysis.reference import ENDS, flat, interval, thin
from tests.cases import CASES

NORMAL = {"family": "truncated_normal", "bounds": (None, None)}
QUIET = {"seed": 1, "progress": False}


def test_two_machines_differ_as_in_a_paired_t_interval():
    rng = np.random.default_rng(1)
    worker, machine = np.arange(72) // 6, np.arange(72) % 2
    y = 50 + 8 * machine + rng.normal(0, 5, 12)[worker] + rng.normal(0, 4, (12, 2))[worker, machine]
    data = pd.DataFrame({"y": y + rng.normal(size=72), "worker": worker, "machine": [*"AB"] * 36})
    idata = pb.fit("y ~ machine + (1 | worker) + (1 | worker:machine)", data, **NORMAL, **QUIET)
    means = data.pivot_table("y", "worker", "machine")
    paired = stats.ttest_rel(means["B"], means["A"]).confidence_interval()
    found = pb.effects(idata, "machine")
    assert_allclose(found.iloc[0, 1:3], paired, atol=0.12 * np.ptp(paired))
    assert found.attrs["groups"] == "population of groups" and "population of groups" in str(found)
    fitted = pb.effects(idata, "machine", groups="fitted")
    assert np.ptp(fitted.iloc[0, 1:3]) < 0.3 * np.ptp(paired)
    each = pb.effects(idata, "machine", by="worker")["effect"].xs("machine[B]", level=1)
    assert list(each.index) == list(range(12))
    assert_allclose(each, means["B"] - means["A"], atol=0.8)


@pytest.fixture(scope="module")
def lots():
    rng, lot = np.random.default_rng(2), np.arange(250) // 5
    data = pd.DataFrame({"y": 100 + rng.normal(0, 1.3, 50)[lot] + rng.normal(0, 0.5, 250)})
    return data.assign(lot=lot), pb.fit("y ~ (1 | lot)", data.assign(lot=lot), **NORMAL, **QUIET)


def test_fifty_lots_give_the_classical_overall_ppk(lots):
    data, idata = lots
    classical = min(104 - data["y"].mean(), data["y"].mean() - 96) / (3 * data["y"].std())
    overall = pb.capability(idata, lsl=96, usl=104, by=True)
    assert list(overall.index) == ["all"]
    assert overall["ppk"].iloc[0] == pytest.approx(classical, rel=0.05)
    rows = pb.capability(idata, {"lot": [7, "next"]}, lsl=96, usl=104)
    assert_allclose(rows.iloc[1, :6].astype(float), overall.iloc[0], rtol=1e-9)
    each = pb.capability(idata, lsl=96, usl=104, by="lot")
    assert_allclose(rows.iloc[0, :6].astype(float), each.loc[7])
    assert each.attrs["groups"] == "each row's own group" and "if new" in rows.attrs["groups"]


def test_a_new_groups_quantile_stays_its_own(lots):
    idata = lots[1]
    own = pb.quantile(idata, {"lot": "next"}, q=0.99).iloc[0]
    centre, sigma = flat(idata, "mu_coef").mean(), flat(idata, "sigma").mean()
    assert own["quantile"] == pytest.approx(centre + 2.326 * sigma, abs=0.1)
    assert own["upper"] - own["lower"] > 3.5 * flat(idata, "mu_lot_sd").mean()


def test_groups_are_contrasted_and_left_out_of_the_summary(lots):
    effect = flat(lots[1], "mu_lot_effect")[:, :, 0]
    found = pb.effects(lots[1], "lot", pairs=True)
    assert len(found) == 50 * 49 // 2
    gap = effect[:, [11]] - effect[:, [2]]
    assert_allclose(found.loc["lot[11] - lot[2]"], [*interval(gap)[0], np.mean(gap > 0)], atol=1e-9)
    labels = ["mu_coef[Intercept]", "sigma", "mu_lot_sd[Intercept]"]
    assert sorted(pb.summary(lots[1], group_effects=False).index) == sorted(labels)
    with pytest.raises(pb.InputError, match="do not differ"):
        pb.effects(lots[1], "lot", groups="average")


def test_a_district_brings_its_region(quick_fit):
    rng, district = np.random.default_rng(3), np.arange(180) % 18
    y = rng.normal(0, 3, 6)[district // 3] + rng.normal(size=18)[district] + rng.normal(size=180)
    data = pd.DataFrame({"y": y, "district": district, "region": district // 3})
    idata = quick_fit("y ~ (1 | region) + (1 | district)", data, **NORMAL)
    means = pb.predict(idata, data[:18])["mean"]
    assert_allclose(pb.predict(idata, by="district")["mean"], means)
    assert_allclose(pb.effects(idata, "district")["effect"], means[1:] - means[0])
    regions = pb.predict(idata, by="region")
    assert regions.attrs["groups"] == "own region; population of district"
    expected = flat(idata, "mu_coef") + flat(idata, "mu_region_effect")[:, :, 0]
    assert_allclose(regions.iloc[:, :3], interval(expected))


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + (1 | g)", "y ~ x + (x | g)"])
def test_many_levels_give_each_levels_average(formula, quick_fit):
    data = CASES["beta"].simulate(300, 1, group_sd=0.7, groups=30)
    idata = quick_fit(formula, data, bounds=(10, 50))
    names = sorted(set(data["g"]))
    means = [pb.predict(idata, data.assign(g=g), per_draw=True).mean("row") for g in names]
    expected = (np.array(means[1:]) - means[0].values).reshape(29, -1).T
    assert_allclose(
        pb.effects(idata, "g")[ENDS], interval(expected), atol=0.002 * expected.std(0).min()
    )


def test_a_long_wait_is_announced_with_a_quicker_way(quick_fit, monkeypatch):
    idata = quick_fit("y ~ x * g", CASES["beta"].simulate(120, 1), bounds=(10, 50))
    monkeypatch.setattr(levels, "LONG_WAIT", 0)
    with pytest.warns(UserWarning, match="each of 8 levels will take about .* a sample"):
        pb.effects(idata, "g")


def test_a_normal_tolerance_interval_has_the_tabulated_factor():
    y = np.random.default_rng(4).normal(10, 2, 20)
    wide = {"mu_coef[Intercept]": "normal(0, 1000)", "sigma": "lognormal(0, 100)"}
    idata = pb.fit("y ~ 1", {"y": y}, priors=wide, draws=4000, **NORMAL, **QUIET)
    low, high = pb.tolerance(idata, content=0.99, prob=0.95, by=True).iloc[0]
    # Odeh and Owen (1980) give 3.621 for 20 values.
    assert (high - low) / 2 / y.std(ddof=1) == pytest.approx(3.621, rel=0.02)
    assert (high + low) / 2 == pytest.approx(y.mean(), abs=0.1 * y.std())


def test_windows_are_found_however_many_and_however_narrow(quick_fit):
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.uniform(-3, 3, 200), "m": [*"ab"] * 100})
    data["y"] = data["x"] ** 2 + 20 * (data["m"] == "b") + rng.normal(0, 1e-4, 200)
    idata = quick_fit("y ~ I(x^2) + m", data, **NORMAL)
    new = pd.DataFrame({"m": ["b", "a"]}, ["unsafe", "safe"])
    found = pb.window(idata, "x", new, below=4, above=4.002)
    assert list(found.index) == ["safe", "safe"]
    ends = np.sqrt([4 + 2.8e-4, 4.002 - 2.8e-4])
    assert_allclose(found, [-ends[::-1], ends], atol=2e-5)
    found = pb.window(idata, "x", new[1:], above=0.0005)
    assert_allclose(found, [[-0.015, 0.015]], atol=0.002)
    with pytest.raises(pb.InputError, match="also depends on m"):
        pb.window(idata, "x", above=1)


def test_a_window_of_dates(quick_fit):
    day = pd.date_range("2024-01-01", periods=101)
    y = np.arange(101) + np.random.default_rng(6).normal(0, 0.01, 101)
    found = pb.window(quick_fit("y ~ day", {"y": y, "day": day}, **NORMAL), "day", above=50).iloc[0]
    assert found["lower"] == day[0] and abs(found["upper"] - day[50]) < pd.Timedelta(hours=2)


def test_monitor_counts_the_probability_of_the_reading_itself(quick_fit, fit_of):
    data = CASES["beta"].simulate(100, 1).assign(mark="none", step=0.0)
    idata = quick_fit("y ~ x", data, bounds=(10, 50), censored="mark", resolution="step")
    mu, phi = expit(flat(idata, "mu_coef")[:, 0]), flat(idata, "phi")
    law = stats.beta(mu * phi, (1 - mu) * phi, 10, 40)
    rows = {"x": 0, "y": [11, 11, 49, 49, 12, 10, 50, 49.9], "step": [0, 0, 0, 0, 8, 0, 0, 0]}
    found = pb.monitor(idata, rows | {"mark": ["left", "right"] * 2 + ["none"] * 4})
    below = [law.cdf(11), 1, law.cdf(49), 1, law.cdf(16), 0, 1, law.cdf(49.9)]
    above = [1, law.sf(11), 1, law.sf(49), 1, 1, 0, law.sf(49.9)]
    assert_allclose(found[["p_below", "p_above"]].T, [[*map(np.mean, x)] for x in (below, above)])
    assert list(found["alarm"]) == [True, False, False, True, False, True, True, True]
    with pytest.warns(UserWarning, match="outside its bounds in 1 of 1"):
        assert pb.monitor(fit_of("beta"), {"x": 0, "y": 51})["z"][0] == np.inf
    inflated = fit_of("zero_one_inflated_beta")
    theta, p = flat(inflated, "theta"), flat(inflated, "p")
    found = pb.monitor(inflated, {"x": 0, "y": [10, 50]})[["p_below", "p_above"]]
    assert_allclose(found, [[np.mean(theta * (1 - p)), 1], [1, np.mean(theta * p)]])


def test_hypotheses_take_any_label(quick_fit):
    data = CASES["beta"].simulate(90, 1, groups=3).replace({"g": {"g1": "a > b]", "g2": "phi `"}})
    idata = quick_fit("y ~ I(x > 0) + g", data, bounds=(10, 50))
    _, step, a, b = flat(idata, "mu_coef").T
    labels = list(pb.summary(idata).index[1:4])
    found = pb.hypothesis(
        idata,
        [text.format(*labels) for text in ("{1} < 2*{2}", "exp({0}) - 2", "{1} > 0 & phi < 12")],
    )
    chance = np.mean(a < 2 * b)
    assert_allclose(found.iloc[0], [*interval(a - 2 * b)[0], chance, chance / (1 - chance)])
    assert_allclose(found.iloc[1, :4], [*interval(np.exp(step) - 2)[0], np.mean(step > np.log(2))])
    assert found["probability"].iloc[2] == np.mean((a > 0) & (flat(idata, "phi") < 12))
    assert np.isnan(found["estimate"].iloc[2])


def test_levels_and_pools_label_the_results(fit_of):
    idata = thin(fit_of("ln3"))
    new = pd.DataFrame({"x": [0, 1, 2.0], "a": [2, 10, 10], "b": [*"uuv"]}, [*"pqq"])
    found = pb.quantile(idata, new, return_period=[10, 100])
    assert list(found.index) == [(row, t) for row in "pqq" for t in (10, 100)]
    assert_allclose(found.xs(100, level="return_period"), pb.quantile(idata, new, q=0.99))
    assert list(pb.predict(idata, new, by=["a", "b"]).index) == [(2, "u"), (10, "u"), (10, "v")]
    assert_allclose(pb.predict(idata, new, by=["a", "b"]), pb.predict(idata, new))
    draws = pb.quantile(idata, new, q=[0.1, 0.9], by="a", per_draw=True)
    assert draws.dims == ("chain", "draw", "a", "q") and list(draws["a"]) == [2, 10]
    assert_allclose(
        pb.predict({"a": fit_of("ln3"), "b": fit_of("ln3")}, new, by="a").iloc[:, :3],
        pb.predict(fit_of("ln3"), new, by="a").iloc[:, :3],
        rtol=1e-3,
    )


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.tuples(st.floats(-3, 3), st.integers(1, 4)), min_size=1, max_size=6))
def test_a_weight_counts_as_repeated_rows(fit_of, rows):
    idata, (x, w) = thin(fit_of("ordered_beta")), np.transpose(rows)
    weighted = pb.capability(idata, {"x": x}, usl=45, weights=w / 7)
    repeated = pb.capability(idata, {"x": x.repeat(w.astype(int))[::-1]}, usl=45, by=True)
    assert_allclose(weighted, repeated, rtol=1e-5)


@pytest.mark.parametrize("bounds", [(-1e15, 1e15), (0, 1e20), (-1e15, None)])
def test_bounds_that_stand_for_none_cost_no_digits(bounds, lots, quick_fit):
    data = lots[0].assign(x=np.linspace(0, 1, 250))
    idata = quick_fit("y ~ x + (1 | lot)", data, family="truncated_normal", bounds=bounds)
    sd = np.hypot(flat(idata, "mu_lot_sd"), flat(idata, "sigma")[:, None])
    law = stats.norm(flat(idata, "mu_coef") @ [np.ones(250), data["x"]], sd)
    found = pb.quantile(idata, q=0.99, groups="average", per_draw=True).values.reshape(-1, 250)
    assert_allclose(found, law.ppf(0.99), atol=0.01)
    found = pb.quantile(idata, q=0.99, by=True, per_draw=True).values.reshape(-1, 1)
    assert_allclose(law.cdf(found).mean(axis=1), 0.99, atol=1e-4)


@pytest.mark.parametrize("y", [96.0, 101.0, 107.0])
def test_one_reading_from_a_new_lot_has_the_tails_of_all_lots(lots, y):
    idata = lots[1]
    sd = np.hypot(flat(idata, "mu_lot_sd")[:, 0], flat(idata, "sigma"))
    law = stats.norm(flat(idata, "mu_coef")[:, 0], sd)
    found = pb.monitor(idata, {"lot": "next", "y": y}).iloc[0]
    for name, tail in (("p_below", law.cdf(y)), ("p_above", law.sf(y))):
        assert found[name] == pytest.approx(tail.mean(), abs=2 * stats.sem(tail))
