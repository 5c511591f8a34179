"""Running make, stanc and compiled programs so that an interrupt leaves none of them behind."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from pybstan.errors import StanError
from pybstan.signals import let_interrupt

_running: dict[int, subprocess.Popen[str]] = {}  # by the thread that waits for it
_allowed: ContextVar[int | None] = ContextVar("cores", default=None)


def cores() -> int:
    """The number of cores that this process may use, or `PYBSTAN_CORES` if that is set."""
    if allowed := _allowed.get():
        return allowed
    if chosen := os.environ.get("PYBSTAN_CORES", "").strip():
        if not chosen.isdecimal() or int(chosen) < 1:
            raise StanError(f'PYBSTAN_CORES is "{chosen}". Set it to 1 or more, or unset it.')
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Limit `cores` in this thread, for a worker that shares the machine with others."""
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end, with no shell. Any exception kills it and its descendants first.

    `env` is set on top of this process's variables. Standard output and error are merged, and
    `on_line` gets each line as it arrives. With `check`, a failure raises `StanError`.
    """
    let_interrupt()
    try:
        # A session of its own lets one signal reach every descendant. If Python dies instead,
        # the child's next write to the closed pipe ends it.
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **env} if env else None,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise StanError(
            f"Could not start {command[0]}: {error}. Check that it is installed, on a disk "
            "that allows programs to run."
        ) from error
    assert child.stdout is not None
    lines = []
    with child:
        try:
            _running[threading.get_ident()] = child
            for line in child.stdout:
                lines.append(line)
                if on_line:
                    on_line(line.removesuffix("\n"))
            child.wait()
        except BaseException:
            _kill(child)
            child.stdout.read()  # the pipe ends when the last descendant has gone
            child.wait()
            raise
        finally:
            _running.pop(threading.get_ident(), None)
    result = subprocess.CompletedProcess(command, child.returncode, "".join(lines))
    if check and result.returncode:
        raise StanError(failure(result))
    return result


def run_python(
    script: str, *arguments: str | Path, env: Mapping[str, str] | None = None, check: bool = True
) -> subprocess.CompletedProcess[str]:
    """Run a script in a Python that imports what this one does."""
    path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    command = [sys.executable, "-P", "-c", script, *arguments]
    return run(command, cwd=Path("/"), env={"PYTHONPATH": path, **(env or {})}, check=check)


def failure(result: subprocess.CompletedProcess[str]) -> str:
    """How a command ended, and the end of its log."""
    code = result.returncode
    if code < 0:
        ending = f"was stopped by signal {-code} ({signal.strsignal(-code)})"
    else:
        ending = f"ended with exit code {code}"
    hint = " The system does this when memory runs out." if code == -signal.SIGKILL else ""
    tail = "\n".join(line[:500] for line in result.stdout.strip().splitlines()[-30:])
    log = f"The end of its log:\n{tail}" if tail else "It printed nothing."
    return f"{Path(result.args[0]).name} {ending}.{hint} {log}"


def stop(threads: Iterable[int]) -> None:
    """Kill what the threads with these identifiers are running: Ctrl-C never reaches them."""
    for thread in threads:
        if child := _running.get(thread):
            _kill(child)


def _kill(child: subprocess.Popen[str]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
