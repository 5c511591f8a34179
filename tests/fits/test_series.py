"""Fits with ar(), and their forecasts: against R on real data, and against Gaussian algebra."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pybstan as pb
from pybstan.cli import main
from pybstan.results.fitted import open_fit, thinned
from tests import series
from tests.cases import CASES
from tests.checks import assert_same_posterior, sound_fit
from tests.report.pages import Page

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "series.json").read_text())
NORMAL = {"family": "truncated_normal", "bounds": (None, None)}


@pytest.mark.parametrize("name", REFERENCE)
def test_real_series_agree_with_maximum_likelihood(name):
    case = REFERENCE[name]
    options = {"family": case["family"], "bounds": tuple(case["bounds"])}
    table = pb.summary(sound_fit(case["formulas"], pb.datasets.load(case["data"]), **options))
    for label, (estimate, error) in case["estimates"].items():
        assert abs(table["mean"][label] - estimate) < max(error, table["sd"][label]), label


def test_every_family_finds_its_autocorrelation_and_forecasts_by_it(case):
    data = series.of_case(case, 120, [0.7], 1)
    idata = sound_fit(f"{case.formula} + ar(t)", data, **case.arguments)
    table = pb.summary(idata).loc[["ar[1]", *case.truth]]
    assert ((table["mean"] - [0.7, *case.truth.values()]).abs() < 4 * table["sd"]).all()
    assert table["sd"]["ar[1]"] < 0.12
    new = pd.DataFrame({"t": [120, 122, 5000], "x": 0.5})
    found, paths = pb.predict(idata, new), pb.simulate(idata, new).stack(sample=["chain", "draw"])
    assert (abs(found["mean"] - paths.mean("sample")) < 5 * paths.std("sample") / 63).all()
    assert_allclose(found.iloc[2, :3], pb.predict(idata, new, past=False).iloc[2, :3], rtol=2e-3)
    middle = paths.median("sample").values
    assert_allclose(
        pb.probability(idata, new, above=middle)["probability"],
        (paths.values > middle[:, None]).mean(axis=1),
        atol=0.035,
    )
    scores = pb.residuals(idata)
    assert abs(scores.autocorr()) < 0.3 and 0.8 < scores.std() < 1.2


def test_groups_beside_rows_whose_likelihood_is_not_concave():
    case = CASES["beta_rectangular"]
    data = series.of_case(case, 60, [0.5], 2, series=4, group_sd=0.3)
    found = pb.summary(sound_fit("y ~ x + (1 | g) + ar(t, gr=g)", data, **case.arguments))
    assert abs(found["mean"]["ar[1]"] - 0.5) < 3 * found["sd"]["ar[1]"]


@pytest.fixture(scope="module")
def panel():
    """Two normal AR(2) series of unequal length, shuffled, with a gap just before one's end."""
    rng = np.random.default_rng(4)
    z = np.r_[series.scores([0.5, 0.3], 90, rng), series.scores([0.5, 0.3], 70, rng)]
    data = pd.DataFrame(
        {"t": np.r_[:80, :60, 60:70, 80:90], "g": list("a" * 80 + "b" * 70 + "a" * 10)}
    )
    data = data.sort_values(["g", "t"], ignore_index=True).assign(x=rng.normal(size=160))
    data = data.assign(y=10 + data.x + 2 * z).drop([5, 6, 40, 78]).sample(frac=1, random_state=1)
    old = data.t < np.where(data.g == "a", 80, 60)
    return data[old], data[~old], sound_fit("y ~ x + ar(t, gr=g, p=2)", data[old], **NORMAL)


def conditional(draws, i, past, new):
    """The mean and covariance of y in the rows `new` of one series, in draw i."""
    joint = series.correlations(draws["ar"][i], np.r_[past.t, new.t]) * draws["sigma"][i] ** 2
    (a, b), n = draws["mu_coef"][i], len(past)
    gain = np.linalg.solve(joint[:n, :n], joint[:n, n:]).T
    mean = a + b * new.x.to_numpy() + gain @ (past.y - a - b * past.x).to_numpy()
    return mean, joint[n:, n:] - gain @ joint[:n, n:]


