"""Each Stan program's executable: the wheel's own, or one compiled into the user's cache."""

import functools
import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pybstan.errors import StanError, unknown
from pybstan.resources import bundled
from pybstan.signals import cleaning_up_first, scratch_folder
from pybstan.stan.process import cores, run_python, stop
from pybstan.stan.toolchain import Toolchain, cache_dir, find, to_stderr, unwritable

# O=2 compiles faster than the default of 3, and its gradients are as quick. A precompiled header
# would take 1 GB to save seconds. With no STAN_TARGETS, make scans no header for changes.
MAKE_OPTIONS = {
    "STAN_THREADS": "true",
    "O": "2",
    "PRECOMPILED_HEADERS": "false",
    "STAN_TARGETS": "",
}
# cmdstanpy changes the whole process's folder while it compiles, so it gets a process of its own.
COMPILE = """import cmdstanpy, json, sys
cmdstanpy.compile_stan_file(sys.argv[1], cpp_options=json.loads(sys.argv[2]))"""
PLAIN_PATH = re.compile(r"[\w./+-]+")
"""A path that make and its shell read as it is."""


@dataclass(frozen=True)
class _Build:
    """All that goes into an executable, and its place in the cache."""

    name: str
    sources: dict[str, bytes]
    toolchain: Toolchain
    target: Path


def programs() -> list[str]:
    """The names of the engine's Stan programs."""
    return sorted(path.stem for path in bundled("stan_models/engine").glob("*.stan"))


def executable(program: str | Path, announce: Callable[[str], None] = to_stderr) -> Path:
    """The compiled form of a Stan program, built now unless the wheel or the cache holds it.

    `program` names one of the engine's, or is the path of a file with any includes in ``include/``.
    `announce` is called with a sentence before installing CmdStan and before compiling.
    """
    name, sources = _read(program)
    return _prebuilt(name, sources) or _ensure(_plan(name, sources, announce), announce)


def prebuilt_path(program: str | Path) -> Path:
    """A program's place in a folder of prebuilt ones, which its sources and flags decide."""
    return _place(*_read(program))


def prebuilt(program: str | Path) -> Path | None:
    """The executable that came with the wheel, if it was built from these very sources."""
    return _prebuilt(*_read(program))


def _place(name: str, sources: dict[str, bytes]) -> Path:
    return Path(f"{name}-{_digest(sources, MAKE_OPTIONS)}", name)


def _prebuilt(name: str, sources: dict[str, bytes]) -> Path | None:
    folder = os.environ.get("PYBSTAN_PROGRAMS") or bundled("compiled")
    path = Path(folder).expanduser().absolute() / _place(name, sources)
    return path if path.is_file() else None


def compile_all(announce: Callable[[str], None] = to_stderr) -> list[Path]:
    """The executables of all bundled programs, compiling as many at once as there are cores."""
    builds = [_plan(*own, announce) for own in map(_read, programs()) if not _prebuilt(*own)]
    threads: list[int] = []
    pool = ThreadPoolExecutor(cores(), initializer=lambda: threads.append(threading.get_ident()))
    with cleaning_up_first(), pool:
        jobs = []
        try:
            for build in builds:
                jobs.append(pool.submit(_ensure, build, announce))
            for job in as_completed(jobs):
                job.result()
        except BaseException:
            started = [job for job in jobs if not job.cancel()]
            while wait(started, timeout=0.02).not_done:
                stop(threads)
            raise
    return [executable(name, announce) for name in programs()]


def _read(program: str | Path) -> tuple[str, dict[str, bytes]]:
    """A program's name, and its source and includes by their paths."""
    if isinstance(program, str):
        if program not in programs():
            raise unknown("Stan program", program, programs())
        program = bundled("stan_models/engine") / f"{program}.stan"
    name = re.sub(r"\W", "_", program.stem, flags=re.ASCII)
    try:
        sources = {f"{name}.stan": program.read_bytes()}
        for path in sorted(program.parent.glob("include/*.stan")):
            sources[f"include/{path.name}"] = path.read_bytes()
    except OSError as error:
        raise StanError(f"Could not read the Stan program {program}: {error}.") from error
    return name, sources


def _digest(sources: dict[str, bytes], *settings: object) -> str:
    return hashlib.sha256(repr((sources, settings)).encode()).hexdigest()[:16]


def _plan(name: str, sources: dict[str, bytes], announce: Callable[[str], None]) -> _Build:
    toolchain = find(announce)
    local = toolchain.path / "make" / "local"
    settings = [local.read_bytes()] if local.exists() else []
    flags = (MAKE_OPTIONS, toolchain.options, toolchain.version, str(toolchain.path))
    target = cache_dir() / "programs" / f"{name}-{_digest(sources, flags, settings)}" / name
    return _Build(name, sources, toolchain, target)


def _ensure(build: _Build, announce: Callable[[str], None]) -> Path:
    if _intact(build.target):
        return build.target
    announce(f"Compiling the Stan program {build.name} (once, a minute or two).")
    folder = build.target.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not _intact(build.target):
                for abandoned in folder.glob(".build-*"):
                    shutil.rmtree(abandoned, ignore_errors=True)
                with scratch_folder(".build-", folder) as scratch:
                    built = _compile(build, scratch)
                    (folder / ".checksum").write_bytes(_checksum(built))
                    built.replace(build.target)
    except OSError as error:
        raise unwritable(error) from error
    return build.target


def _compile(build: _Build, scratch: Path) -> Path:
    """Compile in the cache or, where make could not read its path, in a temporary folder."""
    homes = (str(scratch.resolve()), os.path.realpath(tempfile.gettempdir()), "/tmp")
    toolchain = build.toolchain
    with ExitStack() as stack:
        home = next(filter(PLAIN_PATH.fullmatch, homes))
        folder = stack.enter_context(scratch_folder(parent=home))
        # stanc reads the very bytes that were hashed, whatever happens to the files meanwhile.
        for name, text in build.sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)
        # The first compile with a CmdStan from source builds its libraries, and must do so alone.
        lock = stack.enter_context(FileLock(cache_dir() / "programs" / "cmdstan.lock"))
        if (toolchain.path / "src" / "cmdstan" / "main_threads.o").exists():
            lock.release()
        options = json.dumps(MAKE_OPTIONS | dict(toolchain.options))
        # A killed compiler cannot remove its own files. MAKEFLAGS would be a calling make's.
        env = toolchain.environment | {"TMPDIR": str(folder), "MAKEFLAGS": "s"}
        try:
            run_python(COMPILE, folder / f"{build.name}.stan", options, env=env)
        except StanError as error:
            raise StanError(
                f"Could not compile the Stan program {build.name} with {toolchain}. {error}\n"
                "Compiling needs make, a C++17 compiler, 3 GB of memory and free space in "
                f"{cache_dir()}. If files there are damaged, delete that folder: it is rebuilt."
            ) from error
        return Path(shutil.move(folder / build.name, scratch / "model"))


def _intact(target: Path) -> bool:
    try:
        recorded = target.with_name(".checksum").read_bytes()
        return os.access(target, os.X_OK) and recorded == _checksum(target)
    except OSError:
        return False


def _checksum(path: Path) -> bytes:
    status = path.stat()
    return _crc(path, status.st_ino, status.st_size, status.st_ctime_ns)


@functools.lru_cache(maxsize=256)
def _crc(path: Path, *state: int) -> bytes:
    """Reads a file again only when its state has changed."""
    return b"%08x" % zlib.crc32(path.read_bytes())
