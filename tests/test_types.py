"""What a user's type checker and editor see."""

import inspect
import subprocess
import sys
import typing
from pathlib import Path

import jedi
import pytest
from mypy import api

import pybstan as pb
from pybstan.families import FAMILIES
from pybstan.fitting import FitOptions
from pybstan.methods import METHODS, MethodOptions

ROOT = Path(__file__).parents[1]
RIGHT = """import pybstan as pb, xarray as xr
from typing import assert_type
idata = pb.fit("y ~ x", {}, family="beta_mixture", components=3, prior_only=True, warmup=10)
assert_type(idata, xr.DataTree)
assert_type(pb.diagnose(idata).ok, bool)
assert_type(pb.predict(idata, per_draw=True), xr.DataArray)
pb.summary(idata.sel(draw=slice(10))), idata.posterior["phi"], pb.plots.fit(idata, "x").axes
"""
WRONG = """pb.fit("y ~ x", {}, family="betta")
pb.fit("y ~ x", {}, method="mcmc")
pb.fit("y ~ x", {}, draws="many")
pb.fit("y ~ x", {}, bound=(0, 1))
pb.fit("y ~ x", {}, adapt_delta="high")
pb.fit_many("y ~ x", {}, by="g", famly="ln3")
pb.update(idata, {}, family="ln3")
pb.predict(idata, newdata={})
pb.plots.fit(idata, prob="0.9")
pb.summary("fit.nc")
pb.fitt
"""


def test_mypy_catches_each_wrong_call_and_no_right_one(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(RIGHT + WRONG)
    monkeypatch.chdir(tmp_path)
    said = api.run(["--cache-dir", str(ROOT / ".mypy_cache" / "user"), "mine.py"])[0]
    lines = {int(line.split(":")[1]) for line in said.splitlines() if ": error:" in line}
    assert sorted(lines) == list(range(RIGHT.count("\n") + 1, (RIGHT + WRONG).count("\n") + 1)), (
        said
    )


@pytest.mark.parametrize("call", ["fit", "predict", "summary", "report", "plots.fit"])
def test_an_editor_sees_the_parameters(call):
    code = f"import pybstan as pb\npb.{call}("
    script = jedi.Script(code, environment=jedi.InterpreterEnvironment())
    seen = script.get_signatures()[0]
    real = inspect.signature(eval(f"pb.{call}"))
    assert [p.name for p in seen.params][: len(real.parameters) - 1] == list(real.parameters)[:-1]


def test_the_types_list_what_the_code_takes():
    assert typing.get_args(pb.FamilyName) == tuple(FAMILIES)
    assert typing.get_args(pb.MethodName) == tuple(METHODS)
    own = {name for method in METHODS.values() for name in method.options}
    assert set(MethodOptions.__annotations__) == own
    hints = typing.get_type_hints(pb.fit)
    named = {
        name: hints[name] for name in pb.fit.__kwdefaults__ if name not in ("executor", "progress")
    }
    assert typing.get_type_hints(FitOptions) == named | MethodOptions.__annotations__


def test_every_public_name_loads_and_none_needs_an_extra():
    code = """import sys
sys.modules.update(sklearn=None, dask=None, polars=None)
from pybstan import *
assert "IPython" not in sys.modules and callable(overview)
try:
    import pybstan.sklearn
except ImportError as error:
    print(error.__notes__)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install scikit-learn" in done.stdout, done.stderr