def test_forecasts_are_the_conditional_normals(panel):
    old, _, idata = panel
    new = pd.DataFrame({"t": [80, 83, 110, 60, 61, 30, 80], "g": list("aaabbbc"), "x": 0.4})
    means = pb.predict(idata, new, per_draw=True).values.reshape(-1, 7)
    tails = pb.probability(idata, new, above=13, per_draw=True).values.reshape(-1, 7)
    levels = pb.quantile(idata, new, q=0.01, per_draw=True).values.reshape(-1, 7)
    draws = open_fit(idata).draws
    for i in range(0, 4000, 400):
        for row, name in enumerate("aaabb--"):  # A time in the past, and a new series, have none.
            mean, variance = conditional(draws, i, old[old.g == name], new.iloc[[row]])
            exact = stats.norm(mean[0], np.sqrt(variance[0, 0]))
            assert means[i, row] == pytest.approx(exact.mean(), abs=0.02 * means[:, row].std())
            assert [tails[i, row], levels[i, row]] == pytest.approx([exact.sf(13), exact.ppf(0.01)])
    found = pb.predict(idata, new)
    assert found.attrs["past"] == "given the past where there is one"
    assert (found["upper"] - found["lower"])[:3].is_monotonic_increasing
    assert pb.predict(idata, {"x": 0.4}).attrs["past"] == "long run"
    pooled = pb.probability(idata, new, above=13, by="g")["probability"]
    assert_allclose(pooled, pd.Series(tails.mean(axis=0)).groupby(new.g).mean())
    with pytest.raises(pb.InputError, match=r"whole number of the fit's steps of 1.*80.5"):
        pb.predict(idata, {"t": 80.5, "g": "a", "x": 0})


def test_simulated_paths_have_the_conditional_covariance(panel):
    old, _, idata = panel
    new, draws = pd.DataFrame({"t": [83, 80, 81], "g": "a", "x": [0, 1, -1]}), open_fit(idata).draws
    paths, white = pb.simulate(idata, new).values.reshape(-1, 3), []
    for i in range(0, 4000, 5):
        mean, covariance = conditional(draws, i, old[old.g == "a"], new)
        white.append(np.linalg.solve(np.linalg.cholesky(covariance), paths[i] - mean))
    assert_allclose(np.transpose(white) @ white / 800, np.eye(3), atol=0.2)
    replicated = idata["posterior_predictive"]["y"]
    assert_allclose(replicated.isel(row=[7, 3]), pb.simulate(idata).isel(row=[7, 3]))
    noise = replicated.values.reshape(4000, -1) - draws["mu_coef"] @ [np.ones(len(old)), old.x]
    noise /= draws["sigma"][:, None]
    first, second = (noise[:, (old.t == t) & (old.g == "b")].ravel() for t in (20, 21))
    expected = np.mean(draws["ar"][:, 0] / (1 - draws["ar"][:, 1]))
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(expected, abs=0.05)


def test_each_reading_is_scored_given_those_before_it(panel):
    old, later, idata = panel
    few = thinned(idata, 40)
    found, draws, both = pb.monitor(few, later), open_fit(few).draws, pd.concat([old, later])
    for label, row in later[:6].iterrows():
        past = both[(both.g == row.g) & (both.t < row.t)]
        each = [conditional(draws, i, past, later.loc[[label]]) for i in range(40)]
        below = np.mean([stats.norm.cdf(row.y, mean, np.sqrt(v[0])) for mean, v in each])
        assert found["p_below"][label] == pytest.approx(below)
    assert_allclose(pb.monitor(few, both)["z"], np.r_[pb.monitor(few)["z"], found["z"]])
    assert_allclose(pb.monitor(few)["z"], pb.residuals(few), atol=1e-9)
    assert_allclose(
        pb.monitor(few, later, past=False)["z"], pb.monitor(few, later[["x", "y"]])["z"]
    )
    with pytest.raises(pb.InputError, match="repeats a time"):
        pb.monitor(few, pd.concat([later, later[:1]]))


@pytest.mark.parametrize("rows", ["one", "many", "a gap"])
def test_an_update_extends_the_series(panel, rows):
    old, later, idata = panel
    next_one = later[(later.g == "b") & (later.t == 60)]
    new = {"one": next_one, "many": later, "a gap": next_one.assign(g="a", t=78)}[rows]
    updated = pb.update(idata, new, progress=False)
    assert rows == "many" or (updated.attrs["update"] == "reweighted") == (rows == "one")
    whole = sound_fit("y ~ x + ar(t, gr=g, p=2)", pd.concat([old, new]), **NORMAL)
    assert_same_posterior(updated, whole, slack=0.05)
    ahead = {"t": 90, "g": ["a", "b"], "x": 0}
    assert_allclose(*(pb.predict(one, ahead)["mean"] for one in (updated, whole)), atol=0.1)
    with pytest.raises(pb.InputError, match="repeats a time"):
        pb.update(updated, new)


def test_forgetting_follows_a_change_in_the_autocorrelation():
    rng = np.random.default_rng(5)
    y = np.r_[series.scores([-0.5], 300, rng), series.scores([0.7], 300, rng)]
    data = pd.DataFrame({"t": np.arange(600), "y": y})
    updated = pb.update(sound_fit("y ~ ar(t)", data[:300], **NORMAL), data[300:], forget=0.98)
    found = pb.summary(updated).loc["ar[1]"]
    assert abs(found["mean"] - 0.7) < 3 * found["sd"] < 0.5


