"""What the report says, for every family and for awkward models."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pybstan as pb
from pybstan.reporting import results
from pybstan.results.fitted import groups_of, open_fit
from pybstan.results.result import inference_data
from tests.cases import CASES
from tests.report.pages import HOSTILE, Page

CHECKS = ["Predictive check", "Residuals", "Cross-validation and influential rows", "Appendix"]
APPENDIX = ["Model and priors", "Estimates", "Sampler diagnostics", "How to reproduce it"]
APPENDIX += ["The Stan program"]


@pytest.fixture
def page(tmp_path):
    return lambda idata, **options: Page(
        pb.report(idata, tmp_path / "fit.html", progress=False, **options)
    )


def shortened(idata, draws=25):
    groups = {
        name: g.isel(draw=slice(draws), missing_dims="ignore")
        for name, g in groups_of(idata).items()
    }
    return inference_data(groups, dict(idata.attrs))


def test_every_family_has_every_part(case, fit_of, page):
    found = page(shortened(fit_of(case.family)), usl=7 if case.family == "uniform" else 30)
    assert (found.all("h2")[-4:], found.all("h3")) == (CHECKS, APPENDIX)
    assert ("Effects" in found.all("h2")) == ("x" in case.formula)
    assert "cannot be shown" not in found.text
    assert not re.search(r"\bnan\b", found.text)
    assert len(found.images) >= 7
    assert all(len(image["alt"]) > 20 for image in found.images)


@pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
def test_the_printed_call_reproduces_an_awkward_fit(awkward, page):
    found = page(awkward, lsl=2)
    scope = {"data": open_fit(awkward).model.table}
    exec(next(code for code in found.all("code") if code.startswith("import")), scope)
    assert pb.summary(scope["idata"]).equals(pb.summary(awkward))
    assert ("cannot be shown" in found.text) == open_fit(awkward).model.spec.prior_only
    assert not re.search(r"\bnan\b", found.text)


def test_a_sound_fit_passes_and_gives_the_risk_of_the_beta_law(fit_of, page):
    idata, data = fit_of("beta"), CASES["beta"].simulate(200, 1)
    found = page(idata, lsl=15, usl=40)
    assert re.fullmatch(r"Expect .*% of y values to fall below 15 or above 40.", found.all("h2")[0])
    assert found.all("h2")[1] == "The model passed its checks. That is no verdict on the process."
    a, b = idata["posterior"]["mu_coef"].values.reshape(-1, 2).T[:, :, None]
    mu, phi = expit(a + b * data.x.to_numpy()), idata["posterior"]["phi"].values.reshape(-1, 1)
    law = stats.beta(mu * phi, (1 - mu) * phi, 10, 40)
    percent = 100 * (law.cdf(15) + law.sf(40)).mean(axis=1)
    said = re.search(r"Out of spec ([\d.]+)% 95% interval: ([\d.]+)% to ([\d.]+)%", found.text)
    expected = [percent.mean(), *np.quantile(percent, (0.025, 0.975))]
    assert list(map(float, said.groups())) == pytest.approx(expected, rel=0.005)
    assert f"As recorded, {(~data.y.between(15, 40)).sum()} of 200 rows" in found.text
    assert float(found.row("mu_coef[x]")[1]) == pytest.approx(b.mean(), abs=0.001)


def test_the_answer_is_for_the_population_of_groups_and_by_any_column(awkward_fit, page):
    idata, half = awkward_fit("groups"), pd.Series(["early", "late"], name="half").repeat(60)
    found = page(idata, usl=40, by=half.reset_index(drop=True))
    overall = pb.capability(idata, open_fit(idata).model.table, usl=40, by=True, groups="average")
    assert f"Ppk {overall['ppk'].iloc[0]:.2f} 95%" in found.text
    assert "population of groups (g)" in found.text and "half is not in the model" in found.text
    assert found.row("late")[-1] == f"{(idata['observed_data']['y'][60:] > 40).sum().item()} of 60"
    assert "USL 40" in found.drawn_text()


def test_without_limits_the_effects_come_first(fit_of, page):
    found, effect = page(fit_of("beta")), pb.effects(fit_of("beta"), "x").iloc[0]
    assert found.all("h2")[0] == "How y changes with each predictor"
    assert float(found.rows[1][1]) == pytest.approx(effect["effect"], abs=0.03)
    assert found.rows[1][::3] == ["x, per unit", "over 99%"]


def test_a_vanishing_risk_is_not_written_out(fit_of, page):
    found = page(shortened(fit_of("beta")), usl=49.9999999)
    assert "Expect under 0.001 per million" in found.text
    assert not re.search(r"\de-\d", found.text.partition("Effects The change")[0])


def test_a_failed_computation_comes_first_with_its_way_out(fit_of, page):
    found = page(shortened(fit_of("beta")))
    assert found.all("h2")[0].startswith("Do not rely on this fit")
    assert "Ask for more draws" in found.all("li")[0]


def test_fits_are_ranked_and_a_misfit_is_not_called_a_failed_computation(page):
    nile, options = pb.datasets.load("nile"), {"family": "ln3", "bounds": (0, None), "seed": 1}
    formulas = {"flat": "volume ~ 1", "step": "volume ~ I(year > 1898)"}
    found = page({name: pb.fit(f, nile, progress=False, **options) for name, f in formulas.items()})
    assert found.all("h2")[0].startswith("“step” predicts clearly best.")
    assert found.all("h2")[2:] == ["step", "flat"]
    assert "The computation is sound, but the model may not suit the data." in found.all("h3")
    assert "autocorrelation" in found.text


def test_fits_of_different_rows_say_why_they_are_not_ranked(fit_of, awkward_fit, page):
    found = page({"a": shortened(fit_of("beta")), "b": awkward_fit("prior only")})
    assert found.all("h2")[0] == "These fits cannot be ranked."
    assert '"b" is prior-only' in found.text


def test_an_updated_fit_says_that_one_call_does_not_reproduce_it(fit_of, page):
    updated = pb.update(fit_of("beta"), CASES["beta"].simulate(5, 2), seed=1, progress=False)
    assert "had 1 update with more rows" in page(shortened(updated)).text


def test_names_and_levels_stay_text(awkward_fit, page):
    found = page(awkward_fit("hostile"), title=f"</title>{HOSTILE}")
    assert "script" not in found.tags
    assert found.tags.count("img") == found.tags.count("figure")
    assert found.all("h1") == [f"</title>{HOSTILE}"]
    assert f"mu_coef[{HOSTILE}[=1+1]]" in found.all("th")
    assert {HOSTILE, "=1+1", "$x^$", "$\\frac{$ 価格"} <= found.drawn_text()


def test_an_error_is_raised_and_leaves_the_earlier_file(awkward_fit, tmp_path, monkeypatch):
    path = tmp_path / "fit.html"
    path.write_text("earlier")
    monkeypatch.setattr(results.plots, "fit", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pb.report(awkward_fit("hostile"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lsl": 40, "usl": 15}, "Swap them"),
        ({"usl": np.nan}, "usl must be one finite number"),
        ({"upper": 1}, "Unknown option"),
        ({"idata": {}}, "holds no fit"),
        ({"idata": pd.DataFrame()}, "not a pybstan fit"),
        ({"path": None}, "path must name a file"),
        ({"path": "no/such/folder/fit.html"}, "folder does not exist"),
    ],
)
def test_bad_input_is_named(options, message, awkward_fit, tmp_path):
    with pytest.raises(pb.InputError, match=message):
        pb.report(**({"idata": awkward_fit("hostile"), "path": tmp_path / "fit.html"} | options))
