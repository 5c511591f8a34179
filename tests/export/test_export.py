"""The readable programs, and a fit's own."""

import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st

import pybstan as pb
from pybstan.cli import main
from pybstan.families import FAMILIES
from pybstan.model.readable import literal
from pybstan.resources import bundled
from pybstan.stan.export import FamilyFile
from pybstan.stan.toolchain import find
from tests.cases import CASES
from tests.checks import sound_fit
from tests.export.programs import quick_fit
from tests.export.test_density import MATRIX, fit_named, table

SAVED = Path(__file__).parents[1] / "saved"
OUTSIDE = """
import sys, cmdstanpy
fit = cmdstanpy.CmdStanModel(stan_file="model.stan").sample("data.json", seed=1)
fit.draws_xr().to_netcdf("draws.nc", engine="h5netcdf")
assert "pybstan" not in sys.modules
"""


def declared(code, folder):
    """What stanc finds in a program, which it must take without a warning."""
    (folder / "model.stan").write_text(code, "utf-8")
    command = [find().path / "bin" / "stanc", "--info", folder / "model.stan"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), code
    return json.loads(done.stdout)


def variables(info):
    return {*info["parameters"], *info["transformed parameters"], *info["generated quantities"]}


def test_a_familys_program_is_a_page_with_the_posteriors_names(case, fit_of, tmp_path):
    code = (bundled("stan_models") / f"{case.family}.stan").read_text()
    names = {f"y_{n}" if n in ("lower", "upper") else n for n in fit_of(case.family).posterior}
    assert variables(declared(code, tmp_path)) == names
    assert len(code.splitlines()) < 85 and "#include" not in code


def test_the_copulas_program_is_complete(tmp_path):
    code = (bundled("stan_models") / "terms" / "ar.stan").read_text()
    assert "ar" in variables(declared(code, tmp_path))


def test_a_helper_is_the_same_in_every_program():
    helpers = {
        (name, text)
        for family in FAMILIES
        for name, text in FamilyFile.of(family).functions.items()
        if name.endswith(("_interval", "_tail"))
    }
    assert len(helpers) == len(dict(helpers)) == 4


@pytest.mark.parametrize("name", MATRIX)
def test_an_export_is_valid_and_holds_only_what_it_uses(name, tmp_path):
    idata = fit_named(name)
    code, data = pb.stan_code(idata), pb.stan_data(idata)
    info, bare = declared(code, tmp_path), re.sub("//.*", "", code)
    assert set(info["inputs"]) == set(data) and not info["included_files"]
    assert all(len(re.findall(rf"\b{name}\b", bare)) > 1 for name in data)
    assert ("log_probability" in code) == ("censored" in MATRIX[name][2] or "series" in name)
    for function in re.findall(r"^  real (\w+?)(?:_lpdf)?\((?s:.*?)^  }\n", bare, re.MULTILINE):
        assert len(re.findall(rf"\b{function}(?:_lpdf)?\(", bare)) > 1 + ("_interval" in function)


@pytest.mark.parametrize(
    ("family", "formulas", "most"),
    [
        ("beta", ["y ~ x", "phi ~ x"], 70),
        ("beta", ["y ~ x + z + g + C(h)", "phi ~ x + z + g"], 70),
        ("ln3", ["y ~ x + z + g"], 90),
        ("truncated_normal", ["y ~ x + z + (1 | g)"], 110),
    ],
)
def test_an_export_is_short(family, formulas, most):
    lines = pb.stan_code(quick_fit(formulas, table(family), **CASES[family].arguments)).splitlines()
    assert len(lines) < most and max(map(len, lines)) <= 100


