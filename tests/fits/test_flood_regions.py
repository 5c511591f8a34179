"""LN3 with pooled thresholds, on simulated regions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pybstan as pb
from pybstan.results.fitted import open_fit
from tests.checks import sound_fit
from tests.report.pages import Page
from tests.series import region

POOLED = ["y ~ (1 | site)", "threshold ~ (1 | site)"]


def floods(idata, sites, **options):
    return pb.quantile(idata, pd.DataFrame({"site": sites}, sites), return_period=100, **options)


@pytest.mark.parametrize(
    ("truth", "more", "options"),
    [
        ({"sigma": 0.3, "multiple": 0}, ["sigma ~ (1 | site)"], {}),
        ({"sigma": 1.0, "multiple": 1, "unlike": 0.1}, [], {}),
        ({"sigma": 0.1, "multiple": -0.5}, [], {}),
        ({"sigma": 0.6, "multiple": 1}, [], {"bounds": (0, None)}),
    ],
)
def test_pooling_is_closer_to_the_truth_than_separate_fits(truth, more, options):
    data, true = region(11, **truth)
    found = floods(sound_fit([*POOLED, *more], data, family="ln3", **options), true.index)
    assert ((found["lower"] < true) & (true < found["upper"])).mean() >= 0.75
    apart = pb.fit_many("y ~ 1", data, by="site", family="ln3", seed=1, progress=False, **options)
    alone = np.array([floods(apart[site], [site])["quantile"].item() for site in true.index])
    errors = [np.sqrt(np.mean(np.log(x / true) ** 2)) for x in (found["quantile"], alone)]
    assert errors[0] < errors[1]


def test_the_likelihood_is_the_documented_one_and_units_change_nothing():
    data, true = region(12, sites=8, unlike=0.2)
    idata = sound_fit(POOLED, data, family="ln3")
    draw = {name: x[0] for name, x in open_fit(idata).draws.items()}
    site = true.index.get_indexer(data.site)
    mu, eta = (draw[f"{p}_coef"] + draw[f"{p}_site_effect"][site, 0] for p in ("mu", "threshold"))
    exact = stats.lognorm(draw["sigma"], np.exp(mu) * np.expm1(eta), np.exp(mu))
    assert_allclose(idata["log_likelihood"]["y"][0, 0], exact.logpdf(data.y))
    scaled = sound_fit(POOLED, data.assign(y=1e4 * data.y), family="ln3")
    assert_allclose(
        floods(scaled, true.index)["quantile"] / 1e4,
        floods(idata, true.index)["quantile"],
        rtol=0.02,
    )


def test_an_ungauged_site_gets_the_regions_distribution_at_its_size(tmp_path):
    data, true = region(13)
    data["area"] = data.site.map(true * np.exp(np.random.default_rng(0).normal(0, 0.1, 20)))
    formulas = ["y ~ log(area) + (1 | site)", POOLED[1]]
    pb.save(sound_fit(formulas, data, family="ln3"), tmp_path / "fit.nc")
    idata, new = pb.load(tmp_path / "fit.nc"), {"site": "ungauged", "area": [100.0, 3000.0]}
    found = pb.quantile(idata, new, return_period=100)
    assert found["new_group"].all() and (found["upper"] < 2 * found["lower"]).all()
    assert ((found["lower"] < new["area"]) & (found["upper"] > new["area"])).all()
    simulated = pb.simulate(idata, new, groups="average").values.reshape(-1, 2)
    average = pb.probability(idata, new, above=np.median(simulated, axis=0), groups="average")
    assert_allclose(average["probability"], 0.5, atol=0.035)
    assert "threshold = exp(mu) * expm1(" in Page(pb.report(idata, tmp_path / "page.html")).text


def test_what_cannot_be_pooled_is_refused():
    data = region(14, sites=4)[0]
    with pytest.raises(pb.InputError, match="unpooled thresholds"):
        pb.fit(POOLED, data, family="ln3", method="gibbs")
    with pytest.raises(pb.InputError, match="must be positive"):
        pb.fit(POOLED, data.assign(y=data.y - 1e4), family="ln3")
