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
    weighted = weighted[weighted.w >= 0.001]
    assert idata.attrs["forgotten_rows"] == 600 - len(weighted) == 258
    assert pb.predict(idata).index.equals(weighted.index)
    assert_same_posterior(
        idata, sound_fit("y ~ 1", weighted, weights="w", priors=priors, **BETA.arguments)
    )


def test_forgetting_leaves_nothing_of_the_first_set_point():
    rng = np.random.default_rng(1)
    options = {"family": "truncated_normal", "bounds": (0, None)}
    first = sound_fit("y ~ 1", {"y": rng.normal(100, 1, 100)}, **options)
    new = pd.DataFrame({"y": rng.normal(200, 1, 400), "w": 0.95 ** np.arange(400)[::-1]})
    later = pb.update(first, new, forget=0.95)
    assert_recovers(later, {"mu_coef[Intercept]": 200, "sigma": 1}, 3)
    fresh = sound_fit("y ~ 1", new[new.w >= 0.001], weights="w", **options)
    assert later.attrs["priors"] == fresh.attrs["priors"]
    assert pb.update(later, new[:5]).attrs["priors"] == fresh.attrs["priors"]


def test_forgotten_rows_lose_their_hold_on_an_edge(tmp_path):
    rng = np.random.default_rng(1)
    first = sound_fit("y ~ 1", {"y": rng.uniform(0, 10, 100)}, family="uniform")
    later = pb.update(first, {"y": rng.uniform(4, 6, 300)}, forget=0.95)
    assert_recovers(later, {"lower": 4, "upper": 6}, 3)
    assert pb.summary(later)["sd"].max() < 0.2

    priors = {"sigma": "lognormal(-0.7, 1)"}
    first = sound_fit("y ~ 1", {"y": 10 + rng.lognormal(1, 0.5, 100)}, family="ln3", priors=priors)
    pb.save(pb.update(first, {"y": 20 + rng.lognormal(1, 0.5, 800)}, forget=0.99), tmp_path / "f")
    later = pb.load(tmp_path / "f")
    assert_recovers(later, {"threshold": 20, "sigma": 0.5}, 3)
    assert pb.priors(later).prior["sigma"] == priors["sigma"]
    assert later.attrs["forgotten_rows"] == 900 - later.observed_data.sizes["row"] == 212


@pytest.mark.parametrize("retired", ["g0", "g2"])
def test_a_level_that_is_wholly_forgotten_lives_on_under_its_prior(retired):
    data = BETA.simulate(600, 5, groups=3).assign(lot=np.arange(600) // 30)
    idata = sound_fit("y ~ x + g + (1 | lot)", data[:150], **BETA.arguments)
    new = data[150:].query("g != @retired")
    for part in (new[:200], new[200:]):
        idata = pb.update(idata, part, forget=0.96)
    assert idata.attrs["forgotten_rows"] == 450 - 170
    assert_recovers(idata, {"mu_coef[x]": 0.5})
    assert "Only the prior holds" in " ".join(pb.diagnose(idata).notes)
    assert "mu_lot_effect[0, Intercept]" not in pb.summary(idata).index
    assert np.isfinite(pb.predict(idata, data[:3])).all(axis=None)


def test_a_stuck_sensor_is_named_once_all_else_is_forgotten(fit_of):
    with pytest.raises(pb.InputError, match='"y" is constant in the 66 rows.*forget='):
        pb.update(fit_of("beta"), {"x": np.arange(99.0), "y": 30}, forget=0.9)


def test_bad_rows_are_named(fit_of):
    with pytest.raises(pb.InputError, match=r'"y" is outside.*1 of 2 rows \(index 9\)'):
        pb.update(fit_of("beta"), pd.DataFrame({"x": 0, "y": [20, 70]}, [8, 9]))
    with pytest.raises(pb.InputError, match='column "y"'):
        pb.update(fit_of("beta"), {"x": 0})
    with pytest.raises(pb.InputError, match="forget"):
        pb.update(fit_of("beta"), {"x": 0, "y": 20}, forget=1.5)
