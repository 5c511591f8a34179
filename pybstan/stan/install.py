"""Installing conda-forge's CmdStan, with its own compiler and make, into a folder."""

import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from pybstan.errors import StanError
from pybstan.signals import cleaning_up_first
from pybstan.stan.process import failure, run_python

REQUIREMENT = "cmdstan >=2.37,<2.40"
"""The versions that have been tested."""
MARKER = "pybstan-complete"
ESSENTIALS = (MARKER, "bin/make", "bin/cmdstan/makefile", "bin/cmdstan/bin/stanc")


def installed(prefix: Path) -> bool:
    """Whether an install into this folder ran to its end and is still there."""
    return all((prefix / name).is_file() for name in ESSENTIALS)


def install(prefix: Path) -> None:
    """Install into `prefix`, replacing whatever an interrupted attempt left there."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    # In a process of its own, rattler meets no running event loop (Jupyter has one), and
    # Ctrl-C stops its threads, which would otherwise go on writing after the lock is released.
    script = f"import sys; from {__name__} import _install; _install(sys.argv[1])"
    with cleaning_up_first():
        result = run_python(script, prefix, check=False)
    if not installed(prefix):
        raise StanError(
            f"Could not install CmdStan from conda-forge into {prefix}. That needs a network "
            "connection and 2 GB of free, writable disk (PYBSTAN_CACHE chooses the folder). "
            "For a mirror of conda-forge, set PYBSTAN_CONDA_CHANNEL to its address. "
            f"Try again, or set CMDSTAN to the folder of a CmdStan of your own.\n{failure(result)}"
        )


def _install(folder: str) -> None:
    """The installing process. It holds the lock itself, so it is safe if its parent dies."""
    import asyncio

    prefix = Path(folder)
    downloads = prefix / "downloads"
    try:
        with FileLock(f"{prefix}.lock"):
            if installed(prefix):
                return
            (prefix / MARKER).unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_download(prefix, downloads))
            except Exception:
                shutil.rmtree(prefix, ignore_errors=True)  # give a full disk its space back
                raise
            shutil.rmtree(downloads, ignore_errors=True)
            (prefix / MARKER).touch()
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")


async def _download(prefix: Path, downloads: Path) -> None:
    import rattler

    records = await rattler.solve(
        [os.environ.get("PYBSTAN_CONDA_CHANNEL") or "conda-forge"],
        [REQUIREMENT],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    # This file only adds the prefix to GCC's run-time library path, unquoted, so that a space
    # in it breaks every link. GCC needs no such file, and we pass that path ourselves.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.unlink()
