"""Results over many rows and groups, for every family, against brute-force simulation."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pybstan as pb
from tests.analysis.reference import flat, law_of, limits
from tests.cases import CASES

COUNT = 40_000
ROWS = pd.DataFrame({"x": [-1, 0.3, 0.3, 1.5, 0], "w": [1, 2, 1, 4, 3], "site": [*"aaaab"]})


@pytest.fixture(scope="module")
def grouped(quick_fit):
    @functools.cache
    def fit(family):
        case = CASES[family]
        formula = case.formula + " + (1 | g)" * ("x" in case.formula)
        data = case.simulate(240, 1, group_sd=0.5, groups=12)
        return quick_fit(formula, data, draws=400, **case.arguments)

    return fit


def few(idata, count=2):
    return idata.isel(chain=[0], draw=slice(count))


def simulated(family, idata, x, seed=0):
    """A y for each draw and each x, every one in a new group."""
    rng = np.random.default_rng(seed)
    sds = [name for name in idata.posterior.data_vars if name.endswith("_g_sd")]
    shape = (idata.posterior.sizes["draw"], len(x))
    shifts = {name[:-5]: flat(idata, name) * rng.normal(size=shape) for name in sds}
    return law_of(family, idata, x, **shifts).sample(shape, rng)


def assert_share(hits, expected):
    """Each draw's count is within the central 99.999% of its binomial distribution."""
    low, high = stats.binom.interval(1 - 1e-5, hits.shape[-1], np.clip(np.ravel(expected), 0, 1))
    assert ((low <= hits.sum(axis=-1)) & (hits.sum(axis=-1) <= high)).all()


def assert_quantile(y, found, q):
    low, high = stats.binom.interval(1 - 1e-5, y.shape[-1], q)
    found = np.reshape(found, (-1, 1))
    assert ((y <= found).sum(axis=1) >= low).all() and ((y < found).sum(axis=1) <= high).all()


