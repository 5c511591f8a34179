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
from unittest import mock

import numpy as np
import psutil
import pytest
from cmdstanpy import CmdStanModel
from threadpoolctl import threadpool_info

import pybstan as pb
from pybstan.stan import cache, program
from tests.cases import CASES
from tests.stan.test_process import ends

DATA = CASES["beta"].simulate(40, 1)
LONG_FIT = """
import signal, pybstan as pb
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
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


def test_sigterm_leaves_no_process(scratch):
    python, sampler = sampling()
    python.terminate()
    python.communicate(timeout=30)
    assert ends(sampler.pid)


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
