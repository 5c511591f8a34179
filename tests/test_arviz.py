"""What ArviZ computes from a fit is right, or is refused."""

import arviz as az
import matplotlib
import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from tests.cases import CASES

matplotlib.use("agg")
DATA = CASES["beta"].simulate(60, 1)
pytestmark = pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")


def fit(data=DATA, formula="y ~ x", **options):
    return pb.fit(formula, data, **{"bounds": (10, 50), "seed": 1, "progress": False} | options)


@pytest.mark.parametrize(
    "data",
    [
        DATA.sort_values("y"),
        DATA[DATA.x > -0.5],
        DATA.set_axis(DATA.index % 25),
        DATA.set_index(["g", DATA.index // 8]),
        DATA.set_axis(pd.date_range("2024-01-01", periods=60, tz="Europe/Prague")[::-1]),
        DATA.set_axis(["a", "a", "a (2)", None] * 15),
    ],
    ids=["sorted", "filtered", "repeated", "levels", "zoned", "awkward"],
)
def test_row_means_the_same_everywhere(data, tmp_path):
    first = fit(data, draws=100)
    pb.save(first, tmp_path / "fit.nc", pointwise=True)
    for idata in (first, pb.load(tmp_path / "fit.nc")):
        observed = idata.observed_data["y"]
        assert observed.indexes["row"].is_unique
        others = [pb.simulate(idata), pb.simulate(idata, data), pb.loo(idata).elpd_i]
        others += [
            idata.log_likelihood["y"],
            idata.posterior_predictive["y"],
            idata.constant_data["x"],
        ]
        for other in others:
            assert other.indexes["row"].equals(observed.indexes["row"])
        np.testing.assert_array_equal(observed, data.y)
    if data.index.nlevels == 1 and data.index.dtype.kind == "i" and data.index.is_unique:
        paired = observed + 0 * pb.simulate(idata, data[5:9]).mean(["chain", "draw"])
        np.testing.assert_array_equal(paired, data.y[5:9])


def test_the_ess_of_resampled_draws_counts_their_repeats():
    data = CASES["beta"].simulate(1500, 1, group_sd=0.3, groups=750)
    idata = fit(data, "y ~ x + (1 | g)", method="laplace")
    repeats = np.unique(idata.posterior["phi"].values, return_counts=True)[1]
    worth = repeats.sum() ** 2 / (repeats @ repeats)
    assert worth < 1500
    table = az.summary(idata, var_names="mu_g_effect", kind="diagnostics", round_to="none")
    # Each half of a chain counts for one draw at least.
    assert table["ess_bulk"].median() < 1.3 * worth + 8


def test_arviz_refuses_a_fit_whose_rows_do_not_count_once():
    weighted = fit(DATA.assign(w=1 + DATA.index % 9), weights="w")
    forgetting = pb.update(fit(), CASES["beta"].simulate(20, 2), forget=0.95)
    for idata in (weighted, forgetting, fit(prior_only=True)):
        with pytest.raises((TypeError, KeyError, ValueError), match="log.likelihood"):
            az.loo(idata)
        assert np.isfinite(idata["unweighted_log_likelihood"]["y"][0, 0]).all()
    assert az.loo(fit(DATA.assign(w=1), weights="w")).se > 0


def test_arviz_takes_the_result_of_loo():
    fits = {"slope": fit(), "flat": fit(formula="y ~ 1")}
    results = {name: pb.loo(idata) for name, idata in fits.items()}
    assert type(results["flat"]) is type(az.loo(fits["flat"]))
    assert f"{results['flat'].elpd:.2f}" in str(results["flat"])
    theirs, ours = az.compare(results, round_to="none"), pb.compare(fits)
    assert list(theirs.index) == list(ours.index)
    np.testing.assert_allclose(abs(theirs.elpd_diff.astype(float)), ours.elpd_diff, atol=1e-6)
    np.testing.assert_allclose(theirs.dse.astype(float), ours.dse, rtol=0.02)
    assert az.plot_khat(results["slope"]) is not None
    assert pb.plots.k_hat(fits["slope"], loo=results["slope"]).axes


def test_arviz_does_not_compare_weighted_results_as_if_they_had_no_weights():
    for w in (1 + DATA.index % 9, 0.5 + DATA.index % 2):
        fits = {f: fit(DATA.assign(w=w), f, weights="w") for f in ("y ~ x", "y ~ 1")}
        with pytest.raises((ValueError, TypeError, AttributeError)):
            az.compare({name: pb.loo(idata) for name, idata in fits.items()})


def test_a_prior_only_fit_has_the_prior_groups(tmp_path):
    pb.save(fit(prior_only=True), tmp_path / "fit.nc")
    idata = pb.load(tmp_path / "fit.nc")
    assert idata["prior"]["phi"].equals(idata["posterior"]["phi"])
    # A prior's draw can put every y next to one bound, where ArviZ finds no kernel density.
    assert az.plot_ppc_dist(idata, group="prior_predictive", kind="ecdf", num_samples=5)


def test_arviz_sees_trees_at_their_limit(fit_of):
    idata = fit(max_depth=1, warmup=50, draws=100)
    assert idata.sample_stats["reached_max_treedepth"].all()
    assert not fit_of("beta").sample_stats["reached_max_treedepth"].any()
    found = az.diagnose(idata, show_diagnostics=False, return_diagnostics=True)[1]
    assert found["treedepth"]["n_max"] == 400


def test_a_thinned_fit_works(fit_of, tmp_path):
    whole = fit_of("beta")
    idata = whole.sel(draw=slice(None, None, 5))
    pb.save(idata, tmp_path / "fit.nc")
    for one in (idata, pb.load(tmp_path / "fit.nc")):
        assert pb.summary(one)["mean"]["phi"] == pytest.approx(
            whole.posterior["phi"][:, ::5].mean()
        )
        assert pb.simulate(one, {"x": 0}).shape == (4, 200, 1)
        assert pb.priors(one).equals(pb.priors(whole)) and pb.diagnose(one).checks
        assert pb.loo(one).n_samples == 800
        assert pb.update(one, DATA[:2]).observed_data.sizes["row"] == 202
    pb.report(idata, tmp_path / "page.html")


def test_a_refused_comparison_names_the_rows():
    with pytest.raises(pb.InputError, match=r"Only the first has 2 of 60 rows \(index 7, 9\)"):
        pb.compare({"all": fit(), "some": fit(DATA.drop([7, 9]))})
    gaps = [DATA.assign(x=DATA.x.mask(DATA.index == i)) for i in (3, 4)]
    with pytest.raises(pb.InputError, match=r"first has .*index 4\).*second has .*index 3\)"):
        pb.compare({str(i): fit(data, missing="drop") for i, data in enumerate(gaps)})
