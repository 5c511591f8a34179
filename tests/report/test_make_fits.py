"""Which examples `make` runs again, on a mock of the repository's layout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPTS = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "examples").glob("*.py")}
FITS = {name for name, text in SCRIPTS.items() if f'"output/fits/{name}.nc"' in text}
DATA = ("engel", "nile", "stackloss", "unemployment")


def readers(data):
    return {name for name in FITS if f'load("{data}")' in SCRIPTS[name]}


@pytest.mark.skipif(shutil.which("make") is None, reason="make is not on PATH.")
@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("README.md", set()),
        ("examples/nile.py", {"nile"}),
        *((f"data/{data}.csv", readers(data)) for data in DATA),
        ("pybstan/templates/page.css", FITS),
        ("stan_models/beta.stan", FITS),
    ],
)
def test_only_what_a_change_touches_is_fitted_again(changed, expected, tmp_path):
    def touch(name, time):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time, time))

    for name in ("pybstan/fit.py", "stan_models/beta.stan", *(f"examples/{n}.py" for n in FITS)):
        touch(name, 1e9)
    for path in (ROOT / "data").glob("*.csv"):
        touch(f"data/{path.name}", 1e9)
    for name in FITS:
        touch(f"output/fits/{name}.nc", 1.1e9)
        touch(f"output/fits/{name}.html", 1.1e9)
    touch(changed, 1.2e9)
    command = ["make", "-n", "-f", ROOT / "examples/fits.mk", "PYTHON=python", "fits"]
    plan = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert sorted(re.findall(r"python examples/(\w+)\.py", plan)) == sorted(expected)
