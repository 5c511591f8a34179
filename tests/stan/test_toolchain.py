import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from pybstan.errors import StanError
from pybstan.stan.toolchain import cache_dir, find

# Stands in for rattler in the installing process, so that no test touches a network.
RATTLER = """
import os, pathlib

class VirtualPackage:
    detect = list

Gateway = dict

async def solve(channels, specs, **options):
    pathlib.Path(os.environ["HOME"], "asked").write_text(f"{channels} {specs}")
    if os.environ.get("FAULT") == "offline":
        raise ConnectionError("network is unreachable")

async def install(records, prefix, cache_dir, **options):
    with open(prefix.parent / "attempts", "a") as log:
        log.write("x")
    for name in ["bin/make", "bin/cmdstan/makefile", "bin/cmdstan/bin/stanc", "lib/gcc/a/1/specs"]:
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text("CMDSTAN_VERSION := 2.39.0")
    if os.environ.get("FAULT") == "killed":
        (prefix / "half-written").touch()
        os.kill(os.getpid(), 9)
    if os.environ.get("FAULT") == "full":
        raise OSError(28, "No space left on device")
"""


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("CMDSTAN", "CONDA_PREFIX", "PYBSTAN_NO_INSTALL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYBSTAN_CACHE", str(tmp_path / "my caché"))
    (tmp_path / "rattler.py").write_text(RATTLER)
    monkeypatch.syspath_prepend(tmp_path)


def cmdstan(path, version):
    path.mkdir(parents=True)
    (path / "makefile").write_text(f"help:\nCMDSTAN_VERSION := {version}\n")
    return path


def test_the_order_of_preference(tmp_path, monkeypatch):
    assert find().origin == "installed by pybstan"
    conda = cmdstan(tmp_path / "env/bin/cmdstan", "2.38.0")
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "env"))
    cmdstan(tmp_path / ".cmdstan/cmdstan-2.35.0", "2.35.0")
    assert find().path == conda
    cmdstan(tmp_path / ".cmdstan/cmdstan-2.37.0", "2.37.0")
    newest = cmdstan(tmp_path / ".cmdstan/cmdstan-2.100.0", "2.100.0")
    assert find().path == newest
    monkeypatch.setenv("CMDSTAN", str(cmdstan(tmp_path / "mine", "2.37.0")))
    assert (find().path, find().version) == (tmp_path / "mine", (2, 37, 0))


def test_a_wrong_or_old_named_cmdstan_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "mine"))
    with pytest.raises(StanError, match=r"no CmdStan in .*mine.*Set CMDSTAN"):
        find()
    cmdstan(tmp_path / "mine", "2.35.1")
    with pytest.raises(StanError, match=r"2\.35\.1 .* too old.*2\.37"):
        find()


def test_a_conda_cmdstan_uses_the_tools_of_its_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(cmdstan(tmp_path / "an env/bin/cmdstan", "2.39.0")))
    for name in ("conda-meta", "bin/make", "bin/x86_64-conda-linux-gnu-g++"):
        (tmp_path / "an env" / name).mkdir()
    assert find().make == f"{tmp_path}/an env/bin/make"
    assert dict(find().options)["CXX"] == "../x86_64-conda-linux-gnu-g++"


def test_installing_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("PYBSTAN_NO_INSTALL", "1")
    with pytest.raises(StanError, match="PYBSTAN_NO_INSTALL"):
        find()
    assert not cache_dir().exists()


def test_installs_once_and_says_so_inside_an_event_loop():
    said = []

    async def cell():
        return find(said.append)

    assert asyncio.run(cell()) == find(said.append)
    assert len(said) == 1
    assert "Installing" in said[0]
    assert not list(cache_dir().rglob("specs"))


def test_a_tested_version_is_installed_from_the_chosen_channel(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBSTAN_CONDA_CHANNEL", (tmp_path / "mirror").as_uri())
    find()
    expected = f"['{(tmp_path / 'mirror').as_uri()}'] ['cmdstan >=2.37,<2.40']"
    assert (tmp_path / "asked").read_text() == expected


def test_an_old_cmdstan_that_was_not_named_is_passed_over(tmp_path, monkeypatch):
    cmdstan(tmp_path / ".cmdstan/cmdstan-2.36.0", "2.36.0")
    cmdstan(tmp_path / "env/bin/cmdstan", "2.36.0")
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "env"))
    (find().path / "makefile").write_text("CMDSTAN_VERSION := 2.36.0")
    assert (find().origin, find().version) == ("installed by pybstan", (2, 39, 0))


def test_two_callers_share_one_install():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(find, [print, print])
    assert first == second
    assert (cache_dir() / "attempts").read_text() == "x"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("offline", "network is unreachable"), ("full", "No space left"), ("killed", "signal 9")],
)
def test_a_failed_install_gives_its_cause_and_is_redone(monkeypatch, fault, cause):
    monkeypatch.setenv("FAULT", fault)
    with pytest.raises(StanError, match=rf"(?s)set CMDSTAN.*{cause}"):
        find()
    monkeypatch.delenv("FAULT")
    assert find().version == (2, 39, 0)
    assert not list(cache_dir().rglob("half-written"))


def test_an_install_that_lost_files_is_redone():
    stanc = find().path / "bin" / "stanc"
    stanc.unlink()
    find()
    assert stanc.exists()


def test_a_cache_that_cannot_be_made_is_an_error():
    cache_dir().touch()
    with pytest.raises(StanError, match="PYBSTAN_CACHE") as caught:
        find()
    assert isinstance(caught.value.__cause__, OSError)
