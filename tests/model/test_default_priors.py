"""Default priors follow the units, disregard far rows, and are shown as they are."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pybstan as pb
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from tests.cases import CASES

OPEN = {"family": "truncated_normal", "bounds": (None, None)}


def defaults(formula, data, **options):
    return define(prepare(checked_spec(formula, **options), data)).priors


def scale(prior):
    return float(prior.prior[:-1].split(",")[-1])


def untidy(seed, rows=120):
    rng = np.random.default_rng(seed)
    x, g = rng.lognormal(0, 1.5, rows), rng.choice(list("abc"), rows, p=[0.1, 0.6, 0.3])
    return pd.DataFrame({"x": x, "g": g, "y": np.log(x) + rng.standard_t(3, rows)})


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.floats(-8, 8), st.floats(-8, 8), st.floats(-1e4, 1e4))
def test_scales_follow_the_units(seed, log_x, log_y, shift):
    data, (x_unit, y_unit) = untidy(seed), 10.0 ** np.array([log_x, log_y])
    moved = data.assign(x=(data.x + shift) * x_unit, y=(data.y + shift) * y_unit)
    before, after = (defaults("y ~ x + g + (x | g)", d, **OPEN) for d in (data, moved))
    for label, prior in before.items():
        if not label.endswith("_corr"):
            unit = y_unit / (x_unit if label.endswith("[x]") else 1)
            assert scale(after[label]) == pytest.approx(scale(prior) * unit, rel=0.011)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.floats(2, 12), st.integers(1, 10))
def test_far_values_of_x_hardly_move_a_prior(seed, log_code, count):
    data = CASES["beta"].simulate(200, seed)
    coded = data.assign(x=np.r_[np.full(count, 10**log_code), data.x[count:]])
    clean, found = (defaults("y ~ x", d, bounds=(10, 50)) for d in (data, coded))
    assert scale(found["mu_coef[x]"]) == pytest.approx(scale(clean["mu_coef[x]"]), rel=0.25)
    assert abs(dict(found["mu_coef[Intercept]"].terms).get("mu_coef[x]", 0)) < 0.3


def test_an_effects_scale_is_two_and_a_half_sds_of_y_per_spread_of_its_column():
    data = untidy(1)
    found = defaults("y ~ x + g", data.assign(g=data.g == "b"), **OPEN)
    size, spread = 2.5 * data.y.std(ddof=0), stats.median_abs_deviation(data.x, scale="normal")
    assert scale(found["mu_coef[x]"]) == pytest.approx(size / spread, rel=0.006)
    assert scale(found["mu_coef[g[True]]"]) == pytest.approx(size, rel=0.006)


def test_a_column_that_others_nearly_determine_counts_by_what_it_adds():
    year = np.tile(np.arange(1990.0, 2026), 3)
    data = pd.DataFrame({"x": year, "g": np.repeat(list("abb"), 36), "y": np.sin(year)})
    found = defaults("y ~ x * g + I(x**2)", data, **OPEN)
    assert found["mu_coef[x]"].about == "mu_coef[x] + 4015 * mu_coef[I(x ** 2)]"
    assert found["mu_coef[g[b]]"].about == "mu_coef[g[b]] + 2007.5 * mu_coef[x:g[b]]"
    size = 2.5 * data.y.std() / np.std((year - year.mean()) ** 2)
    assert scale(found["mu_coef[I(x ** 2)]"]) == pytest.approx(size, rel=0.25)


def test_cell_means_have_the_priors_of_an_intercept_and_contrasts():
    data = untidy(2).assign(g=np.resize(list("abc"), 120))
    contrasts, cells = defaults("y ~ g", data, **OPEN), defaults("y ~ 0 + g", data, **OPEN)
    assert [p.prior for p in cells.values()] == [p.prior for p in contrasts.values()]
    assert cells["mu_coef[g[b]]"].about == "mu_coef[g[b]] - mu_coef[g[a]]"


def test_censoring_does_not_shrink_the_scale_of_y():
    y = np.random.default_rng(3).normal(0, 10, 5000)
    limit = np.quantile(y, 0.98)
    data = pd.DataFrame({"y": np.maximum(y, limit), "c": np.where(y < limit, "left", "none")})
    assert scale(defaults("y ~ 1", data, censored="c", **OPEN)["sigma"]) == pytest.approx(10, 0.25)


def test_ln3s_priors_name_the_threshold_that_they_follow():
    data = CASES["ln3"].simulate(200, 1)
    found = defaults("y ~ x", data, family="ln3")
    sd, median = data.y.std(ddof=0), data.y.median()
    factor = f"log(1 + {sd:.2f} / ({median + 0.01 * sd:.2f} - threshold))"
    assert str(found["mu_coef[x]"]).endswith(f" * {factor}) (default)")
    assert scale(found["threshold"]) == pytest.approx(2 * np.sqrt(200) * sd, rel=0.006)


def test_a_repeated_minimum_keeps_the_threshold_off_the_spike():
    y = np.r_[2, 2, 2.5, 3 + np.arange(20.0)]
    prior = defaults("y ~ 1", {"y": y}, family="ln3")["threshold"]
    assert "at least 0.0005 below" in prior.about
    assert 2 - prior.range[1] == pytest.approx(0.0005)


def test_a_level_with_no_spread_of_its_own_is_refused():
    data = untidy(4).assign(y=lambda d: d.y.where(d.g != "a", 7.0))
    with pytest.raises(pb.InputError, match=r'"y" is 7 in all .* own "sigma".*index.*resolution='):
        defaults(["y ~ g", "sigma ~ g"], data, **OPEN)
    assert defaults(["y ~ g", "sigma ~ g"], data, resolution=0.1, **OPEN)
    assert defaults(["y ~ g", "sigma ~ g"], data, priors={"sigma_coef": "normal(0, 1)"}, **OPEN)
