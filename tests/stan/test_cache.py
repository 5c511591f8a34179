"""The real cmdstanpy and make, on a stand-in CmdStan whose tools only copy text."""

import errno
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from pybstan.errors import InputError, StanError
from pybstan.stan import cache
from pybstan.stan.cache import compile_all, executable, programs

MAKEFILE = """
CMDSTAN_VERSION := 2.39.0
MAIN = src/cmdstan/main$(if $(STAN_THREADS),_threads).o
.PRECIOUS: $(MAIN)
$(MAIN):
\tmkdir -p $(dir $@) && touch $@
%: %.stan $(MAIN)
\t./compile $@
"""
# A program's lines that start with "run " are commands for this compiler.
TOOLS = {
    "compile": """text=$(cat $(find "$(dirname "$1")" -name '*.stan' | sort))
echo "$text" | grep "syntax error" && exit 1
echo $$ >> compiles; eval "$(echo "$text" | sed -n "s/^run //p")"
echo "$text" > "$1" && chmod +x "$1\""""
}


@pytest.fixture(autouse=True)
def cmdstan(tmp_path, monkeypatch):
    folder = tmp_path / "cmd stän"
    (folder / "bin").mkdir(parents=True)
    (folder / "makefile").write_text(MAKEFILE)
    for name, script in TOOLS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("CMDSTAN", str(folder))
    monkeypatch.setenv("PYBSTAN_CACHE", str(tmp_path / "Zoë's $cache, #1"))
    monkeypatch.setenv("PYBSTAN_PROGRAMS", str(tmp_path / "prebuilt"))
    return folder


@pytest.fixture
def models(tmp_path, monkeypatch):
    folder = tmp_path / "stan_models"
    (folder / "include").mkdir(parents=True)
    (folder / "one.stan").write_text('one\n#include "include/outer.stan"\n')
    (folder / "two.stan").write_text("two\n")
    (folder / "include/outer.stan").write_text('outer\n#include "include/inner.stan"\n')
    (folder / "include/inner.stan").write_text("inner\n")
    monkeypatch.setattr(cache, "bundled", lambda name: folder)
    return folder


def compiles(cmdstan):
    return [int(pid) for pid in (cmdstan / "compiles").read_text().split()]


def failing(number):
    def fail(*args, **options):
        raise OSError(number, os.strerror(number))

    return fail


def test_the_bundled_programs_are_listed():
    assert {"beta", "ln3"} <= set(programs())
    with pytest.raises(InputError, match='Did you mean "beta"'):
        executable("betta")


def test_a_warm_call_is_silent_and_neither_spawns_nor_writes(models, cmdstan, monkeypatch):
    said = []
    built = executable("one", said.append)
    assert (cmdstan / "src/cmdstan/main_threads.o").exists()
    for owner, name in [(subprocess, "Popen"), (os, "open"), (os, "mkdir")]:
        monkeypatch.setattr(owner, name, failing(errno.EROFS))
    again = executable("one", said.append)
    monkeypatch.undo()
    assert again == built
    assert len(said) == 1
    assert "Compiling the Stan program one" in said[0]


def test_a_changed_include_counts(models):
    first = executable("one")
    (models / "include/inner.stan").write_text("changed\n")
    assert "changed" in executable("one").read_text()
    assert "changed" not in first.read_text()


def test_a_prebuilt_program_needs_no_cmdstan_and_serves_only_its_own_sources(
    models, tmp_path, monkeypatch
):
    paths = [tmp_path / "prebuilt" / cache.prebuilt_path(name) for name in programs()]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text("prebuilt")
    with monkeypatch.context() as patch:
        patch.setenv("CMDSTAN", str(tmp_path / "none"))
        assert [executable("one"), executable("two")] == compile_all() == paths
    assert not cache.cache_dir().exists()
    (models / "include/inner.stan").write_text("changed\n")
    assert "changed" in executable("one").read_text()


