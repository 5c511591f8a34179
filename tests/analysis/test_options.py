import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pybstan as pb
from pybstan.analysis.blocks import summarise
from pybstan.arrays import distinct
from tests.analysis.reference import NEW, flat, interval, law_of, thin


@pytest.mark.parametrize(
    ("call", "options", "words"),
    [
        ("predict", {"porb": 0.9}, 'Did you mean "prob"'),
        ("summary", {"hdi": 0.9}, "Unknown option of summary"),
        ("predict", {"prob": 95}, "between 0 and 1"),
        ("predict", {"groups": "mean"}, "average, typical"),
        ("predict", {"new": {"z": [1]}}, 'new rows lack the column "x"'),
        ("predict", {"new": {"x": [np.nan]}}, "missing"),
        ("probability", {}, "Give a limit"),
        ("probability", {"below": 30, "above": 20}, "swap them"),
        ("probability", {"below": [1, 2]}, "each of the 200 rows"),
        ("probability", {"below": np.nan}, "below is missing"),
        ("probability", {"below": True}, "must be a number"),
        ("probability", {"below": "limit"}, "does not hold"),
        ("probability", {"below": pd.Series([1.0])}, "index does not match"),
        ("quantile", {}, "either q="),
        ("quantile", {"q": 0.5, "return_period": 2}, "either q="),
        ("quantile", {"q": 1}, "between 0 and 1"),
        ("quantile", {"return_period": 1}, "above 1"),
        ("quantile", {"q": 0.5, "predictive": "no"}, "True or False"),
        ("capability", {"lsl": 30, "usl": 20}, "lsl is greater than usl"),
        ("effects", {}, "column"),
        ("effects", {"column": "x", "new": NEW[:0]}, "at least one row"),
        ("effects", {"column": "x", "pairs": True}, "no levels to pair"),
        ("effects", {"column": "x", "of": "median"}, "mean, probability, quantile"),
        ("effects", {"column": "x", "of": "probability"}, "Give a limit"),
        ("effects", {"column": "x", "of": "mean", "q": 0.5}, "does not go with"),
        ("effects", {"column": "x", "q": [0.1, 0.9]}, "one quantile"),
        ("predict", {"by": "g"}, 'does not hold the column "g".*as a Series'),
        ("predict", {"by": 3}, "a list of names"),
        ("predict", {"new": NEW.assign(g=["a", None, "b"]), "by": "g"}, r'"g" is missing.*index a'),
        ("predict", {"new": NEW.assign(g=["a", "A ", "b"]), "by": "g"}, "differ only in case"),
        ("predict", {"new": NEW, "weights": [1, -1, 1]}, "negative"),
        ("predict", {"new": NEW, "weights": [0, 1, 1], "by": "x"}, "all 0 in -1.5"),
        ("predict", {"weights": 1, "by": False}, "for pooled results"),
        ("capability", {"new": NEW, "usl": [40, 41, 40], "by": True}, "no one Ppk"),
        ("quantile", {"q": []}, "empty list"),
        ("quantile", {"q": [0.5, 2]}, "between 0 and 1"),
        ("quantile", {"q": 0.5, "predictive": True, "per_draw": True}, "has no draws"),
        ("tolerance", {"content": 99}, "between 0 and 1"),
        ("window", {"column": "y", "above": 40}, "Unknown predictor"),
        ("window", {"column": "x"}, "Give a limit"),
        ("monitor", {"rows": NEW}, 'lack the column "y"'),
        ("monitor", {"rows": NEW.assign(y=[20, np.nan, 30])}, '"y" is missing'),
        ("monitor", {"risk": 3}, "between 0 and 1"),
        ("hypothesis", {"statement": "mu_coef[z] > 0"}, r'Unknown label "mu_coef\[z\]"'),
        ("hypothesis", {"statement": "sigma > 0"}, 'Unknown label "sigma"'),
        ("hypothesis", {"statement": "phi = 20"}, "give a margin"),
        ("hypothesis", {"statement": "1 < phi < 20"}, "Join comparisons"),
        ("hypothesis", {"statement": "log(-phi) > 1"}, "not finite in 4,000 of 4,000 draws"),
        ("hypothesis", {"statement": "__import__(phi)"}, "Unknown function"),
        ("hypothesis", {"statement": "2 > 1"}, "names no parameter"),
    ],
)
def test_senseless_options_are_refused(call, options, words, fit_of):
    with pytest.raises(pb.InputError, match=words):
        getattr(pb, call)(fit_of("beta"), **options)


def test_limits_may_differ_by_row(fit_of):
    idata, new = thin(fit_of("beta")), pd.DataFrame({"x": 0.0, "top": [20, 49.9, 30]}, [5, 1, 3])
    expected = interval(law_of("beta", idata, new["x"]).parts[0][1].sf(new["top"]))
    assert expected[1, 0] < 1e-15
    for limit in ("top", new["top"].tolist(), new["top"].sort_index()):
        assert_allclose(pb.probability(idata, new, above=limit), expected, rtol=1e-8)


def test_a_mass_on_a_limit_is_inside_it(fit_of):
    idata = thin(fit_of("zero_one_inflated_beta"))
    assert (pb.probability(idata, NEW, below=10, above=50) == 0).all(axis=None)
    found = pb.probability(idata, NEW, below=50)["probability"]
    assert_allclose(found, 1 - np.mean(flat(idata, "theta") * flat(idata, "p")))
    assert_array_equal(pb.predict(idata, NEW)[["lower", "upper"]], [[10, 50]] * 3)


def test_an_infinite_mean_in_some_draws_gives_no_nan(quick_fit):
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(size=60), "y": abs(rng.standard_t(1.1, 60))}
    options = {"family": "truncated_t", "bounds": (0, None), "priors": {"nu": "gamma(110, 100)"}}
    idata = quick_fit("y ~ x", data, **options)
    assert 0.03 < np.mean(flat(idata, "nu") <= 1) < 0.5
    found = pb.predict(idata, NEW)
    assert np.isinf(found["mean_upper"]).all()
    assert np.isfinite(found.drop(columns="mean_upper")).all(axis=None)
    assert np.isfinite(pb.effects(idata, "x")).all(axis=None)


def test_new_rows_reuse_the_fitted_bases_levels_and_bounds(quick_fit):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=60), "z": rng.normal(size=60), "g": ["NA", "b"] * 30})
    data["top"] = rng.uniform(5, 9, 60)
    data["y"] = data["top"] * rng.beta(4, 6, 60)
    formulas = ["y ~ 0 + bs(x, df=4)*g", "phi ~ poly(z, 2)"]
    idata = quick_fit(formulas, data, bounds=(0, "top"))
    whole = pb.predict(idata)
    pd.testing.assert_frame_equal(pb.predict(idata, data), whole)
    pd.testing.assert_frame_equal(pb.predict(idata, data.iloc[[7], ::-1]), whole[7:8])
    doubled = pb.predict(idata, data.assign(top=2 * data["top"]))
    assert_allclose(doubled, 2 * whole)
    with pytest.raises(pb.InputError, match='"top"'):
        pb.predict(idata, data.drop(columns="top"))
    with pytest.raises(pb.InputError, match="levels that the fit has not seen"):
        pb.predict(idata, data.assign(g="c"))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30))
def test_summaries_equal_numpys(values):
    draws = np.array(values)[:, None]
    assert_allclose(np.column_stack(summarise(draws, (0.025, 0.975))), interval(draws), atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_each_distinct_row_is_kept_once(rows):
    first, kind = distinct(np.array(rows).T, len(rows))
    assert len(first) == len(set(rows)) and [rows[i] for i in first[kind]] == rows
