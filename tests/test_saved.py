"""Fits that earlier releases saved open whole, and give what they gave then."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybstan as pb
from tests.saved.write import recorded, table

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("*.nc"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_fit_keeps_its_draws_priors_summary_and_predictions(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    pb.save(pb.load(path), tmp_path / "again.nc")
    for idata in (pb.load(path), pb.load(tmp_path / "again.nc")):
        found = pb.predict(idata, expected["new"])[["mean", "mean_lower", "mean_upper"]]
        np.testing.assert_allclose(found, expected["predicted"], rtol=1e-9)
        now = recorded(idata)
        assert now["draws"] == pytest.approx(expected.get("draws", now["draws"]), rel=1e-12)
        for name in expected.keys() & {"priors", "summary", "fitted"}:
            tables = (pd.DataFrame(**one[name]) for one in (now, expected))
            pd.testing.assert_frame_equal(*tables, rtol=1e-6)


@pytest.mark.parametrize("name", ["precedence", "kept_intercept", "bare_bar", "measured_groups"])
@pytest.mark.filterwarnings("ignore")
def test_a_formula_that_is_read_differently_today_keeps_its_terms_in_an_update(name, tmp_path):
    old = pb.load(SAVED / f"version1_{name}.nc")
    rows = old["constant_data"].to_dataset()
    rows = rows.to_dataframe().assign(y=old["observed_data"]["y"].values)
    pb.save(pb.update(old, rows[:3], progress=False), tmp_path / "new.nc")
    assert set(pb.summary(pb.load(tmp_path / "new.nc")).index) == set(pb.summary(old).index)


def test_every_format_version_has_a_saved_fit(fit_of):
    version = json.loads(fit_of("beta").attrs["pybstan"])["format_version"]
    assert all(any(SAVED.glob(f"version{v}_*.nc")) for v in range(1, version + 1))


@pytest.mark.parametrize("name", ["reweighted", "forgetting_edges", "stated"])
def test_an_update_of_format_1_refits_under_todays_defaults_and_says_so(name):
    old = pb.load(SAVED / f"version1_{name}.nc")
    family = json.loads(old.attrs["pybstan"])["spec"]["family"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        new = pb.update(old, table(family, 3, 9))
    assert any("refitted to all its rows under today's" in str(one.message) for one in caught)
    assert new.attrs["update"] == "refitted" and new["log_prior"].data_vars
    before, after = pb.priors(old), pb.priors(new)
    stated = before.source == "stated"
    assert after[stated].equals(before[stated])
    assert (after.prior[~stated] != before.prior[~stated]).any()
    rows = new["observed_data"].sizes["row"] + new.attrs["forgotten_rows"]
    assert rows == old["observed_data"].sizes["row"] + 3


@pytest.mark.parametrize("name", ["thresholds", "forgetting"])
def test_a_fit_of_format_1_is_diagnosed_and_reported(name, tmp_path):
    idata = pb.load(SAVED / f"version1_{name}.nc")
    assert pb.diagnose(idata).prior_notes == []
    pb.report(idata, tmp_path / "old.html")
    assert pb.priors(idata).prior["sigma"] in (tmp_path / "old.html").read_text()
