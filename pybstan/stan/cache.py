"""Compiling each Stan program once, into the user's cache."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pybstan.errors import StanError, unknown
from pybstan.resources import bundled
from pybstan.stan.process import cores, run, stop
from pybstan.stan.toolchain import Toolchain, cache_dir, find, to_stderr, unwritable

# stanc's --O1 makes these programs no quicker, and takes half as long again to compile.
STANC_FLAGS: tuple[str, ...] = ()
# O=2 compiles faster than the default of 3, and its gradients are as quick.
MAKE_FLAGS = ("STAN_THREADS=true", "O=2")
RULES = Path(__file__).with_name("build.mk")
INCLUDE = re.compile(rb'#include\s*["<]([^">\n]+)[">]|#include\s+([^\s"<]+)')


@dataclass(frozen=True)
class _Build:
    """All that goes into an executable, and its place in the cache."""

    name: str
    sources: dict[str, bytes]
    toolchain: Toolchain
    target: Path


def programs() -> list[str]:
    """The names of the bundled Stan programs."""
    return sorted(path.stem for path in bundled("stan_models").glob("*.stan"))


def executable(program: str | Path, announce: Callable[[str], None] = to_stderr) -> Path:
    """The compiled form of a Stan program, built now unless the cache holds it.

    Parameters
    ----------
    program
        The name of a bundled program, or the `Path` of any Stan file. Its includes are looked
        for in its own folder, then among the bundled ones.
    announce
        Called with a sentence before installing CmdStan and before compiling.
    """
    return _ensure(_plan(program, announce), announce)


def compile_all(announce: Callable[[str], None] = to_stderr) -> list[Path]:
    """The executables of all bundled programs, compiling as many at once as there are cores."""
    builds = [_plan(name, announce) for name in programs()]
    threads: list[int] = []
    with ThreadPoolExecutor(
        cores(), initializer=lambda: threads.append(threading.get_ident())
    ) as pool:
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
    return [build.target for build in builds]


def _plan(program: str | Path, announce: Callable[[str], None]) -> _Build:
    if isinstance(program, str):
        if program not in programs():
            raise unknown("Stan program", program, programs())
        program = bundled("stan_models") / f"{program}.stan"
    name = re.sub(r"\W", "_", program.stem, flags=re.ASCII)
    try:
        sources = {f"{name}.stan": program.read_bytes(), **_includes(program)}
    except OSError as error:
        raise StanError(f"Could not read the Stan program {program}: {error}.") from error
    toolchain = find(announce)
    local = toolchain.path / "make" / "local"
    settings = [path.read_bytes() for path in (RULES, local) if path.exists()]
    flags = (STANC_FLAGS, MAKE_FLAGS, toolchain.make, toolchain.version, str(toolchain.path))
    key = hashlib.sha256(repr((flags, list(sources))).encode())
    for text in (*settings, *sources.values()):
        key.update(b"\0" + text)
    target = cache_dir() / "programs" / f"{name}-{key.hexdigest()[:16]}" / name
    return _Build(name, sources, toolchain, target)


def _includes(program: Path) -> dict[str, bytes]:
    """The files that a program includes at any depth. stanc reports those that are missing."""
    roots = (program.parent, bundled("stan_models"))
    found: dict[str, bytes] = {}
    texts = [program.read_bytes()]
    while texts:
        for quoted, bare in INCLUDE.findall(texts.pop()):
            name = os.fsdecode(quoted or bare)
            path = next((root / name for root in roots if (root / name).is_file()), None)
            if path is None or name in found:
                continue
            if name.startswith("/") or ".." in name.split("/"):
                raise StanError(f'{program} includes "{name}". Move that file into its folder.')
            found[name] = path.read_bytes()
            texts.append(found[name])
    return found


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
                with tempfile.TemporaryDirectory(prefix=".build-", dir=folder) as scratch:
                    built = _compile(build, Path(scratch))
                    (folder / ".checksum").write_bytes(_checksum(built))
                    built.replace(build.target)
    except OSError as error:
        raise unwritable(error) from error
    return build.target


def _compile(build: _Build, scratch: Path) -> Path:
    # stanc reads the very bytes that were hashed, whatever happens to the files meanwhile.
    for name, text in build.sources.items():
        (scratch / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "source" / name).write_bytes(text)
    stanc = [str(build.toolchain.path / "bin" / "stanc"), *STANC_FLAGS, "--include-paths=."]
    try:
        # A CmdStan unpacked from source builds its libraries in its own folder, once.
        with FileLock(cache_dir() / "programs" / "cmdstan.lock"):
            _make(build.toolchain, "pybstan-prepare", scratch)
        run([*stanc, "--o=../model.hpp", f"./{build.name}.stan"], cwd=scratch / "source")
        _make(build.toolchain, "pybstan-program", scratch)
    except StanError as error:
        raise StanError(
            f"Could not compile the Stan program {build.name} with {build.toolchain}. {error}\n"
            "Compiling needs make, a C++17 compiler, 3 GB of memory and free space in "
            f"{cache_dir()}. If files there are damaged, delete that folder: it is rebuilt."
        ) from error
    return scratch / "model"


def _make(toolchain: Toolchain, goal: str, scratch: Path) -> None:
    run(
        [*toolchain.make, "-s", "-f", "makefile", "-f", RULES, *MAKE_FLAGS, goal],
        cwd=toolchain.path,
        env={
            "PYBSTAN_BUILD": str(scratch),
            "PYBSTAN_CMDSTAN": str(toolchain.path),
            "TMPDIR": str(scratch),  # a killed compiler cannot remove its own files
            "MAKEFLAGS": "",  # those of a make that started Python
        },
    )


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
