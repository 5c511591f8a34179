import multiprocessing
import os
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybstan as pb
from pybstan.many.keys import file_stem
from pybstan.results.record import read_record
from tests.cases import CASES

pytestmark = pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
DATA = CASES["beta"].simulate(90, 1, group_sd=0.5, groups=3)
OPTIONS = {"bounds": (10, 50), "draws": 100, "chains": 2, "progress": False}


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("PYBSTAN_CORES", "1")


def many(data=DATA, formula="y ~ x", **options):
    return pb.fit_many(formula, data, **({"by": "g", "seed": 1} | OPTIONS | options))


def draws(fits):
    return {key: fit["posterior"]["mu_coef"].values.tolist() for key, fit in fits.items()}


@pytest.fixture(scope="module")
def serial():
    with ThreadPoolExecutor(1) as pool:
        return many(executor=pool)


def test_each_fit_is_that_of_its_own_rows(serial):
    assert list(serial) == ["g0", "g1", "g2"]
    seeds = {key: read_record(fit.attrs).run.seed for key, fit in serial.items()}
    assert len(set(seeds.values())) == 3
    alone = pb.fit("y ~ x", DATA[DATA["g"] == "g1"], seed=seeds["g1"], **OPTIONS)
    assert draws({"g1": alone})["g1"] == draws(serial)["g1"]
    table = serial.summary()
    assert table.index.names == ["g", "label"]
    np.testing.assert_array_equal(table.loc["g1", "mean"], pb.summary(alone)["mean"])


def test_draws_do_not_depend_on_the_other_groups(serial):
    last = DATA[DATA["g"] == "g2"]
    assert draws(many(last, "y ~ .", by=["g"])) == {("g2",): draws(serial)["g2"]}
    assert draws(many(last, seed=2))["g2"] != draws(serial)["g2"]


def test_threads_and_processes_give_the_same_draws(serial, monkeypatch):
    monkeypatch.setenv("PYBSTAN_CORES", "2")
    spawn = multiprocessing.get_context("spawn")
    for pool in (ThreadPoolExecutor(3), ProcessPoolExecutor(1, spawn)):
        with pool:
            assert draws(many(executor=pool)) == draws(serial)
    assert os.environ["PYBSTAN_CORES"] == "2"


def test_a_dask_worker_killed_midway_loses_nothing(serial, tmp_path):
    from distributed import Client, LocalCluster, WorkerPlugin

    class DiesOnce(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 2 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        Client(cluster) as dask,
    ):
        dask.register_plugin(DiesOnce())
        assert draws(many(executor=dask)) == draws(serial)
    assert (tmp_path / "killed").exists()


def test_bad_groups_stop_nothing_and_there_is_one_warning():
    data = pd.concat([DATA, DATA[:1].assign(g="tiny")], ignore_index=True)
    data.loc[0, "y"] = 99
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fits = many(data)
    assert [warning.category for warning in caught] == [pb.DiagnosticWarning]
    assert "2 of 4 groups could not be fitted (g0, tiny)" in str(caught[0].message)
    assert list(fits) == list(fits.problems) == ["g1", "g2"]
    assert not fits.summary()["ok"].any()
    assert "outside bounds" in fits.failures["g0"] and "Too few rows" in fits.failures["tiny"]
    assert many(data[-1:]).summary().empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "h"}, 'Unknown column "h"'),
        ({"by": []}, "by="),
        ({"formula": "y ~ z"}, 'Unknown column "z"'),
        ({"links": {"mu": "square"}}, "Unknown link"),
        ({"priors": {"mu_coef[z]": "normal(0, 1)"}}, r"mu_coef\[z\]"),
        ({"method": "gibbs"}, "cannot fit"),
        ({"tune": 5}, "Unknown option"),
        ({"executor": 2}, "executor="),
        ({"out": __file__}, "folder"),
        ({"data": DATA[:0]}, "no rows"),
    ],
)
def test_bad_options_raise_at_once(options, message):
    with pytest.raises(pb.InputError, match=message):
        many(**({"executor": Executor()} | options))


def test_rows_without_a_key_are_not_dropped_silently():
    data = DATA.assign(g=DATA["g"].where(DATA["g"] == "g0"))
    with pytest.raises(pb.InputError, match='60 of 90 rows.*missing="drop"'):
        many(data)
    fits = many(data, missing="drop")
    assert (list(fits), fits.dropped) == (["g0"], 60)