@pytest.mark.parametrize(
    ("family", "formulas"),
    [
        ("beta", ["y ~ I(x + 2000) + z", "phi ~ x"]),
        pytest.param("ln3", ["y ~ x"], marks=pytest.mark.matrix),
        pytest.param("truncated_normal", ["y ~ x + (1 | g)"], marks=pytest.mark.matrix),
        pytest.param("ordered_beta", ["y ~ x + (x | g)"], marks=pytest.mark.matrix),
    ],
)
def test_plain_cmdstanpy_gives_the_fits_posterior(family, formulas, tmp_path):
    data = CASES[family].simulate(160, 3, 0.5 * ("|" in formulas[0]), 16)
    idata = sound_fit(
        formulas, data.assign(z=1e4 * np.cos(np.arange(160))), **CASES[family].arguments
    )
    pb.save(idata, tmp_path / "fit.nc")
    assert main(["export", str(tmp_path / "fit.nc"), "--out", str(tmp_path / "out")]) == 0
    env = os.environ | find().environment | {"MAKEFLAGS": ""}
    subprocess.run([sys.executable, "-c", OUTSIDE], cwd=tmp_path / "out", env=env, check=True)
    outside = xr.load_dataset(tmp_path / "out" / "draws.nc", engine="h5netcdf")
    for name, ours in idata.posterior.data_vars.items():
        both = [np.moveaxis(x.values.reshape(4, 1000, -1), -1, 0) for x in (ours, outside[name])]
        # The share of each run's draws under the pooled 10%, 50% and 90% points.
        for cut in np.quantile(np.hstack(both), [0.1, 0.5, 0.9], axis=(1, 2)):
            under = [1.0 * (x < cut[:, None, None]) for x in both]
            error = np.sqrt(
                sum(x.var(axis=(1, 2)) / array_stats.ess(x, method="mean") for x in under)
            )
            assert (abs(np.subtract(*under).mean(axis=(1, 2))) < 4 * error).all(), name


def test_a_loaded_fit_gives_the_same_program_and_data(fit_of, tmp_path):
    pb.save(fit_of("ln3"), tmp_path / "fit.nc")
    loaded = pb.load(tmp_path / "fit.nc")
    assert pb.stan_code(loaded) == pb.stan_code(fit_of("ln3"))
    np.testing.assert_equal(pb.stan_data(loaded), pb.stan_data(fit_of("ln3")))


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("**/*.nc")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_fit_is_exported_or_asks_for_a_refit(path, tmp_path):
    idata = pb.load(path)
    sampled = idata.attrs.get("unstored_rows")
    if json.loads(idata.attrs["pybstan"])["format_version"] > 1 and not sampled:
        assert set(declared(pb.stan_code(idata), tmp_path)["inputs"]) == set(pb.stan_data(idata))
        return
    for call in (pb.stan_code, pb.stan_data):
        reason = "needs all the 400 fitted rows" if sampled else "earlier pybstan.*Refit it"
        with pytest.raises(pb.InputError, match=reason):
            call(idata)
    assert main(["export", str(path), "--out", str(tmp_path / "out")]) == 2
    assert not (tmp_path / "out").exists()


def test_users_text_stays_text(tmp_path):
    data = table("beta")
    levels = ["a\n}", "*/ target += 1;", '#include "x"', "é\r\0"]
    data["größe */"] = np.resize(levels, len(data))
    data["a b"], data["a-b"], data["coef"] = data.g, data.h, data.w
    formula = "y ~ `größe */` + (1 | `a b`) + (1 | `a-b`) + (1 | coef)"
    code = pb.stan_code(quick_fit(formula, data, bounds=(10, 50)))
    assert {"mu_a_b_sd", "mu_a_b__sd", "mu_coef__sd"} <= variables(declared(code, tmp_path))
    assert "The posterior's mu_a b_* is mu_a_b_* here." in code
    assert "#include" not in code and "target += 1" not in re.sub("//.*", "", code)


@settings(derandomize=True, max_examples=200)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_literal_is_exact_and_no_integer_overflows(value):
    text = literal(value)
    assert float(text) == value
    assert not text.lstrip("-").isdigit() or abs(value) < 2**31


def test_a_stated_prior_keeps_all_its_digits():
    priors = {"mu_coef[x]": "normal(0.1234567890123456, 3000000000)"}
    code = pb.stan_code(quick_fit("y ~ x", table("beta"), bounds=(10, 50), priors=priors))
    assert "mu_coef[2] ~ normal(0.1234567890123456, 3000000000.0);" in code


def test_the_command_keeps_an_edited_program(fit_of, tmp_path, capsys):
    pb.save(fit_of("beta"), tmp_path / "fit.nc")
    command = ["export", str(tmp_path / "fit.nc"), "--out", str(tmp_path)]
    assert main(command) == main(command) == 0
    (tmp_path / "model.stan").write_text("// Mine.")
    assert main(command) == 2 and "your edits" in capsys.readouterr().err
    assert (tmp_path / "model.stan").read_text() == "// Mine."


def test_the_report_shows_the_equations_and_the_program(fit_of, tmp_path):
    page = html.unescape(pb.report(fit_of("beta"), tmp_path / "fit.html").read_text())
    before, appendix = page.rsplit("The Stan program", 1)
    assert "logit(mu) = mu_coef[Intercept] + mu_coef[x] * x" in before
    assert pb.stan_code(fit_of("beta")) in appendix
