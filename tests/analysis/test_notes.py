"""Notes on masses, censoring, panels and weights, with advice that suits the model."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from scipy.special import expit

import pybstan as pb
from pybstan.methods import chains
from tests.cases import CASES, beta

NORMAL = {"family": "truncated_normal", "bounds": (None, None)}
RANGE = {"bounds": (10, 50)}


def noted(idata, words):
    return [note for note in pb.diagnose(idata).notes if words in note]


@pytest.fixture(scope="module")
def votes():
    """The upper bound is likeliest at both ends of x, while the rest rises with x."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=2000)
    y = np.where(rng.random(2000) < expit(x**2 - 3), 50, beta(0.5 * x, rng))
    return pd.DataFrame({"x": x, "y": y})


@pytest.mark.parametrize(
    ("family", "theta", "advice"),
    [
        ("ordered_beta", [], 'family="zero_one_inflated_beta"'),
        ("one_inflated_beta", [], 'Add the formula "theta ~ x"'),
        ("one_inflated_beta", ["theta ~ x"], "Give theta a curve"),
        ("one_inflated_beta", ["theta ~ poly(x, 2)"], None),
    ],
)
def test_masses_are_checked_along_the_predictors(votes, family, theta, advice, quick_fit):
    idata = quick_fit(["y ~ x", *theta], votes, family=family, **RANGE)
    notes = noted(idata, "on the upper bound disagrees")
    assert len(notes) == bool(advice)
    for note in notes:
        assert advice in note
        count, low, high = re.search(r": (\d+) rows where x is from (\S+) to (\S+),", note).groups()
        inside = votes.x.between(float(low) - 1e-3, float(high) + 1e-3)
        assert int(count) == pytest.approx((votes.y[inside] == 50).sum(), abs=1)


def test_censored_shares_are_checked_along_the_predictors(quick_fit):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, 1500)
    y = rng.normal(0, np.exp(0.6 * x))
    data = pd.DataFrame({"x": x, "y": y.clip(-1), "under": y < -1})
    options = {"censored": {"under": "left"}, **NORMAL}
    (note,) = noted(quick_fit("y ~ x", data, **options), "below the censoring limit -1 ")
    assert '"sigma ~ x"' in note
    assert not noted(quick_fit(["y ~ x", "sigma ~ x"], data, **options), "censoring limit")


@pytest.mark.parametrize("family", ["zero_inflated_beta", "ordered_beta"])
@pytest.mark.parametrize("level", ["g0", "g2"])
def test_a_level_that_is_all_on_a_bound_is_named(family, level, quick_fit):
    data = CASES[family].simulate(200, 1, groups=4)
    assert not noted(quick_fit("y ~ g", data, family=family, **RANGE), "Every row")
    data.loc[data.g == level, "y"] = 10
    assert noted(
        quick_fit("y ~ g", data, family=family, **RANGE), f'Every row with g = "{level}" is'
    )


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(1)
    noise = signal.lfilter([1], [1, -0.6], rng.normal(size=(15, 30)))
    cells = pd.MultiIndex.from_product([list("abcdefghijklmno"), range(1990, 2020)])
    data = cells.to_frame(False, ["state", "year"]).assign(x=rng.normal(size=450))
    return data.assign(y=(noise + rng.normal(size=(15, 1))).ravel() + data.x)


@pytest.mark.parametrize(
    ("formula", "index", "where"),
    [
        ("y ~ x + (1 | state)", [], 'in row order within "state"'),
        ("y ~ x + state", [], 'in row order within "state"'),
        ("y ~ x + year + (1 | state)", [], 'along "year" within "state"'),
        ("y ~ x", ["state", "year"], 'along "year" within "state"'),
    ],
)
def test_the_order_of_a_panel_does_not_change_its_note(panel, formula, index, where, quick_fit):
    orders = [panel, panel.sort_values(["year", "state"])]
    orders += [panel.sample(frac=1, random_state=1)] * ("year" in where)
    lags = []
    for data in orders:
        idata = quick_fit(formula, data.set_index(index) if index else data, **NORMAL)
        (note,) = noted(idata, f"autocorrelation {where}")
        time, series = ("year" if "year" in formula else "time"), "state" if not index else "series"
        assert f"Add ar({time}, gr={series})" in note
        lags.append(float(re.search(r"\((\S+) at lag", note)[1]))
    assert np.ptp(lags) < 0.025


def test_survey_weights_are_said_to_count_as_rows(quick_fit):
    data = CASES["beta"].simulate(200, 1).assign(w=[3000, 4200] * 100, counts=[1, 25] * 100)
    with pytest.warns(UserWarning, match="200 rows for 720,000 observations.* 60 times narrower"):
        idata = quick_fit("y ~ x", data, weights="w", **RANGE)
    assert noted(idata, "survey weights") and idata.attrs["counted_rows"] == 720_000
    assert not noted(quick_fit("y ~ x", data, weights="counts", **RANGE), "survey")


def test_advice_names_only_families_that_can_take_the_rows(quick_fit):
    rng = np.random.default_rng(1)
    peaks = rng.normal(rng.choice([0.3, 0.7], 400), 0.05)
    wild = np.where(rng.random(400) < 0.1, rng.random(400), rng.beta(90, 90, 400))
    skewed = rng.lognormal(-2.5, 0.6, 400)
    zeros = rng.random(400) < 0.1
    models = [
        (np.where(zeros, 0, wild), {"family": "zero_inflated_beta"}),
        (np.where(zeros, 0, peaks), {"family": "ordered_beta"}),
        (peaks, NORMAL),
        (skewed, {"family": "truncated_normal", "bounds": (-1, 1)}),
        (-skewed, NORMAL),
        (rng.standard_cauchy(400), {"family": "uniform"}),
    ]
    for y, options in models:
        notes = pb.diagnose(quick_fit("y ~ 1", {"y": y}, **options)).notes
        assert any("residuals" in note for note in notes)
        for family in re.findall(r'family="(\w+)"', " ".join(notes)):
            assert family != options["family"]
            opened = {"bounds": (None, None)} if "bounds=(None, None)" in " ".join(notes) else {}
            quick_fit(
                "y ~ 1", {"y": y}, **options | opened | {"family": family, "method": "laplace"}
            )


def test_advice_on_a_pile_leaves_out_what_the_model_has(quick_fit):
    rng = np.random.default_rng(1)
    y = np.where(rng.random(400) < 0.1, 0, rng.normal(0.8, 0.2, 400).clip(0.1, 0.99).round(2))
    idata = quick_fit("y ~ 1", {"y": y}, family="zero_one_inflated_beta", resolution=0.01)
    (note,) = noted(idata, "piles up at its largest")
    assert "resolution" not in note and "inflated" not in note and "censored=" in note


def test_a_long_run_advises_laplace_only_where_that_would_pass(monkeypatch, quick_fit):
    said = []
    monkeypatch.setattr(
        chains, "_follower", lambda *given: said.append(chains.long_fit(99, 1, given[-1]))
    )
    data = CASES["beta"].simulate(900, 1, group_sd=0.3, groups=600)
    for formula, suits in (("y ~ x", True), ("y ~ x + (1 | g)", False)):
        quick_fit(formula, data, warmup=20, draws=5, **RANGE)
        assert ("laplace" in said[-1]) == suits
    assert pb.diagnose(pb.fit("y ~ x", data, seed=1, method="laplace", **RANGE)).ok
