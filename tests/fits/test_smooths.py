"""Fits with s(x): against mgcv on real data, and against simulated truths."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import pybstan as pb
from tests.cases import CASES
from tests.report.pages import Page

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "smooths.json").read_text())
QUIET = {"seed": 1, "progress": False}
NORMAL = {"family": "truncated_normal", "bounds": (None, None)}
pytestmark = pytest.mark.filterwarnings("error::pybstan.DiagnosticWarning")


@pytest.mark.parametrize("name", REFERENCE)
def test_real_curves_agree_with_mgcv(name):
    case = REFERENCE[name]
    options = {"family": case["family"], "bounds": tuple(case["bounds"])}
    idata = pb.fit(case["formulas"], pb.datasets.load(case["data"]), **options, **QUIET)
    draws = pb.predict(idata, case["curve"]["new"], per_draw=True).stack(sample=["chain", "draw"])
    gap = abs(draws.mean("sample") - case["curve"]["mean"])
    assert (gap < np.maximum(case["curve"]["se"], draws.std("sample").values)).all()


def test_every_family_follows_a_curve(case):
    if "x" not in case.formula:
        with pytest.raises(pb.InputError, match="takes no formula"):
            pb.fit("y ~ s(x, period=2)", case.simulate(50, 1), **case.arguments)
        return
    rng = np.random.default_rng(1)
    x = rng.uniform(-3, 3, 500)
    data = pd.DataFrame({"x": x, "y": case.draw(case.intercept + 2 * case.slope * np.cos(x), rng)})
    found = pb.predict(pb.fit("y ~ s(x)", data, **case.arguments, **QUIET), {"x": [-2.5, 0, 2.5]})
    truth = [
        case.draw(np.full(10**5, case.intercept + 2 * case.slope * np.cos(at)), rng).mean()
        for at in (-2.5, 0, 2.5)
    ]
    assert (abs(found["mean"] - truth) < found["mean_upper"] - found["mean_lower"]).all()
    assert found["mean_lower"][1] > found["mean_upper"][[0, 2]].max()


def test_a_straight_level_stays_straight_beside_a_curved_one():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.uniform(0, 6, 400), "m": ["line", "wave"] * 200})
    mean = np.where(data["m"] == "line", 0.3 * data["x"], np.sin(2 * data["x"]))
    idata = pb.fit("y ~ s(x, by=m)", data.assign(y=rng.normal(mean, 0.2)), **NORMAL, **QUIET)
    x = np.linspace(0.2, 5.8, 30)
    line, wave = (pb.predict(idata, {"x": x, "m": m})["mean"] for m in ("line", "wave"))
    assert abs(line - np.polyval(np.polyfit(x, line, 1), x)).max() < 0.03
    assert abs(wave - np.sin(2 * x)).max() < 0.15
    slopes = pb.effects(idata, "x", {"x": [np.pi / 2, np.pi], "m": "wave"}, by="x")["effect"]
    assert_allclose(slopes, [-2, 2], atol=0.4)
    labels = [label for label in pb.summary(idata).index if "s(x)" in label]
    assert labels == ["mu_sds[s(x):m[line]]", "mu_sds[s(x):m[wave]]"]


@pytest.fixture(scope="module")
def seasonal():
    """Dates, groups, a factor of many levels, and a smooth in a sub-model."""
    rng, step = np.random.default_rng(3), np.arange(900)
    data = pd.DataFrame({"day": pd.date_range("2021", periods=900), "z": rng.uniform(-2, 2, 900)})
    data = data.assign(g=step % 9, tool=[f"t{i}" for i in rng.integers(30, size=900)])
    mu = expit(0.8 * np.sin(2 * np.pi * step / 365.25) + rng.normal(0, 0.3, 9)[data["g"]])
    data["y"] = rng.beta(mu * (phi := np.exp(4.5 - 0.5 * data["z"] ** 2)), (1 - mu) * phi)
    formulas = ["y ~ s(day, period=365.25, k=8) + tool + (1 | g)", "phi ~ s(z, k=6)"]
    return data, pb.fit(formulas, data[:850], **QUIET)


def test_a_cycle_and_a_sub_model_are_found_among_groups(seasonal):
    days = pd.Timestamp("2021") + pd.to_timedelta(np.array([0.25, 0.75, 10.25]) * 365.25, "D")
    found = pb.predict(seasonal[1], {"day": days, "z": 0, "tool": "t0"}, groups="typical")
    assert "extrapolated" not in found and found["mean"][0] == pytest.approx(found["mean"][2])
    assert np.diff(logit(found["mean"][:2]))[0] == pytest.approx(-1.6, abs=0.12)
    z = np.array([-1.5, 0, 1.5])
    new = {"day": days[0], "z": z, "tool": "t0"}
    ends = pb.quantile(seasonal[1], new, q=[0.25, 0.75], groups="typical")["quantile"].unstack()
    width, sd = (ends[0.75] - ends[0.25]).to_numpy(), (1 + np.exp(4.5 - 0.5 * z**2)) ** -0.5
    assert_allclose(width / width[1], sd / sd[1], rtol=0.15)


def test_a_smooth_is_saved_updated_exported_and_reported(seasonal, tmp_path):
    data, idata = seasonal
    pb.save(idata, tmp_path / "fit.nc")
    loaded = pb.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(pb.predict(loaded, data[850:]), pb.predict(idata, data[850:]))
    updated = pb.update(loaded, data[850:855], **QUIET)
    assert_allclose(
        pb.predict(updated, data[:9])["mean"], pb.predict(idata, data[:9])["mean"], atol=0.02
    )
    assert "phi_basis = phi_sds[phi_basis_curve] .* phi_basis_z" in pb.stan_code(loaded)
    assert np.isfinite(loaded["log_prior"]["mu_sds"]).all()
    page = Page(pb.report(loaded, tmp_path / "fit.html", usl=0.9, progress=False))
    assert "cannot be shown" not in page.text and page.row("phi_sds[s(z)]")
    assert not any("_basis" in text for text in [*page.all("th"), *filter(None, page.drawn_text())])


def test_other_methods_serve_a_smooth_or_say_so():
    data = CASES["ln3"].simulate(300, 1)
    with pytest.raises(pb.InputError, match='no conditional for the term of "mu_sds"'):
        pb.fit("y ~ s(x)", data, family="ln3", method="gibbs")
    data = CASES["beta"].simulate(300, 1)
    exact = pb.summary(pb.fit("y ~ s(x, k=5)", data, bounds=(10, 50), **QUIET))
    for method in ("metropolis", "laplace", "pathfinder", "advi"):
        with warnings.catch_warnings(record=True, action="always") as doubts:
            found = pb.summary(
                pb.fit("y ~ s(x, k=5)", data, bounds=(10, 50), method=method, **QUIET)
            )
        assert doubts or (abs(found["mean"] - exact["mean"]) < 0.2 * exact["sd"]).all()


def test_the_sd_is_the_prior_spread_about_a_line():
    data = CASES["beta"].simulate(100, 1)
    priors = {
        "mu_sds": "constant(0.5)",
        "mu_coef": "constant(0)",
        "mu_coef[Intercept]": "constant(0)",
    }
    idata = pb.fit(
        "y ~ s(x)",
        data,
        priors=priors | {"sigma": "lognormal(0, 1)"},
        prior_only=True,
        **NORMAL,
        **QUIET,
    )
    assert float((pb.predict(idata, per_draw=True) ** 2).mean()) == pytest.approx(0.25, rel=0.1)
