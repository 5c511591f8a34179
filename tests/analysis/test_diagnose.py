import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import pybstan as pb
from tests.analysis.reference import flat, thin
from tests.cases import CASES

NORMAL = {"family": "truncated_normal", "bounds": (None, None)}
CUT = {"family": "truncated_normal", "bounds": (0, None)}
MISFITS = {
    "skew": (lambda r: r.lognormal(0, 0.6, 300), NORMAL, ["skewed to the right", '"ln3"']),
    "tails": (lambda r: r.standard_t(3, 300), NORMAL, ["heavy tails", '"truncated_t"']),
    "peaks": (lambda r: r.normal(r.choice([0.3, 0.7], 300), 0.05), {}, ['"beta_mixture"']),
    "narrow": (lambda r: r.beta(30, 30, 300), {"family": "triangular"}, ["less spread out"]),
    "left": (lambda r: 20 - r.gamma(3, 1, 300), {"family": "ln3"}, ["left-skewed", "not suit"]),
    "held up by a floor": (
        lambda r: r.gamma(2, 1, 300),
        {"family": "ln3", "bounds": (0, None)},
        ["above its floor", "not suit"],
    ),
    "on a bound": (lambda r: r.normal(1, 1, 300).clip(0), CUT, ["piles up", "mass", "censored="]),
    "nudged": (lambda r: r.normal(0.8, 0.2, 300).clip(0.1, 0.999), {}, ["piles up", "0.999"]),
    "saturated": (lambda r: r.normal(0, 1, 300).clip(None, 1.5), NORMAL, ["largest value, 1.5"]),
    "next to a bound": (
        lambda r: np.maximum(r.normal(1, 1, 300), r.uniform(0, 1e-3, 300)),
        CUT,
        ["next to the lower bound", "resolution="],
    ),
    "in order": (
        lambda r: signal.lfilter([1], [1, -0.5], r.normal(size=300)),
        NORMAL,
        ["autocorrelation", "too narrow"],
    ),
    "negative": (lambda r: abs(r.normal(2, 1, 40)), {"family": "ln3"}, ["bounds=(0, None)"]),
    "tied": (
        lambda r: (5 + r.lognormal(0, 0.5, 60)).round(),
        {"family": "ln3"},
        ["is repeated", "resolution="],
    ),
}


@pytest.mark.parametrize("misfit", MISFITS)
def test_misfit_is_noted_with_a_way_out(misfit, quick_fit):
    draw, options, words = MISFITS[misfit]
    idata = quick_fit("y ~ 1", {"y": draw(np.random.default_rng(1))}, **options)
    notes = pb.diagnose(idata).notes
    assert any(all(word in note for word in words) for note in notes), notes


def test_notes_are_rare_when_the_model_is_right(fit_of):
    noted = [family for family in CASES if pb.diagnose(thin(fit_of(family), 10)).notes]
    assert len(noted) <= 1


def test_ties_from_fine_rounding_are_no_pile_up(quick_fit):
    y = np.random.default_rng(1).exponential(1, 2000).round(1)
    idata = quick_fit("y ~ 1", {"y": y}, resolution=0.1, **CUT)
    found = pb.diagnose(idata)
    assert found.notes == found.prior_notes  # An exponential leaves sigma to its prior.


def test_dropped_rows_and_prior_only_fits_are_noted(quick_fit):
    y = np.r_[np.nan, np.random.default_rng(1).lognormal(0, 1, 99)]
    idata = quick_fit("y ~ 1", {"y": y}, missing="drop", prior_only=True, **NORMAL)
    first, second = pb.diagnose(idata).notes
    assert "prior-only" in first and "dropped 1 of 100 rows" in second


def test_checks_hold_the_figures_of_the_method(fit_of, quick_fit):
    idata = fit_of("beta")
    checks, table = pb.diagnose(idata).checks, pb.summary(idata)
    assert checks["max_r_hat"] == table["r_hat"].max() and checks["divergences"] == 0
    assert "k_hat" not in checks
    data = CASES["beta"].simulate(200, 1)
    checks = pb.diagnose(quick_fit("y ~ x", data, bounds=(10, 50), method="laplace")).checks
    assert "k_hat" in checks and "divergences" not in checks


def test_residuals_are_exact_in_the_tails_and_spread_over_intervals(quick_fit):
    y = np.r_[-50, 60, np.random.default_rng(1).normal(size=400).round().clip(-1, 2)]
    data = pd.DataFrame({"y": y, "w": 1.0 * (abs(y) < 9), "step": 1.0 * (abs(y) < 9)})
    data["c"] = np.select([y == -1, y == 2], ["left", "right"], "none")
    data["y"] = data["y"].replace({-1: -0.5, 2: 1.5})
    data.index = pd.MultiIndex.from_arrays([data.index % 3, data.index % 2])
    idata = quick_fit("y ~ 1", data, weights="w", censored="c", resolution="step", **NORMAL)
    found = pb.residuals(idata)
    assert found.index.equals(data.index) and found.equals(pb.residuals(idata))
    assert stats.kstest(found.iloc[2:], "norm").pvalue > 1e-3
    one = idata.isel(chain=[0], draw=[0])
    exact = (y[:2] - flat(one, "mu_coef")[0]) / flat(one, "sigma")
    assert_allclose(pb.residuals(one).iloc[:2], exact)
    assert pb.simulate(idata).sizes["row"] == 402 and np.isfinite(pb.loo(idata).elpd)


def test_a_value_on_the_end_of_a_density_has_a_finite_residual(quick_fit):
    y = np.r_[0, abs(np.random.default_rng(1).normal(size=99))]
    assert -6 < pb.residuals(quick_fit("y ~ 1", {"y": y}, **CUT))[0] < -2.5
