import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pybstan.errors import StanError
from pybstan.stan.process import cores, run


def ends(pid, seconds=10):
    """Whether a process ends. An orphan stays a zombie where no init process collects it."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for _ in range(seconds * 100):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            with suppress(psutil.TimeoutExpired):
                process.wait(0.01)
        return False
    return True


def test_both_streams_are_merged_in_order(tmp_path):
    lines = []
    result = run(["sh", "-c", "echo a; echo b >&2; printf c"], cwd=tmp_path, on_line=lines.append)
    assert (result.returncode, result.stdout, lines) == (0, "a\nb\nc", ["a", "b", "c"])


def test_variables_are_added_to_the_inherited_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("FIRST", "1")
    result = run(["sh", "-c", "echo $FIRST $SECOND; pwd"], cwd=tmp_path, env={"SECOND": "2"})
    assert result.stdout == f"1 2\n{tmp_path}\n"


@settings(derandomize=True, max_examples=15, deadline=None)
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0\r")))
def test_an_argument_stays_text(tmp_path_factory, text):
    assert run(["printf", "%s", text], cwd=tmp_path_factory.getbasetemp()).stdout == text


def test_a_failure_reports_the_end_of_the_log(tmp_path):
    command = ["sh", "-c", "echo opening; seq 100; exit 3"]
    with pytest.raises(StanError, match=r"(?s)exit code 3.*99\n100") as caught:
        run(command, cwd=tmp_path)
    assert "opening" not in str(caught.value)
    assert run(command, cwd=tmp_path, check=False).returncode == 3


def test_a_killed_child_is_an_error(tmp_path):
    with pytest.raises(StanError, match=r"signal 9.*memory"):
        run(["sh", "-c", "kill -9 $$"], cwd=tmp_path)


def test_a_missing_program_keeps_its_cause(tmp_path):
    with pytest.raises(StanError, match="Could not start") as caught:
        run([tmp_path / "absent"], cwd=tmp_path)
    assert isinstance(caught.value.__cause__, FileNotFoundError)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, ValueError])
def test_an_exception_kills_child_and_grandchild(tmp_path, kind):
    pids = []

    def interrupt(line):
        pids.extend(map(int, line.split()))
        raise kind

    with pytest.raises(kind):
        run(["sh", "-c", "sleep 600 & echo $$ $!; wait"], cwd=tmp_path, on_line=interrupt)
    assert not psutil.pid_exists(pids[0])
    assert ends(pids[1])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_printing_child_does_not_outlive_python(number):
    script = (
        "import signal; from pybstan.stan.process import run;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "run(['sh', '-c', 'while :; do echo $$; sleep 0.02; done'], cwd='.', on_line=print)"
    )
    with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE) as python:
        pid = int(python.stdout.readline())
        python.send_signal(number)
        python.wait()
    assert ends(pid)


def test_threads_get_their_own_output(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: run(["echo", str(n)], cwd=tmp_path).stdout, range(12))
    assert list(results) == [f"{n}\n" for n in range(12)]


def test_cores_follow_affinity_unless_overridden(monkeypatch):
    monkeypatch.delenv("PYBSTAN_CORES", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 4, 9}, raising=False)
    assert cores() == 3
    monkeypatch.setenv("PYBSTAN_CORES", "7")
    assert cores() == 7


@pytest.mark.parametrize("value", ["0", "-1", "two", "1.5"])
def test_a_bad_core_count_is_refused(monkeypatch, value):
    monkeypatch.setenv("PYBSTAN_CORES", value)
    with pytest.raises(StanError, match="PYBSTAN_CORES"):
        cores()