def test_a_censored_last_value_forecasts_by_its_truncated_normal():
    rng = np.random.default_rng(6)
    data = pd.DataFrame({"t": np.arange(60), "y": series.scores([0.8], 60, rng), "over": False})
    data.loc[59, ["y", "over"]] = [0.5, True]
    priors = {
        "mu_coef[Intercept]": "constant(0)",
        "ar": "constant(0.8)",
        "sigma": "lognormal(0, 0.001)",
    }
    idata = sound_fit("y ~ ar(t)", data, censored={"over": "right"}, priors=priors, **NORMAL)
    centre = 0.8 * data.y[58]
    last = stats.truncnorm((0.5 - centre) / 0.6, np.inf, centre, 0.6)
    found = pb.probability(idata, {"t": 60}, above=1.5)["probability"][0]
    assert found == pytest.approx(last.expect(lambda z: stats.norm.sf(1.5, 0.8 * z, 0.6)), rel=0.08)
    assert_allclose(idata["posterior"]["ar"], 0.8)
    with pytest.raises(pb.InputError, match=r"1 of 60 rows.*too noisy for loo"):
        pb.loo(idata)
    with pytest.raises(pb.InputError, match="cannot discount"):
        pb.update(idata, {"t": 60, "y": 0.1, "over": False}, forget=0.9)


def test_the_default_prior_is_flat_over_the_stationary_region():
    data = pd.DataFrame({"t": np.arange(30), "y": np.random.default_rng(0).normal(size=30)})
    idata = sound_fit("y ~ ar(t, p=3)", data, prior_only=True, draws=2000, **NORMAL)
    box = np.random.default_rng(1).uniform(-1, 1, (40_000, 3)) * [3, 3, 1]
    stationary = box[[np.abs(np.roots([1, *-ar])).max() < 1 for ar in box]]
    drawn, levels = open_fit(idata).draws["ar"], [0.1, 0.5, 0.9]
    assert_allclose(np.quantile(drawn, levels, 0), np.quantile(stationary, levels, 0), atol=0.12)
    assert pb.predict(idata, {"t": 30}).attrs["past"] == "long run"


def test_the_note_names_the_term_and_then_the_missing_lag():
    rng = np.random.default_rng(7)
    data = pd.DataFrame({"day": np.arange(400), "y": series.scores([0.3, 0.5], 400, rng)})
    notes = {
        term: " ".join(pb.diagnose(sound_fit(f"y ~ day{term}", data, **NORMAL)).notes)
        for term in ("", " + ar(day)", " + ar(day, p=2)")
    }
    assert "Add ar(day) to the first formula" in notes[""]
    assert "Raise p= in ar() to 2" in notes[" + ar(day)"]
    assert notes[" + ar(day, p=2)"] == ""


def test_loo_prefers_the_series_by_its_one_step_scores(panel):
    old, _, idata = panel
    table = pb.compare({"plain": sound_fit("y ~ x", old, **NORMAL), "series": idata})
    assert table.index[0] == "series" and table["elpd_diff"].iloc[1] > 3 * table["dse"].iloc[1]
    within = special.logsumexp(idata["log_likelihood"]["y"].values, axis=(0, 1), b=1 / 4000).sum()
    assert 2 < within - table["elpd"].iloc[0] < 8  # About its five parameters.


def test_groups_save_report_and_the_command(tmp_path):
    data = series.of_case(CASES["beta"], 160, [0.6], 8, series=8, group_sd=0.5)
    data["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.t, "D")
    idata = sound_fit("y ~ x + (1 | g) + ar(t, gr=g)", data, bounds=(10, 50))
    pb.save(idata, tmp_path / "fit.nc")
    new = pd.DataFrame({"t": pd.Timestamp("2020-01-21"), "g": ["g1", "new"], "x": 0.0})
    found = pb.predict(idata, new)
    assert pb.load(tmp_path / "fit.nc").attrs["ar_step"] == "1 day"
    pd.testing.assert_frame_equal(found, pb.predict(pb.load(tmp_path / "fit.nc"), new))
    average = pb.predict(idata, new, groups="average")
    paths = pb.simulate(idata, new, groups="average").stack(sample=["chain", "draw"])
    assert (abs(average["mean"] - paths.mean("sample")) < 5 * paths.std("sample") / 63).all()
    assert not pb.monitor(idata, new.assign(y=25))["alarm"].any()
    text = Page(pb.report(idata, tmp_path / "page.html", usl=45)).text
    assert all(words in text for words in ("Forecast", "steps t of 1 day", "ar_log_ratios"))
    assert [axes.get_title() for axes in pb.plots.forecast(idata, new).axes] == ["g1", "new"]
    new.to_csv(tmp_path / "new.csv", index=False)
    command = ["predict", *(str(tmp_path / name) for name in ("fit.nc", "new.csv"))]
    for flags, expected in (([], found), (["--no-past"], pb.predict(idata, new, past=False))):
        assert main([*command, *flags, "--out", str(tmp_path / "out.csv")]) == 0
        written = pd.read_csv(tmp_path / "out.csv")
        assert_allclose(written["mean"], expected["mean"], rtol=1e-5)
        assert set(written["past"]) == {expected.attrs["past"]}