def test_a_rerun_does_only_what_is_missing_damaged_or_changed(tmp_path):
    first = many(out=tmp_path, seed=None)
    (tmp_path / f"{file_stem('g0')}.nc").unlink()
    damaged = tmp_path / f"{file_stem('g1')}.nc"
    damaged.write_bytes(damaged.read_bytes()[:3000])
    second = many(out=tmp_path, seed=None)
    assert (second.reused, draws(second), second.problems) == (
        ("g2",),
        draws(first),
        first.problems,
    )

    changed = DATA[1:].assign(unused=1).reset_index(drop=True)
    third = many(changed, out=tmp_path, seed=None)
    assert third.reused == ("g1", "g2")
    assert list(third["g1"]["constant_data"]["index"].values) == list(range(0, 89, 3))

    one, options = DATA[DATA["g"] == "g1"], {"out": tmp_path, "seed": None}
    for change in ({"draws": 101}, {"priors": {"phi": "gamma(2, 0.1)"}}, {"seed": 5}):
        options |= change
        assert many(one, **options).reused == ()


def test_fits_are_saved_as_they_come_and_an_interrupt_cancels_the_rest(tmp_path, monkeypatch):
    class OnlyTheFirst(Executor):
        futures = ()

        def submit(self, call, *arguments):
            self.futures += (Future(),)
            if len(self.futures) == 1:
                self.futures[0].set_result(call(*arguments))
            return self.futures[-1]

    def interrupt(bar, steps=1):
        if bar.bar.total == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("pybstan.progress.Progress.advance", interrupt)
    with pytest.raises(KeyboardInterrupt):
        many(out=tmp_path, executor=(executor := OnlyTheFirst()))
    assert [path.stem for path in tmp_path.glob("*.nc")] == [file_stem("g0")]
    assert [future.cancelled() for future in executor.futures] == [False, True, True]


def test_keys_of_mixed_types_get_their_own_files_inside_the_folder(tmp_path):
    data = DATA.assign(g=DATA["g"].astype(object).map({"g0": 1, "g1": "1", "g2": "../x"}))
    assert set(many(data, out=tmp_path / "fits")) == {1, "1", "../x"}
    assert [path.parent.name for path in tmp_path.rglob("*.nc")] == ["fits"] * 3


@settings(derandomize=True, max_examples=50)
@given(st.sets(st.text() | st.integers() | st.tuples(st.text(), st.text())))
def test_file_names_are_safe_and_distinct(keys):
    keys |= {"../x", "a/b", "a_b", "A", "a", 1, "1", "", "x" * 500, "x" * 501, ("a", "b"), "a / b"}
    names = {file_stem(key).lower() for key in keys}
    assert len(names) == len(keys)
    assert all(len(name) < 64 and name.isascii() and name[0].isalnum() for name in names)
    assert all(name.replace("-", "").replace("_", "").isalnum() for name in names)


SCRIPT = """
import pandas as pd, pybstan as pb
print("started")
data = pd.read_pickle("data.pkl")
pb.fit_many("y ~ x", data, by="g", seed=1, out="fits", **{options})
"""


def test_a_script_without_a_guard_works_and_ctrl_c_leaves_nothing(serial, tmp_path):
    later = [DATA.assign(g=f"later{i}") for i in range(200)]
    pd.concat([DATA, *later]).to_pickle(tmp_path / "data.pkl")
    (tmp_path / "script.py").write_text(SCRIPT.format(options=OPTIONS))
    (scratch := tmp_path / "scratch").mkdir()
    script = subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env=os.environ | {"PYBSTAN_CORES": "2", "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    paths = {key: tmp_path / "fits" / f"{file_stem(key)}.nc" for key in serial}
    while not all(path.exists() for path in paths.values()):
        assert script.poll() is None, script.stderr.read()
        time.sleep(0.05)
    children = psutil.Process(script.pid).children(recursive=True)
    script.send_signal(signal.SIGINT)
    out, err = script.communicate(timeout=60)
    assert (out, err.splitlines()[-1], err.count("Traceback")) == (
        "started\n",
        "KeyboardInterrupt",
        1,
    )
    assert len(children) >= 2
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(children, 2)[1])
    assert not list(scratch.iterdir())
    assert draws({key: pb.load(path) for key, path in paths.items()}) == draws(serial)
