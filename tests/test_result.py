"""The result works with ArviZ as it is, and survives saving."""

import errno
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats import psense_summary
from scipy import stats
from scipy.special import expit

import pybstan as pb
from pybstan.results.record import FORMAT_VERSION
from tests.cases import CASES
from tests.checks import sound_fit

GROUPS = (
    "posterior",
    "sample_stats",
    "observed_data",
    "constant_data",
    "log_prior",
    "log_likelihood",
    "posterior_predictive",
)


def test_arviz_takes_the_result(fit_of):
    import arviz as az
    import matplotlib

    matplotlib.use("agg")
    idata = fit_of("beta")
    assert isinstance(idata, xr.DataTree)
    assert all(idata[name].data_vars for name in GROUPS)
    assert list(az.summary(idata).index) == ["mu_coef[Intercept]", "mu_coef[x]", "phi"]
    assert (psense_summary(idata)["prior"] < 0.05).all()
    loo = az.loo(idata)
    assert loo.elpd == pytest.approx(pb.loo(idata).elpd, abs=0.1)
    assert az.plot_ppc_dist(idata, num_samples=5)


def test_the_log_likelihood_is_scipys_in_the_units_of_y(fit_of):
    data, idata = CASES["beta"].simulate(200, 1), fit_of("beta")
    (a, b), phi = idata.posterior["mu_coef"].values[2, 5], idata.posterior["phi"].values[2, 5]
    mu = expit(a + b * data.x)
    expected = stats.beta.logpdf(data.y, mu * phi, (1 - mu) * phi, 10, 40)
    np.testing.assert_allclose(idata.log_likelihood["y"][2, 5], expected)

    data, idata = CASES["truncated_normal"].simulate(200, 1), fit_of("truncated_normal")
    (a, b), sigma = idata.posterior["mu_coef"].values[2, 5], idata.posterior["sigma"].values[2, 5]
    mu = a + b * data.x
    expected = stats.truncnorm.logpdf(data.y, -mu / sigma, (10 - mu) / sigma, mu, sigma)
    np.testing.assert_allclose(idata.log_likelihood["y"][2, 5], expected)


def test_any_slice_of_a_pointwise_group_equals_the_whole(fit_of):
    for group in GROUPS[-2:]:
        lazy = pickle.loads(pickle.dumps(fit_of("ln3")))[group]["y"]
        picks = [
            {"row": [150, 3, 70]},
            {"chain": 1, "draw": slice(5, 50, 7)},
            {"row": 199, "draw": [9, 2]},
        ]
        parts = [lazy.isel(pick).values for pick in picks]
        for pick, part in zip(picks, parts, strict=True):
            np.testing.assert_allclose(part, lazy.load().isel(pick), rtol=1e-12)


def test_save_load_and_save_again(case, fit_of, tmp_path):
    idata, path = fit_of(case.family), tmp_path / "größe 1.nc"
    pb.save(idata, path)
    loaded = pb.load(path)
    pb.save(loaded, path)
    assert [file.name for file in tmp_path.iterdir()] == [path.name]
    assert type(loaded) is type(idata)
    for again in (loaded, pb.load(path)):
        for name in GROUPS:
            for variable, values in idata[name].data_vars.items():
                part = {"row": slice(3)} if "row" in values.dims else {}
                np.testing.assert_array_equal(again[name][variable].isel(part), values.isel(part))


def test_pointwise_groups_are_written_on_request(fit_of, tmp_path):
    pb.save(fit_of("beta"), tmp_path / "fit.nc", pointwise=True)
    with xr.open_dataset(tmp_path / "fit.nc", group="log_likelihood", engine="h5netcdf") as saved:
        np.testing.assert_array_equal(saved["y"], fit_of("beta").log_likelihood["y"])


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_product([["b", "a"], range(30)], names=["site", None]),
        pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Prague", name="time"),
        pd.Index([f"r{i % 7}" for i in range(60)]),
    ],
    ids=["multi", "zoned", "repeated"],
)
def test_awkward_names_levels_and_indexes_survive_saving(index, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        rng.normal(size=(60, 4)), index, ["mu", "draw", "row", "flow (m³/s)"]
    ).assign(
        chain=rng.uniform(size=60),
        g=["NA", "None", "01", "1", "", "é/ü"] * 10,
        flag=rng.random(60) < 0.5,
        day=pd.date_range("2020-01-01", periods=60, freq="37h"),
        **{"unit/id": np.arange(60) % 5 + 2**40},
    )
    idata = sound_fit(
        "chain ~ mu + draw + row + `flow (m³/s)` + g + flag + day + (1 | `unit/id`)", data
    )
    pb.save(idata, tmp_path / "fit.nc")
    loaded, expected = pb.load(tmp_path / "fit.nc"), pb.predict(idata)
    assert sum(label.startswith("mu_coef[g[") for label in pb.summary(loaded).index) == 5
    assert list(expected.index) == list(index)
    pd.testing.assert_frame_equal(pb.predict(loaded), expected, check_freq=False)
    np.testing.assert_array_equal(pb.predict(loaded, data.astype({"unit/id": float})), expected)


@pytest.fixture
def saved(fit_of, tmp_path):
    pb.save(fit_of("beta"), tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def rewrite(path, old, new):
    with h5py.File(path, "r+") as file:
        file.attrs["pybstan"] = file.attrs["pybstan"].replace(old, new)


@pytest.mark.parametrize(
    "term", ["open('made', 'w')", "I(x.__class__())", "__import__('os')", "I(x[0])"]
)
def test_a_saved_formula_runs_nothing_off_the_list(saved, term, monkeypatch):
    monkeypatch.chdir(saved.parent)
    rewrite(saved, "y ~ x", f"y ~ {term}")
    with pytest.raises(pb.InputError, match="Cannot load"):
        pb.load(saved)
    assert list(saved.parent.iterdir()) == [saved]


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, f'"format_version": {FORMAT_VERSION}', '"format_version": 99')
    with pytest.raises(pb.InputError, match="Upgrade"):
        pb.load(saved)


def test_cut_damaged_and_foreign_files(saved, fit_of):
    whole = saved.read_bytes()
    draw = whole.index(fit_of("beta").posterior["phi"].values[0, 0].tobytes())
    flipped = whole[:draw] + bytes([whole[draw] ^ 1]) + whole[draw + 1 :]
    for content in (whole[: len(whole) // 2], whole[:-10], b"", b"y,x\n1,2\n", flipped):
        saved.write_bytes(content)
        with pytest.raises(pb.InputError, match="cut short, damaged"):
            pb.load(saved)
    xr.Dataset({"t": ("x", [1.0])}).to_netcdf(saved, engine="h5netcdf")
    with pytest.raises(pb.InputError, match="not a pybstan fit"):
        pb.load(saved)


def test_a_full_disk_keeps_the_earlier_file(saved, fit_of, monkeypatch):
    before, other = saved.read_bytes(), fit_of("ln3")

    def half(path, content):
        with path.open("wb") as file:
            file.write(content[:1000])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(OSError, match="No space left.*unchanged"):
        pb.save(other, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_python_survives_a_failed_save(saved):
    script = """
import gc, sys, pybstan as pb
def fail():
    try:
        pb.save(pb.load(sys.argv[1]), sys.argv[1] + "/no folder/fit.nc")
    except pb.InputError as error:
        cycle = error
gc.disable()
fail()
gc.collect()
"""
    done = subprocess.run([sys.executable, "-c", script, saved], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
