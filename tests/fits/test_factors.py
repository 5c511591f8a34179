"""Reference levels, one prior for a factor, and interactions with empty cells."""

import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from tests.checks import sound_fit

NORMAL = {"family": "truncated_normal", "bounds": (None, None)}
CELLS = pd.DataFrame([(a, b) for a in "pqr" for b in "uvw"], columns=["a", "b"])


def simulated(cells, rows=15):
    rng = np.random.default_rng(1)
    data = cells.assign(y=3 * rng.normal(size=len(cells))).loc[cells.index.repeat(rows)]
    return data.assign(y=data.y + rng.normal(size=len(data)), x=rng.normal(size=len(data)))


@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ a / b", "y ~ 0 + a:b"])
@pytest.mark.parametrize("empty", [[0], [4], [1, 3, 8], [1, 2, 3, 6]], ids=str)
def test_each_filled_cell_gets_its_mean_and_an_empty_one_is_refused(formula, empty, tmp_path):
    filled = CELLS.drop(empty)
    data = simulated(filled)
    pb.save(sound_fit(formula, data, **NORMAL), tmp_path / "fit.nc")
    idata = pb.load(tmp_path / "fit.nc")
    assert idata.posterior["mu_coef"].shape[-1] == len(filled)
    # A cell's mean has a standard error of 0.26.
    means = data.groupby(["a", "b"]).y.mean()
    np.testing.assert_allclose(pb.predict(idata, filled)["mean"], means, atol=0.1)
    cell = ":".join(CELLS.loc[empty[0]])
    with pytest.raises(pb.InputError, match=rf"cells {cell}.*index {empty[0]}\b"):
        pb.predict(idata, CELLS)


def test_effects_plots_and_the_report_cope_with_an_empty_cell(tmp_path):
    data = simulated(CELLS.drop([0, 5]))
    idata = sound_fit("y ~ x + a * b", data, **NORMAL)
    with pytest.raises(pb.InputError, match="Pass the other rows as new"):
        pb.effects(idata, "a")
    assert len(pb.effects(idata, "a", data[data.b == "v"])) == 2
    for column in ("x", "a", "b"):
        assert pb.plots.fit(idata, column).axes[0].get_xlabel() == column
    pb.report(idata, tmp_path / "page.html")


def test_many_plots_nested_in_sites_make_one_column_each():
    plots = pd.DataFrame(
        {"a": [f"s{i // 4}" for i in range(200)], "b": [f"p{i}" for i in range(200)]}
    )
    model = prepare(checked_spec("y ~ a / b", **NORMAL), simulated(plots, 3))
    assert (
        np.linalg.matrix_rank(model.designs["mu"].matrix) == len(model.designs["mu"].columns) == 200
    )


def test_a_reference_level_changes_the_contrasts_and_no_prediction():
    data = simulated(CELLS)
    plain, turned = (sound_fit(f"y ~ {a}", data, **NORMAL) for a in ("a", 'C(a, ref="q")'))
    means, new = data.groupby("a").y.mean(), {"a": list("pqr")}
    expected = (means - means["q"])[["p", "r"]]
    np.testing.assert_allclose(pb.summary(turned)["mean"].iloc[1:3], expected, atol=0.1)
    assert list(pb.effects(turned, "a").index) == ["a[p]", "a[r]"]
    np.testing.assert_allclose(*(pb.predict(f, new)["mean"] for f in (plain, turned)), atol=0.05)


def test_one_prior_for_a_factor_yields_to_that_of_one_level():
    priors = {
        "mu_coef[b[w]]": "normal(0, 4)",
        "mu_coef[b]": "normal(0, 3)",
        "mu_coef[a]": "normal(0, 2)",
        "mu_coef": "normal(0, 1)",
    }
    idata = sound_fit('y ~ x + C(a, ref="q") + b', simulated(CELLS), priors=priors, **NORMAL)
    assert list(pb.priors(idata).prior.iloc[1:6]) == [f"normal(0, {s})" for s in (1, 2, 2, 3, 4)]
