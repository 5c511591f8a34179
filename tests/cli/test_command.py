import csv
import inspect
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybstan as pb
from pybstan.cli import arguments, main
from pybstan.cli.terminal import with_flags
from pybstan.cli.text import fit_text
from pybstan.errors import advice, message_of
from pybstan.families import FAMILIES
from pybstan.methods import METHODS
from pybstan.rounding import figure
from tests.cases import CASES

LEVELS = {"g0": "=1+1", "g1": "NA", "g2": "01", "g3": "1"}
DATA = CASES["beta"].simulate(120, 1, group_sd=0.5, groups=4).replace({"g": LEVELS})
FIT = ["fit", "data.csv", "y ~ x + g", "--bounds", "10", "50", "--seed", "1"]
SHORT = ["--draws", "20", "--chains", "2"]


@pytest.fixture(scope="module")
def idata():
    return pb.fit("y ~ x + g", DATA, bounds=(10, 50), seed=1, progress=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, idata):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYBSTAN_CORES", "1")
    DATA.to_csv("data.csv", index=False)
    pb.save(idata, "fit.nc")
    return lambda *argv: (main(argv), *capsys.readouterr())


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_flags_are_the_options_of_fit():
    keywords = set(inspect.signature(pb.fit).parameters) - {
        "formula",
        "data",
        "executor",
        "method_options",
    }
    own = {name: option for method in METHODS.values() for name, option in method.options.items()}
    assert set(arguments.FIT_OPTIONS) == keywords | set(own)
    assert all(
        arguments.FIT_OPTIONS[name].get("type", bool) is option.kind for name, option in own.items()
    )
    assert (set(arguments.METHODS), set(arguments.FAMILIES)) == (set(METHODS), set(FAMILIES))


def test_help_imports_no_numpy():
    code = "import sys; from pybstan.cli import main; main(['fit', '-h']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "--bounds LOWER UPPER" in out and "numpy" not in out.split()


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        (["--bounds", "-1e-3", "1E2"], "bounds", [-0.001, 100]),
        (["--bounds", "-inf", "None"], "bounds", [-np.inf, None]),
        (["--bounds", "-.5", "top"], "bounds", [-0.5, "top"]),
        (["--link", "mu=probit", "--link", "phi=log"], "links", {"mu": "probit", "phi": "log"}),
        (["--prior", "b[bs(x, df=5)]=normal(0, 1)"], "priors", {"b[bs(x, df=5)]": "normal(0, 1)"}),
        (["--resolution", "0.1"], "resolution", 0.1),
        (["--no-progress"], "progress", False),
    ],
)
def test_flag_values(flags, name, value):
    assert getattr(arguments.parser().parse_args(["fit", "t", "y ~ x", *flags]), name) == value


def test_fit_gives_the_numbers_of_the_api(run, idata):
    code, out, _ = run(*FIT, "--json", "--out", "new.nc")
    content, expected = strict(out), pb.summary(idata)
    assert (code, content["ok"], content["rows"], content["seed"]) == (0, True, 120, 1)
    assert content["summary"] == expected.to_dict("index")
    assert pb.summary(pb.load("new.nc")).equals(expected)


def test_a_subtracted_column_is_left_out(run):
    out = run("fit", "data.csv", "y ~ . - g", *FIT[3:], *SHORT, "--json")[1]
    assert list(strict(out)["summary"]) == ["mu_coef[Intercept]", "mu_coef[x]", "phi"]


def test_a_fit_that_fails_its_diagnostics_exits_3_and_is_still_written(run):
    fixed = ["--prior", "phi=constant(20)"]
    code, out, _ = run(*FIT, *SHORT, *fixed, "--json", "--out", "bad.nc")
    assert (code, strict(out)["ok"], strict(out)["summary"]["phi"]["r_hat"]) == (3, False, None)
    code, out, err = run("predict", "bad.nc")
    assert (code, len(out.splitlines())) == (3, 121) and "cannot be trusted" in err


def test_the_text_has_priors_dropped_rows_seed_and_verdict(run):
    data = CASES["beta"].simulate(200, 1, group_sd=0.5, groups=20)
    data.assign(x=data["x"].where(data.index > 2)).to_csv("data.csv", index=False)
    flags = ["--bounds", "10", "50", "--missing", "drop", "--prior", "phi=gamma(2, 0.1)", *SHORT]
    code, out, _ = run("fit", "data.csv", "y ~ x + (1 | g)", *flags, "--out", "new.nc")
    saved = pb.load("new.nc")
    assert code == 3 and out == fit_text(saved, pb.diagnose(saved)) + "\n"
    seed = json.loads(pb.load("new.nc").attrs["pybstan"])["run"]["seed"]
    for part in (
        "197 (3 with",
        "phi ~ gamma(2, 0.1)",
        f"seed {seed}",
        "20 effects of single groups are left out",
        "cannot be trusted",
    ):
        assert part in out


