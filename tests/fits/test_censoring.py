"""Censoring given by flags, or by the two ends of each row's interval."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import pybstan as pb
from tests.cases import CASES
from tests.checks import sound_fit

NORMAL = {"family": "truncated_normal", "bounds": (None, None)}
ENDS = ("low", "high")


def bracketed(data, cuts):
    """Two rows in three are known only by their bracket."""
    edges, exact = np.r_[np.nan, cuts, np.nan], data.index % 3 == 0
    place = np.searchsorted(cuts, data.y)
    return data.assign(
        low=np.where(exact, data.y, edges[place]), high=np.where(exact, data.y, edges[place + 1])
    )


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    return bracketed(pd.DataFrame({"x": x, "y": 1 + 2 * x + rng.normal(size=400)}), [-2, 0, 1, 4])


def test_intervals_give_the_maximum_likelihood_estimate(data):
    def log_likelihood(a, b, sigma):
        dist = stats.norm(a + b * data.x, sigma)
        inside = dist.cdf(data.high.fillna(np.inf)) - dist.cdf(data.low.fillna(-np.inf))
        return np.log(np.where(data.low == data.high, dist.pdf(data.low), inside))

    best = optimize.minimize(lambda p: -log_likelihood(*p).sum(), [1, 2, 1], method="Nelder-Mead").x
    idata = sound_fit("y ~ x", data.drop(columns="y"), censored=ENDS, **NORMAL)
    table = pb.summary(idata)
    assert (abs(table["mean"] - best) < 0.4 * table["sd"]).all()
    draw = [*idata.posterior["mu_coef"].values[0, 0], idata.posterior["sigma"].values[0, 0]]
    np.testing.assert_allclose(idata.log_likelihood["y"][0, 0], log_likelihood(*draw))


def test_the_response_may_be_absent_an_end_or_the_exact_values(data, tmp_path):
    def draws(formula, table):
        idata = pb.fit(formula, table, censored=ENDS, seed=1, method="laplace", **NORMAL)
        pb.save(pb.update(idata, table[:3]), tmp_path / "fit.nc")
        return pb.load(tmp_path / "fit.nc").posterior["sigma"].values

    exact = data.low == data.high
    apart = data.assign(y=data.y.where(exact), low=data.low.mask(exact), high=data.high.mask(exact))
    expected = draws("y ~ .", data.drop(columns="y"))
    for formula, table in (("low ~ x", data), ("y ~ x", data), ("y ~ x", apart)):
        np.testing.assert_array_equal(draws(formula, table), expected)


def test_every_family_takes_brackets(case):
    whole = case.simulate(300, 2)
    inner = whole.y[~whole.y.isin([10, 50])]
    cuts = np.r_[whole.y.min() - 1e-9, inner.quantile(np.arange(1, 10) / 10), whole.y.max() + 1e-9]
    data = bracketed(whole, cuts.clip(*case.options.get("bounds", (None, None))))
    data.loc[whole.y.isin([10, 50]), list(ENDS)] = whole.y
    data.loc[data.high == 50, "high"] -= 1e-9 * (data.low < 50)
    table = pb.summary(sound_fit(case.formula, data, censored=ENDS, **case.arguments))
    for label, truth in case.truth.items():
        assert abs(table["mean"][label] - truth) < 4 * table["sd"][label], label


def test_an_interval_from_a_bound_leaves_out_its_mass():
    case = CASES["zero_inflated_beta"]
    data = case.simulate(600, 1)
    first = (data.y > 10) & (data.y <= 25)
    data = data.assign(low=data.y.mask(first, 10), high=data.y.mask(first, 25))
    theta = pb.summary(sound_fit("y ~ x", data, censored=ENDS, **case.arguments)).loc["theta"]
    assert theta["mean"] == pytest.approx((data.y == 10).mean(), abs=0.005)
    assert theta["sd"] == pytest.approx(np.sqrt(0.2 * 0.8 / 600), rel=0.15)


def test_flags_with_their_sides_equal_marks(data):
    data = data.assign(under=data.y < 0, over=(data.y > 3) * 1, y=data.y.clip(0, 3))
    data["marks"] = np.select([data.under, data.over == 1], ["left", "right"], "none")
    fits = [
        pb.fit("y ~ x", data, censored=censored, seed=1, method="laplace", **NORMAL)
        for censored in ("marks", {"under": "left", "over": "right"})
    ]
    assert pb.summary(fits[0]).equals(pb.summary(fits[1]))


@pytest.mark.parametrize(
    ("censored", "change", "words"),
    [
        ("flag", {}, 'censored={"flag": "left"}'),
        ({"left": "flag"}, {}, 'censored={"flag": "left"}'),
        ({"x": "left"}, {}, "True or False"),
        ({"flag": "left", "again": "right"}, {"again": True}, "on both sides"),
        (ENDS[::-1], {}, "lower end first"),
        (ENDS, {"y": 99.0}, "is not between"),
        (ENDS, {"low": np.nan, "high": np.nan, "y": np.nan}, "missing"),
        (ENDS, {"low": -200.0}, "outside bounds"),
    ],
)
def test_what_is_unclear_is_refused(data, censored, change, words):
    table = data.assign(flag=data.x > 1, **change)
    with pytest.raises(pb.InputError) as caught:
        pb.fit("y ~ x", table, censored=censored, family="truncated_normal", bounds=(-100, 100))
    assert words in str(caught.value)
