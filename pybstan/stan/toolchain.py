"""Finding a CmdStan, and what make needs to build with it."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from pybstan.errors import StanError
from pybstan.stan.install import MARKER, install, installed

MINIMUM = (2, 37, 0)


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder, its version, where it came from in words, and its make and variables."""

    path: Path
    version: tuple[int, ...]
    origin: str
    make: str = "make"
    options: tuple[tuple[str, str], ...] = ()

    @property
    def environment(self) -> dict[str, str]:
        """The variables under which plain cmdstanpy builds with it."""
        own = {name: str(self.path / value) for name, value in self.options if name == "CXX"}
        return {"CMDSTAN": str(self.path), "MAKE": self.make} | own

    def __str__(self) -> str:
        return f"CmdStan {_dotted(self.version)} in {self.path} ({self.origin})"


def to_stderr(message: str) -> None:
    """The default way to announce a slow step."""
    print(message, file=sys.stderr, flush=True)


def cache_dir() -> Path:
    """The folder for compiled programs and the installed CmdStan. It may not exist yet."""
    folder = os.environ.get("PYBSTAN_CACHE") or platformdirs.user_cache_dir("pybstan")
    return Path(folder).expanduser().absolute()


def unwritable(error: OSError) -> StanError:
    """The error for a cache that is read-only or full."""
    return StanError(
        f"Could not write to the cache in {cache_dir()}: {error}. Make it writable, free some "
        "space, or set PYBSTAN_CACHE to another folder."
    )


def find(announce: Callable[[str], None] = to_stderr) -> Toolchain:
    """The user's CmdStan if there is one, otherwise pybstan's own, installed if need be."""
    if os.name == "nt":
        raise StanError("pybstan cannot build Stan programs on Windows itself. Run it under WSL.")
    if named := os.environ.get("CMDSTAN"):
        return _required(
            Path(named).expanduser().absolute(),
            "named by CMDSTAN",
            "Set CMDSTAN to the folder that holds CmdStan's makefile, or unset it to let "
            "pybstan find or install one.",
        )
    for found in _found():
        if found and found.version >= MINIMUM:
            return found
    prefix = cache_dir() / "toolchain"
    try:
        if (own := _inspect(prefix / "bin" / "cmdstan", "")) and own.version < MINIMUM:
            (prefix / MARKER).unlink(missing_ok=True)
        if not installed(prefix):
            if os.environ.get("PYBSTAN_NO_INSTALL", "0") not in ("", "0"):
                raise StanError(
                    f"Found no CmdStan {_dotted(MINIMUM)} or later, and PYBSTAN_NO_INSTALL "
                    "forbids installing one. Unset it, or set CMDSTAN to a CmdStan folder."
                )
            announce(f"Found no CmdStan. Installing conda-forge's into {prefix} (once, 1 GB).")
            install(prefix)
    except OSError as error:
        raise unwritable(error) from error
    return _required(
        prefix / "bin" / "cmdstan", "installed by pybstan", f"Delete {prefix} to install it again."
    )


def _found() -> Iterator[Toolchain | None]:
    """CmdStans that the user did not name, best first."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises for a user without one)
    folders = (_inspect(path, "installed by cmdstanpy") for path in home.glob(".cmdstan/cmdstan-*"))
    yield max(filter(None, folders), key=lambda found: found.version, default=None)
    if prefix := os.environ.get("CONDA_PREFIX"):
        yield _inspect(Path(prefix, "bin", "cmdstan"), "from the active conda environment")


def _required(path: Path, origin: str, advice: str) -> Toolchain:
    found = _inspect(path, origin)
    if found is None:
        raise StanError(f"There is no CmdStan in {path} ({origin}). {advice}")
    if found.version < MINIMUM:
        raise StanError(f"{found} is too old: pybstan needs {_dotted(MINIMUM)} or later. {advice}")
    return found


def _inspect(path: Path, origin: str) -> Toolchain | None:
    try:
        makefile = (path / "makefile").read_bytes()
    except OSError:
        return None
    match = re.search(rb"CMDSTAN_VERSION *:?= *(\d+)\.(\d+)\.(\d+)", makefile)
    if match is None:
        return None
    return Toolchain(path, tuple(map(int, match.groups())), origin, *_make(path))


def _make(path: Path) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Conda's CmdStan gets its environment's tools, whether or not that is activated.

    They are named relative to the CmdStan folder, because make splits a path at a space.
    """
    prefix = path.parent.parent
    if path.parent.name != "bin" or not (prefix / "conda-meta").is_dir():
        return "make", ()
    tools = sorted(name for name in os.listdir(path.parent) if name.endswith("++"))  # noqa: PTH208
    compilers = [name for name in tools if name.endswith(("-g++", "-clang++"))]
    return str(prefix / "bin" / "make") if (prefix / "bin" / "make").exists() else "make", (
        *(("CXX", f"../{name}") for name in compilers[:1]),
        ("TBB_INC", "../../include"),
        ("TBB_LIB", "../../lib"),
        ("LDFLAGS_TBB_RPATH", '-Xlinker -rpath -Xlinker "$$CMDSTAN/../../lib"'),
    )


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