@settings(derandomize=True)
@given(st.floats(-1e9, 1e9), st.integers(-200, 200))
def test_figures_keep_their_digits_at_any_scale(distance, power):
    sd = 3.0 * 10.0**power
    text = figure(distance * sd, sd)
    assert abs(float(text) - distance * sd) <= sd / 100 and len(text) < 24


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (FIT[:3], "(line 2, 3, 4, 5, 6 and 115 more)"),
        (FIT[:3], "pass --bounds 0 100"),
        ([*FIT, "--link", "probit"], "PARAMETER=LINK"),
        ([*FIT, "--thin", "2"], "thin"),
        ([*FIT, "--draws", "many"], "--draws"),
        ([*FIT, "--pool-by", "g"], "--report"),
        ([*FIT, "--lsl", "3", "--usl", "2", "--report", "r.html"], "smaller"),
        (["fit", "absent.csv", "y ~ x"], "no such file"),
        (["fit", "data.csv", "y ~ . - gg"], 'Unknown column "gg"'),
        (["predict", "data.csv"], "Cannot load"),
        (["compare", "fit.nc"], "two or more"),
        ([], "COMMAND"),
    ],
)
def test_bad_input_is_one_message_and_exit_2(run, argv, message):
    code, out, err = run(*argv)
    assert (code, out, len(err.splitlines())) == (2, "", 1) and message in err


@pytest.mark.parametrize(
    ("message", "python", "command"),
    [
        (advice("{bounds}.", bounds=(0.0, None)), "bounds=(0, None).", "--bounds 0 none."),
        (advice("{bounds:(floor, None)}"), "bounds=(floor, None)", "--bounds floor none"),
        (advice("pass {missing:drop}"), 'pass missing="drop"', "pass --missing drop"),
        (advice("{links}", links={"mu": "log"}), 'links={"mu": "log"}', "--link mu=log"),
        (
            advice("{resolution}, {max_depth!s}"),
            "resolution=, max_depth",
            "--resolution, --max-depth",
        ),
        ("seed=3 {q} " + advice("{q}") + " q=", "seed=3 {q} q= q=", "seed=3 {q} --quantile q="),
    ],
)
def test_a_message_carries_its_options(message, python, command):
    error = pickle.loads(pickle.dumps(pb.InputError(message)))
    assert (str(error), with_flags(message_of(error))) == (python, command)


