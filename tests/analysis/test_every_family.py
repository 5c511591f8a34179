"""Every call, for every family, against SciPy's laws on the same draws."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pybstan as pb
from tests.analysis.reference import ENDS, NEW, bisect, centre, interval, law_of, limits, thin
from tests.cases import CASES

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto k")


@pytest.fixture
def idata(case, fit_of):
    return thin(fit_of(case.family))


@pytest.fixture
def law(case, idata):
    return law_of(case.family, idata, NEW["x"])


def test_predict_gives_the_true_mean_and_the_predictive_interval(case, idata, law):
    found = pb.predict(idata, NEW)
    assert found.index.equals(NEW.index)
    expected = interval(law.mean(), centre(case.family))
    assert_allclose(found[["mean", "mean_lower", "mean_upper"]], expected, rtol=1e-8)
    error = 4 * np.sqrt(0.025 * 0.975 / 4000)
    for end, level in (("lower", 0.025), ("upper", 0.975)):
        y = found[end].to_numpy()
        assert (law.below(y).mean(axis=0) < level + error).all()
        assert (law.cdf(y).mean(axis=0) > level - error).all()


def test_wide_intervals_and_predictive_quantiles_invert_the_averaged_cdf(idata, law):
    expected = [bisect(lambda y: law.cdf(y).mean(axis=0), q) for q in (0.0005, 0.9995, 0.6)]
    wide = pb.predict(idata, NEW, prob=0.999)
    middle = pb.quantile(idata, NEW, q=0.6, predictive=True)
    assert_allclose([wide["lower"], wide["upper"], middle["quantile"]], expected, rtol=1e-6)


def test_probability_quantile_and_capability(case, idata, law):
    low, high = limits(case)
    outside = law.below(low) + 1 - law.cdf(high)
    found = pb.probability(idata, NEW, below=low, above=high, prob=0.8)
    assert_allclose(found, interval(outside, prob=0.8), rtol=1e-8)
    bottom, median, top = (law.ppf(q) for q in (0.00135, 0.5, 0.99865))
    assert_allclose(pb.quantile(idata, NEW, q=0.00135), interval(bottom, np.median), rtol=1e-7)
    found = pb.quantile(idata, NEW, return_period=1 / 0.00135)
    assert_allclose(found, interval(top, np.median), rtol=1e-7)
    sides = (median - low) / (median - bottom), (high - median) / (top - median)
    expected = np.hstack([interval(1e6 * outside), interval(np.minimum(*sides), np.median)])
    assert_allclose(pb.capability(idata, NEW, lsl=low, usl=high), expected, rtol=1e-6)
    assert_allclose(pb.capability(idata, NEW, usl=high)["ppk"], np.median(sides[1], 0), rtol=1e-6)


def test_simulations_follow_each_draws_law(case, fit_of):
    idata = fit_of(case.family)
    found = pb.simulate(idata, NEW)
    assert found.dims == ("chain", "draw", "row") and list(found["row"].values) == [
        "c",
        "a",
        "a (2)",
    ]
    y, law = found.values.reshape(-1, 3), law_of(case.family, idata, NEW["x"])
    place = law.below(y) + np.random.default_rng(0).random(y.shape) * law.mass(y)
    assert stats.kstest(place.ravel(), "uniform").pvalue > 1e-4


def test_simulating_the_fitted_rows_gives_the_posterior_predictive(fit_of):
    idata = fit_of("zero_inflated_beta")
    assert_array_equal(pb.simulate(idata), idata.posterior_predictive["y"])


def test_effect_is_the_average_slope_of_the_mean(case, idata):
    if "x" not in case.formula:
        with pytest.raises(pb.InputError, match='Unknown predictor "x"'):
            pb.effects(idata, "x")
        return
    up, down = (law_of(case.family, idata, NEW["x"] + h).mean() for h in (1e-5, -1e-5))
    slope = ((up - down) / 2e-5).mean(axis=1, keepdims=True)
    assert_allclose(
        pb.effects(idata, "x", NEW)[ENDS], interval(slope, centre(case.family)), rtol=1e-6
    )


def test_residuals_are_normal_scores_of_the_predictive_cdf(case, idata):
    data = case.simulate(200, 1)
    law, y = law_of(case.family, idata, data["x"]), data["y"].to_numpy()
    low, high = law.below(y).mean(axis=0), law.cdf(y).mean(axis=0)
    place, on_mass = stats.norm.cdf(pb.residuals(idata)), high > low
    assert_allclose(place[~on_mass], high[~on_mass], rtol=1e-7)
    if on_mass.any():
        share = (place - low)[on_mass] / (high - low)[on_mass]
        assert share.min() > 0 and share.max() < 1
        assert stats.kstest(share, "uniform").pvalue > 1e-3


def test_loo_agrees_with_plain_importance_sampling(case, fit_of):
    idata, data = thin(fit_of(case.family), 4), case.simulate(200, 1)
    density = law_of(case.family, idata, data["x"]).pdf(data["y"].to_numpy())
    expected, found = -np.log(np.mean(1 / density, axis=0)), pb.loo(idata)
    # Smoothing moves only the largest weights, and little where their tail is light.
    sound = found.pareto_k.values < 0.3
    assert sound.mean() > 0.9 and not np.isnan(found.pareto_k).any()
    assert_allclose(found.elpd_i[sound], expected[sound], atol=0.03)
    assert found.elpd == pytest.approx(float(found.elpd_i.sum()))
    assert found.p == pytest.approx(np.log(density.mean(axis=0)).sum() - found.elpd)


def test_membership_is_bayes_rule_or_an_error(case, idata):
    data = case.simulate(200, 1)
    parts = law_of(case.family, idata, data["x"]).parts
    if len(parts) == 1:
        with pytest.raises(pb.InputError, match="no components.*beta_mixture"):
            pb.membership(idata)
        return
    joint = np.array([weight * law.pdf(data["y"]) for weight, law in parts])
    expected = (joint / joint.sum(axis=0)).mean(axis=1).T
    assert_allclose(pb.membership(idata), expected, rtol=1e-8)
    assert_allclose(pb.membership(idata, data[5:8]), expected[5:8], rtol=1e-8)


def test_intervals_cover_held_out_rows(case, idata):
    held_out = case.simulate(400, 2)
    found = pb.predict(idata, held_out)
    covered = held_out["y"].between(found["lower"], found["upper"]).mean()
    # Both the 400 rows held out and the 200 rows fitted are samples.
    error = 3 * np.sqrt(0.95 * 0.05 * (1 / 400 + 1 / 200))
    assert covered > 0.95 - error
    assert covered < 0.95 + error or held_out["y"].isin([10, 50]).any()


def test_nothing_leaves_the_support_far_from_the_data(case, idata):
    far = pd.DataFrame({"x": [-300.0, -30, 30, 300]})
    low, high = case.options.get("bounds", (0, np.inf))
    for found in (
        pb.predict(idata, far),
        pb.simulate(idata, far),
        pb.quantile(idata, far, q=1e-9, predictive=True),
        pb.quantile(idata, far, return_period=1e9, predictive=True),
    ):
        assert "x" not in case.formula or found["extrapolated"].all()
        values = found.values if found.ndim == 3 else found.select_dtypes(float).values
        assert ((values >= low) & (values <= high)).all()
    assert not pb.capability(idata, far, lsl=5, usl=20).isna().any(axis=None)


def test_a_rows_answer_does_not_depend_on_the_other_rows(case, idata):
    data = case.simulate(200, 1)
    whole = pb.predict(idata)
    pd.testing.assert_frame_equal(pb.predict(idata, data[["g", "x"]][::-20]), whole[::-20])
    assert_allclose(pb.predict(idata, {"x": data["x"][7]}), whole[7:8], rtol=1e-12)
    assert pb.predict(idata, data[:0]).shape == (0, 5)


def test_a_sound_fit_is_ok_and_a_thinned_one_is_not(case, fit_of, idata):
    verdict = pb.diagnose(fit_of(case.family))
    assert verdict.ok and verdict.problems == [] and verdict.checks["min_ess"] > 400
    verdict = pb.diagnose(idata)
    assert not verdict.ok and "effective sample size" in str(verdict)


CALLS = """
def answers(idata):
    new = {"x": [-1.0, 2.0]}
    found = [
        pb.summary(idata), pb.predict(idata, new), pb.simulate(idata, new), pb.residuals(idata),
        pb.probability(idata, new, above=7), pb.quantile(idata, new, q=0.9, predictive=True),
        pb.capability(idata, new, usl=30), pb.compare({"only": idata}), pb.priors(idata),
    ]
    if "lower" not in idata.posterior:
        found.append(pb.effects(idata, "x"))
    if "weight1" in idata.posterior:
        found.append(pb.membership(idata))
    return [str(pb.diagnose(idata)), *(one.values.tolist() for one in found)]
"""


def test_saved_fits_give_the_same_answers_in_a_process_without_cmdstan(fit_of, tmp_path):
    scope, expected = {"pb": pb}, {}
    exec(CALLS, scope)
    for family in CASES:
        idata = thin(fit_of(family))
        pb.save(idata, tmp_path / f"{family}.nc")
        expected[family] = scope["answers"](idata)
    script = (
        f"import pickle, sys, pybstan as pb\n{CALLS}\n"
        f"found = {{name: answers(pb.load(name + '.nc')) for name in {list(CASES)}}}\n"
        "sys.stdout.buffer.write(pickle.dumps(found))"
    )
    env = {k: v for k, v in os.environ.items() if k not in ("CMDSTAN", "CONDA_PREFIX")}
    env |= {"PYBSTAN_CACHE": str(tmp_path / "empty"), "PYBSTAN_NO_INSTALL": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    np.testing.assert_equal(pickle.loads(done.stdout), expected)
    assert not list((tmp_path / "empty").rglob("*"))
