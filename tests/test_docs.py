"""The manual's examples run as written, and its links lead somewhere."""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pybstan
from pybstan.stan.toolchain import find

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# What each guide's decision says, in the names of its code.
CLAIMS = {
    "process-study": [
        "by_dryer.ppk_upper['C'] < 1.33 < by_dryer.ppk_lower[['A', 'B']].min()",
        "abs(feeds.upper['C'] - 11.8) < 0.15 and feeds.upper['B'] == 14",
        "alarms.lot.tolist() == [46] * 5 and alarms.moisture.max() < 3",
    ],
    "flood-frequency": [
        "0.35 < rising.probability.iloc[0] < 0.5",
        "round(levels['quantile'].iloc[-1], -3) == 13_000",
        "designs.risk[2] < 0.2 < 0.25 < designs.risk[1] < 0.35",
    ],
    "household-spending": ["len(chosen) == 12 and list(unclear) == ['D06', 'D11', 'D12']"],
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.filterwarnings("ignore::pybstan.DiagnosticWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:python|sh)")], ids=lambda p: p.stem
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name, value in find().environment.items():
        monkeypatch.setenv(name, value)
    names = {"__name__": "manual"}
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), names)
    for claim in CLAIMS.get(page.stem, ()):
        assert eval(claim, names), claim
    done = subprocess.run(
        ["sh", "-ec", "\n".join(blocks(page, "sh"))], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_docstring_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [
        m.name for m in pkgutil.walk_packages(pybstan.__path__, "pybstan.") if "__" not in m.name
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 20


def test_the_reference_has_every_public_call(tmp_path):
    subprocess.run([sys.executable, "-m", "release.reference", tmp_path], cwd=ROOT, check=True)
    for name in ("", ".datasets", ".distributions", ".plots", ".sklearn"):
        module = importlib.import_module(f"pybstan{name}")
        page = (tmp_path / f"{module.__name__.replace('.', '/')}.html").read_text()
        for public in module.__all__:
            if callable(call := getattr(module, public)) and not public.endswith(("Name", "Data")):
                assert call.__doc__ and f'<section id="{public}">' in page, public
    assert "The limits of y in its own units" in (tmp_path / "pybstan.html").read_text()
