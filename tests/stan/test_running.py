"""A fit is quiet, leaves nothing behind, and never returns part of a result."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
from cmdstanpy import CmdStanModel
from threadpoolctl import threadpool_info

import pybstan as pb
from pybstan.engine.layout import lay_out
from pybstan.engine.target import open_target
from pybstan.model.definition import define
from pybstan.model.model import prepare
from pybstan.model.spec import checked_spec
from pybstan.progress import progress_bar
from pybstan.stan import cache, program
from tests.cases import CASES
from tests.stan.test_process import ends

DATA = CASES["beta"].simulate(40, 1)
LONG_FIT = """
import signal, pybstan as pb
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
pb.fit("food_share ~ income", pb.datasets.load("engel"), draws=300_000, progress=False)
"""


def fit(formula="y ~ x", **options):
    return pb.fit(formula, DATA, **({"bounds": (10, 50), "seed": 1} | options))


@pytest.fixture
def scratch(fit_of, tmp_path, monkeypatch):
    fit_of("beta")
    folder = tmp_path / "tëmp, dir"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.chdir(folder)
    return folder


def test_a_new_formula_compiles_nothing_prints_nothing_and_leaves_nothing(
    scratch, monkeypatch, capfd
):
    monkeypatch.setattr(cache, "_compile", lambda *_: pytest.fail("compiled again"))
    capfd.readouterr()
    fit(["y ~ poly(x, 2) + (1 | g)", "phi ~ x"], links={"mu": "probit"}, progress=False)
    assert capfd.readouterr() == ("", "")
    assert list(scratch.iterdir()) == []


def test_sixteen_fits_at_once_equal_the_serial_ones(scratch):
    def draws(seed):
        return fit(seed=seed % 4, progress=False).posterior["phi"].values

    settings = list(warnings.filters), threadpool_info()
    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(draws, range(16)))
    assert (list(warnings.filters), threadpool_info()) == settings
    np.testing.assert_array_equal(together, [draws(seed) for seed in range(4)] * 4)
    assert list(scratch.iterdir()) == []


def test_importing_loads_no_heavy_library():
    code = "import sys, pybstan; print({'numpy', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def sampling():
    """A Python process in mid-fit, and its sampler."""
    python = psutil.Popen([sys.executable, "-c", LONG_FIT], stderr=subprocess.PIPE, text=True)
    while python.poll() is None:
        for child in python.children():
            try:
                if "method=sample" in child.cmdline() and child.cpu_times().user > 0.1:
                    return python, child
            except psutil.Error:
                continue
        time.sleep(0.02)
    return pytest.fail(python.stderr.read())


def test_ctrl_c_leaves_no_process_and_no_file(scratch):
    python, sampler = sampling()
    python.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in python.communicate(timeout=30)[1]
    assert not sampler.is_running()
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_still_ends_python_but_leaves_no_process_and_no_file(scratch, stop):
    python, sampler = sampling()
    python.send_signal(stop)
    python.communicate(timeout=30)
    assert python.returncode == -stop and ends(sampler.pid)
    assert list(scratch.iterdir()) == []


def test_the_users_own_signal_handlers_stay(scratch):
    before = signal.signal(signal.SIGHUP, print), signal.getsignal(signal.SIGTERM)
    fit()
    assert signal.signal(signal.SIGHUP, before[0]) is print
    assert signal.getsignal(signal.SIGTERM) == before[1]


def test_gradients_belong_to_their_own_points():
    layout = lay_out(define(prepare(checked_spec("y ~ x", bounds=(10, 50)), DATA)))
    points = np.random.default_rng(1).normal(size=(5, 3))
    with progress_bar(False) as bar, open_target(layout, bar) as target:
        together = np.column_stack(target.program.gradients(points))
        alone = [np.column_stack(target.program.gradients(point[None])) for point in points]
    np.testing.assert_array_equal(together, np.vstack(alone))


@pytest.mark.parametrize(
    ("method", "call"),
    [("nuts", "sample"), ("laplace", "optimize"), ("advi", "variational"), ("pathfinder",) * 2],
)
def test_cmdstanpy_runs_each_method_and_logs_nothing(method, call, caplog):
    caplog.set_level(logging.DEBUG)
    real = getattr(CmdStanModel, call)
    with mock.patch.object(CmdStanModel, call, autospec=True, side_effect=real) as spy:
        fit(method=method)
    assert spy.called
    logging.getLogger("cmdstanpy").warning("The user's own.")
    assert [r.message for r in caplog.records if r.name == "cmdstanpy"] == ["The user's own."]


def test_a_killed_sampler_is_an_error(scratch):
    python, sampler = sampling()
    sampler.kill()
    assert (
        "StanError: Stan's sample failed, so there is no result"
        in python.communicate(timeout=30)[1]
    )
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("whole_lines", [False, True])
def test_output_that_a_full_disk_cut_short_is_an_error(scratch, monkeypatch, whole_lines):
    def run_then_cut(command, **options):
        result = run(command, **options)
        if "method=sample" in command:
            chain = options["cwd"] / "beta-_2.csv"
            os.truncate(chain, chain.read_bytes().index(b"\n", 20_000) + whole_lines)
        return result

    run = program.run
    monkeypatch.setattr(program, "run", run_then_cut)
    with pytest.raises(pb.StanError, match="may be full"):
        fit()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_disk_that_fills_during_sampling_is_named(scratch, monkeypatch):
    def run_on_a_full_disk(command, **options):
        if "method=sample" in command:
            (options["cwd"] / "beta-_2.csv").symlink_to("/dev/full")
        try:
            return run(command, **options)
        finally:
            (options["cwd"] / "beta-_2.csv").unlink(missing_ok=True)

    run = program.run
    monkeypatch.setattr(program, "run", run_on_a_full_disk)
    with pytest.raises(pb.StanError, match=f"{scratch} may be full.*TMPDIR"):
        fit()
    assert list(scratch.iterdir()) == []