@pytest.mark.parametrize(
    "argv",
    [
        [*FIT, "--out", "./data.csv"],
        [*FIT, "--out", "soft.csv"],
        [*FIT, "--report", "hard.csv"],
        [*FIT, "--out", "a", "--report", "./a"],
        [*FIT, "--out", "absent/a.nc"],
        [*FIT, "--out", "."],
        [*FIT, "--by", "g", "--out", "fit.nc"],
        ["predict", "fit.nc", "data.csv", "--out", "soft.csv"],
        ["predict", "fit.nc", "--out", "fit.nc"],
        ["report", "fit.nc", "--out", "fit.nc"],
    ],
)
def test_outputs_are_checked_first_and_never_replace_an_input(run, argv, tmp_path, monkeypatch):
    (tmp_path / "soft.csv").symlink_to("data.csv")
    (tmp_path / "hard.csv").hardlink_to("data.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.delattr("pybstan.fitting.fit_checked")
    code, _, err = run(*argv)
    assert code == 2 and "Cannot write" in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_stan_error_or_a_failed_write_exits_1(run, monkeypatch, tmp_path):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "old.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    code, _, err = run("predict", "fit.nc", "--out", "old.csv")
    assert (code, (tmp_path / "old.csv").read_text()) == (1, "old") and "No space" in err
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    code, _, err = run("setup", "--cmdstan")
    assert code == 1 and "no CmdStan" in err


def test_predict_puts_results_beside_the_input_and_text_stays_text(run, idata, tmp_path):
    (tmp_path / "new.csv").write_text("g,x,lower,@note\n=1+1,-1.5,a,-2+3\nNA,0,b,\n01,1,c,007\n")
    code, out, _ = run("predict", "fit.nc", "new.csv")
    header, *rows = csv.reader(io.StringIO(out))
    expected = pb.predict(idata, pd.DataFrame({"g": ["=1+1", "NA", "01"], "x": [-1.5, 0, 1]}))
    assert (code, header) == (0, ["g", "x", "input_lower", "'@note", *expected.columns])
    assert [row[:4] for row in rows] == [
        ["'=1+1", "-1.5", "a", "'-2+3"],
        ["NA", "0", "b", ""],
        ["01", "1", "c", "007"],
    ]
    assert [[float(cell) for cell in row[4:]] for row in rows] == expected.to_numpy().tolist()


def test_predict_reads_known_labels_as_text_and_gives_each_quantity(run, idata, tmp_path):
    (tmp_path / "new.csv").write_text("g,x\n1.0,0.5\n01,0.5\n")
    flags = ["--above", "40", "--return-period", "100", "--usl", "45", "--prob", "0.8"]
    assert run("predict", "fit.nc", "new.csv", *flags, "--out", "out.json")[:2] == (0, "")
    found = pd.DataFrame(strict((tmp_path / "out.json").read_text()))
    new = pd.DataFrame({"g": ["1", "01"], "x": 0.5})
    assert found[["g", "x"]].to_dict("list") == new.to_dict("list")
    for column, expected in {
        "probability_upper": pb.probability(idata, new, above=40, prob=0.8)["upper"],
        "quantile": pb.quantile(idata, new, return_period=100)["quantile"],
        "ppm": pb.capability(idata, new, usl=45)["ppm"],
    }.items():
        assert list(found[column]) == list(expected)


def test_predict_without_groups_needs_no_group_column(run, tmp_path):
    run("fit", "data.csv", "y ~ x + (1 | g)", *FIT[3:], *SHORT, "--out", "grouped.nc")
    (tmp_path / "new.csv").write_text("x\n0.5\n")
    code, _, message = run("predict", "grouped.nc", "new.csv")
    assert code == 2 and 'column "g"' in message and "--groups average" in message
    (row,) = strict(run("predict", "grouped.nc", "new.csv", "--groups", "typical", "--json")[1])
    assert row["mean"] == pb.predict(pb.load("grouped.nc"), {"x": 0.5}, groups="typical")["mean"][0]


def test_compare_ranks_fits(run):
    run("fit", "data.csv", "y ~ 1", *FIT[3:], "--out", "flat.nc")
    code, out, _ = run("compare", "flat.nc", "fit.nc", "--json")
    assert (code, list(strict(out))) == (0, ["fit", "flat"])
    assert run("compare", "flat.nc", "fit.nc")[1].splitlines()[1].startswith("fit ")


def test_reports_are_written(run, tmp_path):
    assert run(*FIT, *SHORT, "--report", "a.html", "--usl", "45")[0] == 3
    assert run("report", "fit.nc", "--out", "b.html", "--title", "Line four")[0] == 0
    assert "mu_coef[x]" in (tmp_path / "a.html").read_text()
    assert "Line four" in (tmp_path / "b.html").read_text()


def test_by_fits_each_group_and_resumes(run, tmp_path):
    pd.concat([DATA[DATA["g"].isin(["01", "1"])], DATA[:1]]).to_csv("data.csv", index=False)
    argv = ["fit", "data.csv", "y ~ x", *FIT[3:], "--by", "g", "--out", "fits"]
    code, out, _ = run(*argv, "--json")
    content = strict(out)
    assert (code, [fit["key"] for fit in content["fits"]]) == (3, [{"g": "01"}, {"g": "1"}])
    assert content["failures"][0]["key"] == {"g": "=1+1"}
    out = run(*argv)[1]
    assert "2 of them in an earlier run" in out and "=1+1: Too few rows" in out


def test_setup_says_what_it_found(run, monkeypatch, tmp_path):
    monkeypatch.setattr("pybstan.stan.cache.programs", lambda: ["beta"])
    code, out, _ = run("setup", "--cmdstan")
    assert code == 0 and "Using CmdStan 2." in out and "ready: beta" in out


def started(tmp_path, *argv):
    (tmp_path / "scratch").mkdir()
    return subprocess.Popen(
        [sys.executable, "-m", "pybstan", *argv],
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: [
            signal.signal(s, signal.SIG_DFL) for s in (signal.SIGINT, signal.SIGHUP)
        ],
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_process_and_no_file(run, tmp_path, stop):
    command = started(tmp_path, *FIT, "--warmup", "1000000", "--no-progress", "--out", "new.nc")
    while not list((tmp_path / "scratch").glob("*/beta-_1.csv")):
        assert command.poll() is None, command.stderr.read()
        time.sleep(0.02)
    (stan,) = psutil.Process(command.pid).children()
    command.send_signal(stop)
    _, err = command.communicate(timeout=60)
    assert command.returncode == 128 + stop and "Traceback" not in err
    assert not stan.is_running() and not list((tmp_path / "scratch").iterdir())
    assert not (tmp_path / "new.nc").exists()


def test_a_closed_pipe_is_quiet(run, tmp_path):
    with started(tmp_path, "predict", "fit.nc") as command:
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == ("", 141)