def test_a_pool_is_the_weighted_mixture_of_its_rows_and_all_groups(case, grouped):
    idata, (low, high) = few(grouped(case.family)), limits(case)
    y = simulated(case.family, idata, ROWS["x"][:4].repeat(ROWS["w"][:4] * COUNT // 8))
    pooled = {"by": "site", "weights": "w"}

    def draws(call, **options):
        return call(idata, ROWS, per_draw=True, **pooled, **options).sel(site="a").values[0]

    assert (abs(draws(pb.predict) - y.mean(axis=1)) < 4.5 * stats.sem(y, axis=1)).all()
    assert_share((y < low) | (y > high), draws(pb.probability, below=low, above=high))
    bottom, median, top = draws(pb.quantile, q=[0.00135, 0.5, 0.99865]).T
    for q, found in ((0.00135, bottom), (0.5, median), (0.99865, top)):
        assert_quantile(y, found, q)
    ppm, ppk = draws(pb.capability, lsl=low, usl=high).T
    assert_share((y < low) | (y > high), ppm / 1e6)
    sides = (median - low) / (median - bottom), (high - median) / (top - median)
    assert_allclose(ppk, np.minimum(*sides))
    both = y.reshape(1, -1)
    found = pb.quantile(idata, ROWS, q=0.9, predictive=True, **pooled)
    assert_quantile(both, found.loc["a", "quantile"], 0.9)
    upper = pb.predict(idata, ROWS, **pooled).loc["a", "upper"]
    assert np.mean(both > upper) < 0.035 and np.mean(both >= upper) > 0.015


def test_effects_are_changes_in_simulated_values(case, grouped):
    if "x" not in case.formula:
        pytest.skip("This family takes no predictor.")
    idata, limit = few(grouped(case.family)), limits(case)[1]
    down, up = (simulated(case.family, idata, np.full(COUNT, x)) for x in (0.3, 0.7))
    along = {"x": np.linspace(0.3, 0.7, 9)[1::2]}

    def change(**options):
        return 0.4 * pb.effects(idata, "x", along, per_draw=True, **options).values.ravel()

    for found, gap in (
        (change(), up - down),
        (change(above=limit), 1.0 * (up > limit) - (down > limit)),
    ):
        assert (abs(found - gap.mean(axis=1)) < 4.5 * stats.sem(gap, axis=1) + 1e-4).all()
    start = pb.quantile(idata, {"x": 0.3}, q=0.7, groups="average", per_draw=True).values.ravel()
    assert_quantile(up, start + change(of="quantile", q=0.7), 0.7)


def test_r_squared_is_the_explained_share_of_simulated_variance(case, grouped):
    idata = few(grouped(case.family), 1)
    y = simulated(case.family, idata, np.repeat([-1.5, 1.5], COUNT)).reshape(2, -1)
    found = pb.r_squared(idata, {"x": [-1.5, 1.5]}, groups="average")["r_squared"].iloc[0]
    assert found == pytest.approx(y.mean(axis=1).var() / y.var(), abs=0.015)


def test_tolerance_window_and_monitor_hold_their_rates_in_simulation(case, grouped):
    idata, rng = few(grouped(case.family), 200), np.random.default_rng(1)
    y = simulated(case.family, idata, np.zeros(1500))
    low, high = pb.tolerance(idata, {"x": 0}, content=0.8, prob=0.5, groups="average").iloc[0]
    content = np.median(((y >= low) & (y <= high)).mean(axis=1))
    has_mass = low == 10 or high == 50
    assert content > 0.79 and (has_mass or content < 0.81)

    readings = pd.DataFrame({"x": 0.0, "y": y[:, :10].ravel(), "g": "unseen"})
    found = pb.monitor(idata, readings, risk=0.05)
    for i in rng.choice(len(readings), 5):
        assert found["p_below"][i] == pytest.approx(np.mean(y <= readings["y"][i]), abs=0.005)
        assert found["p_above"][i] == pytest.approx(np.mean(y >= readings["y"][i]), abs=0.005)
    least, most = stats.binom.interval(1 - 1e-4, len(found), 0.05)
    has_mass = np.isin(y, (10, 50)).any()
    assert (has_mass or least <= found["alarm"].sum()) and found["alarm"].sum() <= most
    assert (found["alarm"] == (abs(found["z"]) > stats.norm.isf(0.025))).all()

    if "x" in case.formula:
        limit = np.quantile(y[y < 50], 0.7)
        (first, last), *others = pb.window(idata, "x", above=limit, risk=np.mean(y > limit)).values
        assert not others and first == case.simulate(240, 1)["x"].min()
        assert last == pytest.approx(0, abs=0.05)


def test_many_rows_and_draws_agree_with_each_cell_integrated_alone(case, grouped):
    idata, (low, high) = grouped(case.family), limits(case)
    new, kept = {"x": np.linspace(-2, 2, 30)}, slice(None, None, 40)
    asked = [
        (pb.predict, {}),
        (pb.probability, {"below": low, "above": high}),
        (pb.quantile, {"q": 0.99}),
        (pb.quantile, {"q": 0.3, "by": True}),
        (functools.partial(pb.effects, column="x"), {"above": high}),
    ]
    for call, options in asked if "x" in case.formula else asked[:-1]:
        found, exact = (
            call(own, new=new, groups="average", per_draw=True, **options).values
            for own in (idata, idata.isel(draw=kept))
        )
        error = np.sqrt(np.mean((found[:, kept] - exact) ** 2, axis=(0, 1)))
        assert np.mean(error) <= 0.02 * np.mean(found.std(axis=(0, 1))) + 1e-12


@pytest.mark.parametrize("q", [0.001, 0.5, 0.99])
def test_the_quantile_of_a_large_pool_inverts_its_cdf(case, fit_of, q):
    idata, x = few(fit_of(case.family), 500), np.random.default_rng(2).gamma(2, 0.6, 220) - 1.2
    found = pb.quantile(idata, {"x": x}, q=q, by=True, per_draw=True).values[0]
    law = law_of(case.family, idata, x)
    scores = stats.norm.ppf([law.below(found).mean(axis=1), law.cdf(found).mean(axis=1)])
    assert (scores[0] < stats.norm.ppf(q) + 0.003).all()
    assert (scores[1] > stats.norm.ppf(q) - 0.003).all()