def test_flags_and_the_cmdstan_count(models, cmdstan, monkeypatch):
    built = {executable("two")}
    monkeypatch.setitem(cache.MAKE_OPTIONS, "O", "0")
    built.add(executable("two"))
    (cmdstan / "makefile").write_text(MAKEFILE.replace("2.39", "2.40"))
    built.add(executable("two"))
    (cmdstan / "make").mkdir()
    (cmdstan / "make/local").write_text("O=1")
    built.add(executable("two"))
    monkeypatch.setenv("CMDSTAN", str(cmdstan.rename(cmdstan.with_name("moved"))))
    built.add(executable("two"))
    assert len(built) == 5


def test_any_program_compiles_with_the_includes_beside_it(models, tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/inner.stan").write_text("mine\n")
    (tmp_path / "my modèl.stan").write_text("own\n")
    assert executable(tmp_path / "my modèl.stan").read_text().split() == ["mine", "own"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text(""),
        lambda path: path.write_text("tw"),
        lambda path: path.chmod(0o644),
        lambda path: path.with_name(".checksum").unlink(),
        Path.unlink,
    ],
    ids=["empty", "truncated", "not executable", "no checksum", "deleted"],
)
def test_a_damaged_executable_is_rebuilt(models, cmdstan, damage):
    damage(executable("two"))
    built = executable("two")
    assert (built.read_text().split()[-1], len(compiles(cmdstan))) == ("two", 2)
    assert os.access(built, os.X_OK)


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC])
def test_a_read_only_or_full_cache_is_an_error(models, monkeypatch, number):
    monkeypatch.setattr(tempfile, "mkdtemp", failing(number))
    with pytest.raises(StanError, match=f"{os.strerror(number)}.*PYBSTAN_CACHE"):
        executable("two")


@pytest.mark.parametrize(
    ("source", "cause"),
    [("syntax error", "syntax error"), ("run echo No space left; exit 1", "No space left")],
)
def test_a_failed_compile_keeps_its_log_and_leaves_only_locks(models, source, cause):
    (models / "two.stan").write_text(source)
    with pytest.raises(StanError, match=rf"(?s)Could not compile .* two .*{cause}"):
        executable("two")
    left = [path.name for path in cache.cache_dir().rglob("*") if path.is_file()]
    assert all(name.endswith(".lock") for name in left)


def test_what_a_killed_compile_left_is_removed(models):
    built = executable("two")
    built.unlink()
    (built.parent / ".build-abandoned").mkdir()
    assert executable("two").exists()
    assert not list(built.parent.glob(".build-*"))


def test_callers_of_one_program_share_one_compile(models, cmdstan):
    (models / "two.stan").write_text("run sleep 0.2\n")
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(executable, ["two"] * 3))) == 1
    assert len(compiles(cmdstan)) == 1


def test_different_programs_compile_at_once(models, monkeypatch):
    executable("one")  # The very first compile runs alone.
    monkeypatch.setenv("PYBSTAN_CORES", "2")
    for name, other in [("one", "two"), ("two", "one")]:
        meet = f"for i in $(seq 500); do [ -e {other} ] && break; sleep 0.02; done"
        (models / f"{name}.stan").write_text(f"run touch {name}; {meet}; [ -e {other} ] || exit 1")
    assert compile_all() == [executable("one"), executable("two")]


def test_an_interrupt_stops_every_compile(models, cmdstan, monkeypatch):
    monkeypatch.setenv("PYBSTAN_CORES", "1")
    (models / "one.stan").write_text("run touch started; exec sleep 600\n")

    def interrupt(jobs):
        while not (cmdstan / "started").exists() and not jobs[0].done():
            time.sleep(0.01)
        raise KeyboardInterrupt

    monkeypatch.setattr(cache, "as_completed", interrupt)
    with pytest.raises(KeyboardInterrupt):
        compile_all()
    (pid,) = compiles(cmdstan)
    with suppress(psutil.NoSuchProcess):  # it is gone, or a zombie with no memory left
        assert psutil.Process(pid).memory_info().rss == 0
    assert not list(cache.cache_dir().rglob(".build-*"))
