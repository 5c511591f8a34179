"""The subcommands that ask a saved fit, against the API."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybstan as pb
from pybstan.cli import main
from tests.cases import CASES

DATA = CASES["beta"].simulate(160, 1, group_sd=0.5, groups=8)
DATA = DATA.assign(shift=np.resize(["day", "late", "night"], 160), w=1 + DATA.index % 3)
DATA = DATA.assign(site=np.where(DATA.index < 50, "north", "south"))
FORMULA, FIT = "y ~ x + shift + (1 | g)", ["--bounds", "10", "50", "--seed", "1"]


@pytest.fixture(scope="module")
def idata():
    return pb.fit(FORMULA, DATA, bounds=(10, 50), seed=1, progress=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, idata):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    pb.save(idata, "fit.nc")
    return lambda *argv: (main(argv), *capsys.readouterr())


def table(output):
    code, text, errors = output
    assert code == 0, errors
    return pd.read_csv(io.StringIO(text))


def test_pooled_predictions(run, idata):
    found = table(run("predict", "fit.nc", "--pool-by", "shift", "--above", "35"))
    assert list(found["shift"]) == ["day", "late", "night"]
    assert set(found["groups"]) == {"population of groups"}
    assert_allclose(
        found["probability"], pb.probability(idata, above=35, by="shift")["probability"]
    )
    flags = ["--pool-by", "site", "--weights", "w", "--quantile", "0.1", "--quantile", "0.9"]
    found = table(run("predict", "fit.nc", "data.csv", *flags))
    expected = pb.quantile(idata, DATA, q=[0.1, 0.9], by="site", weights="w")["quantile"]
    assert_allclose(found[["quantile_0.1", "quantile_0.9"]], expected.unstack())
    found = table(run("predict", "fit.nc", "--pool", "--content", "0.9", "--groups", "fitted"))
    expected = pb.tolerance(idata, content=0.9, by=True, groups="fitted")
    assert_allclose(found[["tolerance_lower", "tolerance_upper"]], expected)
    found = table(run("predict", "fit.nc", "--r-squared"))
    assert_allclose(found[["r_squared", "lower", "upper"]], pb.r_squared(idata))
    code, _, message = run("predict", "fit.nc", "--pool-by", "site")
    assert code == 2 and "a file of rows with that column" in message


def test_effects_hypotheses_and_windows(run, idata):
    found = table(run("effects", "fit.nc", "shift", "--pairs", "--above", "35"))
    expected = pb.effects(idata, "shift", pairs=True, above=35)
    assert list(found["label"]) == list(expected.index)
    assert_allclose(found[list(expected)], expected)
    found = table(run("hypothesis", "fit.nc", "phi > 20", "mu_coef[x] > 0.5"))
    assert found["probability"][0] == np.mean(idata["posterior"]["phi"].values > 20)
    pd.DataFrame({"shift": ["day", "night"]}).to_csv("new.csv", index=False)
    found = table(run("window", "fit.nc", "x", "new.csv", "--above", "42", "--risk", "0.02"))
    expected = pb.window(idata, "x", {"shift": ["day", "night"]}, above=42, risk=0.02)
    assert list(found["shift"]) == ["day", "night"]
    assert_allclose(found[["lower", "upper"]], expected)
    code, _, message = run("window", "fit.nc", "x", "new.csv", "--above", "11")
    assert code == 0 and "No setting in the fitted range is safe in 2 of 2 rows" in message


def test_an_alarm_has_its_own_exit_code(run):
    readings = pd.DataFrame({"x": 0, "shift": "day", "g": ["g1", "unseen"], "y": [26, 27]})
    readings.to_csv("new.csv", index=False)
    assert not table(run("monitor", "fit.nc", "new.csv"))["alarm"].any()
    readings.assign(y=[26, 50]).to_csv("new.csv", index=False)
    code, text, message = run("monitor", "fit.nc", "new.csv", "--json")
    assert code == 4 and "Alarm in 1 of 2 rows (line 3)" in message
    assert [row["alarm"] for row in json.loads(text)] == [False, True]
    readings.drop(columns="y").to_csv("new.csv", index=False)
    assert run("monitor", "fit.nc", "new.csv")[0] == 2


def test_fit_prints_the_risk(run, idata):
    flags = ["fit", "data.csv", FORMULA, *FIT, "--usl", "40", "--pool-by", "site"]
    expected = pb.capability(idata, usl=40, by=DATA["site"])
    content = json.loads(run(*flags, "--json")[1])
    assert [row["key"] for row in content["capability_by"]] == [{"site": s} for s in expected.index]
    assert_allclose([row["ppk"] for row in content["capability_by"]], expected["ppk"])
    text = run(*flags)[1]
    assert "Risk of y above 40" in text and "population of groups" in text
    assert f"{content['capability']['ppk']:.2f} (" in text and "mu_g_effect" not in text
