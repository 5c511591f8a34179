"""What each picture draws, against calculations made here from the draws and the data."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats
from scipy.special import expit

import pybstan as pb
from pybstan.plots.return_periods import ranks_from_top
from pybstan.plots.style import plain
from pybstan.plots.subsets import written_out
from pybstan.results.fitted import open_fit, thinned
from tests.analysis.reference import law_of
from tests.cases import CASES


def drawn(figure, label):
    axes = figure.axes[0]
    return next(
        a for a in (*axes.lines, *axes.collections, *axes.patches) if a.get_label() == label
    )


def band_at(figure, label, x):
    corners = drawn(figure, label).get_paths()[0].vertices
    heights = corners[corners[:, 0] == x, 1]
    return heights.min(), heights.max()


def footnote(figure):
    return " ".join(figure.get_supxlabel().split())


def draws(idata, name):
    values = idata["posterior"][name].values
    return values.reshape(-1, *values.shape[2:])


@pytest.mark.parametrize("name", pb.plots.__all__)
def test_every_plot_shows_in_a_notebook_and_leaves_the_settings_alone(name, awkward_fit):
    before = repr(matplotlib.rcParams)
    series = Path(__file__).parents[1] / "saved" / "version3_series.nc"
    idata = pb.load(series) if name == "forecast" else awkward_fit("censored")
    figure = getattr(pb.plots, name)(idata, **({"usl": 5} if name == "capability" else {}))
    assert isinstance(figure, Figure)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert repr(matplotlib.rcParams) == before


def test_plots_do_not_load_pyplot():
    code = "import sys, pybstan.plots; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_curve_and_its_bands_are_those_of_the_beta_law(fit_of):
    idata = fit_of("beta")
    figure, phi = pb.plots.fit(idata), draws(idata, "phi")
    x, mean = drawn(figure, "mean").get_xydata()[-1]
    mu = expit(draws(idata, "mu_coef") @ [1, x])
    error = 4 * np.std(40 * mu) / np.sqrt(1000)
    assert mean == pytest.approx(10 + 40 * mu.mean(), abs=error)
    ends = 10 + 40 * np.quantile(mu, (0.025, 0.975))
    assert band_at(figure, "95% interval of the mean", x) == pytest.approx(ends, abs=3 * error)
    law = stats.beta(mu * phi, (1 - mu) * phi, 10, 40)
    below = [law.cdf(end).mean() for end in band_at(figure, "95% of new values", x)]
    assert below == pytest.approx([0.025, 0.975], abs=0.003)
    data = CASES["beta"].simulate(200, 1)
    np.testing.assert_array_equal(drawn(figure, "data").get_xydata(), data[["x", "y"]])


def test_the_band_averaged_over_groups_is_that_of_a_new_group(awkward_fit):
    idata, rng = awkward_fit("groups"), np.random.default_rng(0)
    figure = pb.plots.fit(idata, "x", at={"day": pd.Timestamp("2024-02-01")})
    x = drawn(figure, "mean").get_xdata()[-1]
    day = (pd.Timestamp("2024-02-01") - pd.Timestamp("1970-01-01")).days
    effect = draws(idata, "mu_g_sd")[:, 0] * rng.normal(size=(200, 200))
    mu = expit(draws(idata, "mu_coef") @ [1, day, x] + effect)
    phi = np.exp(draws(idata, "phi_coef") @ [1, x])
    law = stats.beta(mu * phi, (1 - mu) * phi, 10, 40)
    below = [law.cdf(end).mean() for end in band_at(figure, "95% of new values", x)]
    assert below == pytest.approx([0.025, 0.975], abs=0.01)
    assert "day = 2024-02-01" in footnote(figure)
    assert "average over the groups" in footnote(figure)


def test_censored_rows_are_marked_and_rows_of_no_weight_are_left_out(awkward_fit):
    idata = awkward_fit("censored")
    table, figure = open_fit(idata).model.table, pb.plots.fit(idata)
    above = table[table.mark == "right"]
    assert list(drawn(figure, "censored: above").get_xdata()) == list(above.x.repeat(above.n))


def test_the_predictive_check_keeps_point_masses_out_of_its_bins(fit_of):
    y = CASES["zero_one_inflated_beta"].simulate(200, 1).y
    figure = pb.plots.predictive_check(fit_of("zero_one_inflated_beta"))
    edges = drawn(figure, "their median").get_data().edges
    assert (edges[0], edges[-1]) == (10, 50)
    assert drawn(figure, "data").get_ydata().sum() == pytest.approx(
        y.between(10, 50, "neither").mean()
    )
    masses = [line.get_ydata()[0] for line in figure.axes[0].lines if line.get_marker() == "D"]
    assert masses == pytest.approx([(y == 10).mean(), (y == 50).mean()])


def test_return_levels_and_plotting_positions_of_a_uniform(fit_of):
    idata, y = fit_of("uniform"), CASES["uniform"].simulate(200, 1).y
    figure = pb.plots.return_levels(idata, periods=[2, 10])
    lower, upper = draws(idata, "lower"), draws(idata, "upper")
    levels = [np.median(lower + q * (upper - lower)) for q in (0.5, 0.9)]
    assert drawn(figure, "return level").get_ydata() == pytest.approx(levels, abs=0.005)
    assert drawn(figure, "data").get_xydata()[0] == pytest.approx([201, y.max()])


def test_historical_years_under_a_threshold_lengthen_the_record():
    gauged = np.random.default_rng(1).lognormal(5, 0.4, 40).clip(None, 390)
    y = np.r_[gauged, 450, 700, [400] * 98, 900]
    data = pd.DataFrame({"y": y, "under": y == 400, "over": y == 900})
    options = {"family": "ln3", "seed": 1, "progress": False}
    idata = pb.fit("y ~ 1", data[:-1], censored={"under": "left"}, **options)
    period, level = drawn(pb.plots.return_levels(idata), "data").get_data()
    assert list(level) == sorted([*gauged, 450, 700], reverse=True)
    # Two of 140 years pass the threshold, and the gauged ones share the other 138 evenly.
    assert period == pytest.approx(141 / np.r_[1, 2, 2 + np.arange(1, 41) * 138 / 40])
    idata = pb.fit("y ~ 1", data, censored={"under": "left", "over": "right"}, **options)
    assert drawn(pb.plots.return_levels(idata), "data").get_xdata()[0] == pytest.approx(142 / 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_ranks_under_censoring_on_one_side_are_kaplan_and_meiers(sign):
    y, limit = np.random.default_rng(1).normal(size=(2, 200))
    seen, hidden = np.minimum(y, limit), limit < y
    ends = np.sort([sign * seen, sign * np.where(hidden, np.inf, seen)], axis=0)
    value, rank = ranks_from_top(SimpleNamespace(y=sign * seen, low=ends[0], high=ends[1]))
    fitted = stats.ecdf(stats.CensoredData.right_censored(seen, hidden))
    reached = fitted.sf.evaluate(value - 1e-9) if sign > 0 else fitted.cdf.evaluate(-value)
    assert rank == pytest.approx(200 * reached, rel=1e-5)


def test_the_prior_curve_is_the_stated_density():
    priors, data = {"phi": "gamma(4, 0.2)"}, CASES["beta"].simulate(60, 1)
    idata = pb.fit("y ~ x", data, bounds=(10, 50), priors=priors, seed=1, progress=False)
    x, density = drawn(pb.plots.prior_posterior(idata, "phi"), "prior").get_data()
    assert density[x > 5] == pytest.approx(stats.gamma(4, scale=5).pdf(x[x > 5]), rel=0.01)


def test_coefficients_and_effects_draw_their_intervals(fit_of):
    idata, x = fit_of("beta"), CASES["beta"].simulate(200, 1).x.to_numpy()
    a, b = draws(idata, "mu_coef").T[:, :, None]
    slope = (40 * b * expit(a + b * x) * expit(-a - b * x)).mean(axis=1)
    for figure, values in ((pb.plots.coefficients(idata), b), (pb.plots.effect(idata), slope)):
        ends = figure.axes[0].collections[0].get_segments()[0][:, 0]
        assert ends == pytest.approx(np.quantile(values, (0.025, 0.975)), abs=0.35 * values.std())


def test_k_hat_names_the_row_that_sets_the_threshold(fit_of):
    smallest = CASES["ln3"].simulate(200, 1).y.idxmin()
    figure = pb.plots.k_hat(thinned(fit_of("ln3"), 400))
    assert list(drawn(figure, "infinite").get_xdata()) == [smallest]
    assert str(smallest) in [text.get_text() for text in figure.axes[0].texts]


def test_what_is_left_out_is_stated(awkward_fit):
    idata = awkward_fit("groups")
    assert "first 12 of 30 parameters" in footnote(pb.plots.posterior(idata, "mu_g_effect"))
    assert "first 24 of 30 levels" in footnote(pb.plots.fit(idata, "g"))
    picked, remark = written_out(open_fit(idata), 50)
    assert (len(picked), remark) == (50, "A random 50 of the 120 rows are shown.")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: pb.plots.fit(fit, "z"), 'Unknown predictor "z"'),
        (lambda fit: pb.plots.fit(fit, at={"z": 1}), 'Unknown column to hold fixed: "z"'),
        (lambda fit: pb.plots.trace(fit, "sigma"), 'Unknown parameter "sigma"'),
        (lambda fit: pb.plots.posterior(fit, prob=95), "prob must"),
        (lambda fit: pb.plots.return_levels(fit, periods=[1, 10]), "A period must"),
        (lambda fit: pb.plots.effect(fit), "no predictor"),
        (lambda fit: pb.plots.residual_qq(fit, residuals=[0.0]), "for this fit"),
        (lambda fit: pb.plots.fit(pd.DataFrame()), "not a pybstan fit"),
    ],
)
def test_bad_input_is_named(call, message, awkward_fit):
    with pytest.raises(pb.InputError, match=message):
        call(awkward_fit("point masses"))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("$\\{}^_a %", min_size=1, max_size=12).filter(str.strip))
def test_any_name_is_drawn_as_it_is_written(name):
    assert Text()._preprocess_math(plain(name)) == (name, False)


def test_the_qq_plot_pairs_sorted_residuals_with_median_normal_scores(fit_of):
    residuals = pd.Series(np.random.default_rng(0).normal(size=200))
    figure = pb.plots.residual_qq(fit_of("beta"), residuals=residuals)
    x, y = figure.axes[0].lines[-1].get_data()
    assert list(y) == sorted(residuals)
    assert x == pytest.approx(stats.probplot(residuals, fit=False)[0], abs=0.005)


def test_a_predictor_without_a_slope_does_not_hide_the_other_effects():
    data, options = CASES["beta"].simulate(60, 1).assign(t=range(60)), {"progress": False}
    idata = pb.fit("y ~ x + I(t > 30.5)", data, bounds=(10, 50), seed=1, **options)
    figure = pb.plots.effect(idata)
    assert [axes.get_yticklabels()[0].get_text() for axes in figure.axes] == ["x, per unit"]
    assert '"t" is left out' in footnote(figure)


def test_no_curve_is_drawn_for_a_default_prior_that_moves_with_the_threshold(fit_of):
    figure = pb.plots.prior_posterior(fit_of("ln3"))
    assert [axes.get_title() for axes in figure.axes if axes.lines] == ["sigma", "threshold"]
    assert "no simple density" in footnote(figure)


def test_each_level_gets_its_curve_beside_the_limits(quick_data_fit):
    axes = pb.plots.fit(quick_data_fit, "x", by="g", usl=49).axes[0]
    lines = {line.get_label(): line for line in axes.lines}
    for level in ("g0", "g2"):
        x, y = lines[f"g = {level}"].get_data()
        assert y == pytest.approx(
            pb.predict(quick_data_fit, {"x": x, "g": level})["mean"], rel=1e-9
        )
    assert "USL 49" in [text.get_text() for text in axes.texts] and axes.get_ylim()[1] > 49
    assert len(pb.plots.fit(quick_data_fit, "g", by="x").axes[0].collections) == 3
    with pytest.raises(pb.InputError, match="column to draw curves by"):
        pb.plots.fit(quick_data_fit, "x", by="x")


@pytest.fixture(scope="module")
def quick_data_fit():
    data = CASES["beta"].simulate(90, 1, group_sd=0.5, groups=3)
    return pb.fit("y ~ x + g", data, bounds=(10, 50), draws=500, seed=1, progress=False)


def test_the_capability_histogram_draws_the_pooled_density(case, fit_of):
    idata, data = thinned(fit_of(case.family), 100), case.simulate(200, 1)
    figure = pb.plots.capability(idata, usl=data["y"].quantile(0.7))
    x, density = figure.axes[0].lines[0].get_data()
    expected = [law_of(case.family, idata, data["x"]).pdf(y).mean() for y in x[5:-5:16]]
    assert density[5:-5:16] == pytest.approx(expected, abs=0.05 * max(expected))
    assert "out of spec, and Ppk" in " ".join(figure.get_supxlabel().split())


def test_the_control_chart_rings_the_alarms_of_monitor(case, fit_of):
    idata, rows = thinned(fit_of(case.family), 200), case.simulate(40, 2).assign(t=range(40, 0, -1))
    alarms = pb.monitor(idata, rows, risk=0.2)["alarm"]
    top, _ = pb.plots.control_chart(idata, rows, x="t", risk=0.2).axes
    t, y = next(line for line in top.lines if line.get_label() == "alarm").get_data()
    assert sorted(zip(t, y, strict=True)) == sorted(
        zip(rows["t"][alarms], rows["y"][alarms], strict=True)
    )
    band = top.collections[0].get_paths()[0]
    inside = band.contains_points(rows[["t", "y"]][1:-1])
    off_bounds = ~rows["y"][1:-1].isin((10, 50))
    assert list(inside[off_bounds]) == list(~alarms[1:-1][off_bounds])


def test_awkward_fits_have_both_charts(awkward):
    assert pb.plots.control_chart(awkward).axes[1].get_ylabel() == "z"
    assert pb.plots.capability(awkward, lsl=2).axes[0].texts[0].get_text() == "LSL 2"
