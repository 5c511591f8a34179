import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybstan as pb
from pybstan.results.fitted import groups_of
from pybstan.results.result import inference_data
from tests.analysis.reference import NEW, law_of, thin
from tests.cases import CASES

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto k")
RANGE = {"bounds": (10, 50)}


@pytest.fixture(scope="module")
def rivals(quick_fit):
    data = CASES["beta_rectangular"].simulate(200, 1)
    return {f: quick_fit("y ~ x", data, family=f, **RANGE) for f in ("triangular", "beta")}


def test_loo_and_compare_equal_arviz(rivals):
    import arviz_stats

    theirs = {name: arviz_stats.loo(idata, pointwise=True) for name, idata in rivals.items()}
    for name, idata in rivals.items():
        for field in ("elpd", "p", "elpd_i", "pareto_k"):
            assert_allclose(pb.loo(idata)[field], theirs[name][field], rtol=1e-6, atol=1e-8)
        # ArviZ's own se divides the variance by n in some releases, and by n - 1 in others.
        assert pb.loo(idata).se == pytest.approx(np.sqrt(200 * np.var(theirs[name].elpd_i.values)))
    found, expected = pb.compare(rivals), arviz_stats.compare(theirs)
    assert list(found.index) == list(expected.index)
    # ArviZ 1.x rounds its table.
    assert_allclose(found["weight"], expected["weight"], atol=0.01)
    first, second = (theirs[name].elpd_i.values for name in found.index)
    assert_allclose(found["elpd_diff"], [0, (first - second).sum()], rtol=1e-5)
    assert_allclose(found["dse"], [0, np.sqrt(200 * np.var(first - second))], rtol=1e-5)
    assert "elpd_loo" in str(pb.loo(rivals["beta"]))


def test_predict_averages_fits_by_their_stacking_weights(rivals):
    weights = pb.compare(rivals)["weight"]
    assert weights.min() > 0.02
    laws = {name: law_of(name, idata, NEW["x"]) for name, idata in rivals.items()}

    def mixed(quantity):
        return sum(weights[name] * quantity(law).mean(axis=0) for name, law in laws.items())

    found = pb.predict(rivals, NEW)
    assert_allclose(found["mean"], mixed(lambda law: law.mean()))
    assert_allclose(mixed(lambda law: law.cdf(found["upper"].values)), 0.975, atol=0.01)
    assert_allclose(mixed(lambda law: law.mean() < found["mean_upper"].values), 0.975, atol=0.006)
    upper = pb.predict(rivals, NEW, prob=0.998)["upper"].values
    assert_allclose(mixed(lambda law: law.cdf(upper)), 0.999, rtol=1e-8)


def with_draws_of(idata, other):
    return inference_data(
        groups_of(idata) | {"posterior": groups_of(other)["posterior"]}, idata.attrs
    )


def test_weighted_rows_count_as_the_rows_written_out(quick_fit):
    data = CASES["beta"].simulate(9, 3).assign(w=[25] * 8 + [0])
    long = data.loc[data.index.repeat(data["w"])]
    formulas = {"flat": "y ~ 1", "slope": "y ~ x"}
    weighted = {n: quick_fit(f, data, weights="w", **RANGE) for n, f in formulas.items()}
    written = {
        n: with_draws_of(quick_fit(f, long, **RANGE), weighted[n]) for n, f in formulas.items()
    }
    pd.testing.assert_frame_equal(pb.compare(weighted), pb.compare(written), rtol=1e-6)
    found = pb.loo(weighted["slope"])
    assert found.n_data_points == 200 and len(found.elpd_i) == 8


@pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
def test_a_forgotten_row_leaves_only_the_power_that_it_still_has(quick_fit):
    data = CASES["beta"].simulate(60, 1)
    first = quick_fit("y ~ x", data[:40], **RANGE)
    idata = pb.update(first, data[40:], forget=0.95, progress=False)
    power = idata.constant_data["discount"].values
    assert power.min() < 0.96
    density = law_of("beta", idata, data["x"]).pdf(data["y"].to_numpy())
    expected = np.log(np.average(density, axis=0, weights=density**-power))
    found = pb.loo(idata)
    sound = found.pareto_k.values < 0.3
    assert sound.mean() > 0.7
    assert_allclose(found.elpd_i[sound], expected[sound], atol=0.03)


@pytest.mark.parametrize(("family", "count"), [("ln3", 1), ("uniform", 2)])
def test_rows_that_set_an_edge_are_flagged(family, count, fit_of):
    y = CASES[family].simulate(200, 1)["y"]
    with pytest.warns(UserWarning, match=f"{count} of 200 rows .* set its edge"):
        found = pb.loo(thin(fit_of(family), 4))
    assert set(np.flatnonzero(np.isinf(found.pareto_k))) == set([y.argmin(), y.argmax()][:count])
    assert found.warning and np.isfinite(found.elpd_i).all()


def test_a_repeated_edge_is_not_flagged(quick_fit):
    data = CASES["uniform"].simulate(50, 1).assign(w=2)
    idata = quick_fit("y ~ 1", data, family="uniform", weights="w")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert np.isfinite(pb.loo(idata).pareto_k).all()


def test_fits_that_measure_different_things_are_refused(quick_fit):
    data = CASES["beta"].simulate(30, 1).assign(w=2, c=["left"] + ["none"] * 29)
    base = quick_fit("y ~ 1", data, **RANGE)
    for words, table, options in (
        ("y differs in 30 of 30 rows", data.assign(y=data["y"] + 1), {}),
        ("30 and 29 rows", data[1:], {}),
        ("weights differ", data, {"weights": "w"}),
        ("censoring differs in 1 of 30", data, {"censored": "c"}),
        ("resolution differs", data, {"resolution": 0.1}),
        ("prior-only", data, {"prior_only": True}),
    ):
        with pytest.raises(pb.InputError, match=words):
            pb.compare({"a": base, "b": quick_fit("y ~ 1", table, **RANGE, **options)})
    data.loc[[3, 4], "y"] = 10
    mass, density = (
        quick_fit("y ~ 1", data, family=family, **RANGE)
        for family in ("zero_inflated_beta", "truncated_normal")
    )
    with pytest.raises(pb.InputError, match=r"point mass .* \(index 3, 4\)"):
        pb.predict({"a": mass, "b": density})
    # The two lost rows have the same y, so only the index shows the difference.
    options = {"family": "zero_inflated_beta", "missing": "drop", **RANGE}
    lost = {
        row: quick_fit("y ~ x", data.assign(x=data["x"].drop(row)), **options) for row in (3, 4)
    }
    with pytest.raises(pb.InputError, match="dropped different rows"):
        pb.compare(lost)
    for senseless in (base, {}, [base]):
        with pytest.raises(pb.InputError, match="dict of fits"):
            pb.compare(senseless)
