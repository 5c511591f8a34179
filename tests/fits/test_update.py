"""Recursive updating ends where one fit to all the rows does."""

import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from tests.cases import CASES
from tests.checks import assert_recovers, assert_same_posterior, sound_fit

pytestmark = pytest.mark.filterwarnings("error::pybstan.DiagnosticWarning")
BETA = CASES["beta"]
PRIORS = {"mu_coef[Intercept]": "normal(0, 2)", "mu_coef": "normal(0, 1)", "phi": "lognormal(3, 1)"}


def test_fifty_updates_end_at_the_full_posterior(tmp_path):
    data = BETA.simulate(1100, 1)
    idata, ways = sound_fit("y ~ x", data[:100], priors=PRIORS, **BETA.arguments), []
    for start in range(100, 1100, 20):
        idata = pb.update(idata, data[start : start + 20])
        ways.append(idata.attrs["update"])
        if start % 300 == 0:
            pb.save(idata, tmp_path / "running.nc")
            idata = pb.load(tmp_path / "running.nc")
    assert {"reweighted", "moved"} <= set(ways)
    assert pb.predict(idata).index.equals(data.index)
    assert_same_posterior(idata, sound_fit("y ~ x", data, priors=PRIORS, **BETA.arguments))


def test_every_family_updates(case, fit_of):
    first, new = fit_of(case.family), case.simulate(15, 2)
    updated = pb.update(first, new)
    assert pb.diagnose(updated).ok
    assert updated.attrs["priors"] == first.attrs["priors"]
    assert first.observed_data.sizes["row"] == 200
    whole = sound_fit(case.formula, pd.concat([case.simulate(200, 1), new]), **case.arguments)
    assert_same_posterior(updated, whole, slack=0.05)


def test_a_new_group_and_a_new_minimum_refit(fit_of):
    data = BETA.simulate(120, 3, group_sd=0.5)
    first = sound_fit("y ~ bs(x, df=4) + (1 | g)", data[data.g != "g0"], **BETA.arguments)
    updated = pb.update(first, data[data.g == "g0"])
    assert updated.attrs["update"] == "refitted"
    assert updated.attrs["priors"] == first.attrs["priors"]
    assert "mu_g_effect[g0, Intercept]" in pb.summary(updated).index
    lowered = pb.update(fit_of("ln3"), {"x": -2.0, "y": 4.0})
    assert lowered.attrs["update"] == "refitted"
    assert lowered.posterior["threshold"].max() < 4


def test_forgetting_is_a_fit_with_decaying_weights():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"y": BETA.draw(np.repeat([-1.0, 1.0], [200, 400]), rng)})
    priors = {key: value for key, value in PRIORS.items() if key != "mu_coef"}
    idata = sound_fit("y ~ 1", data[:200], priors=priors, **BETA.arguments)
    for start in range(200, 600, 100):
        idata = pb.update(idata, data[start : start + 100], forget=0.98)
    assert_recovers(idata, {"mu_coef[Intercept]": 1})
    weighted = data.assign(w=0.98 ** np.minimum(np.arange(600)[::-1], 400))
    assert_same_posterior(
        idata, sound_fit("y ~ 1", weighted, weights="w", priors=priors, **BETA.arguments)
    )


def test_bad_rows_are_named(fit_of):
    with pytest.raises(pb.InputError, match=r'"y" is outside.*1 of 2 rows \(index 9\)'):
        pb.update(fit_of("beta"), pd.DataFrame({"x": 0, "y": [20, 70]}, [8, 9]))
    with pytest.raises(pb.InputError, match='column "y"'):
        pb.update(fit_of("beta"), {"x": 0})
    with pytest.raises(pb.InputError, match="forget"):
        pb.update(fit_of("beta"), {"x": 0, "y": 20}, forget=1.5)
