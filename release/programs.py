"""Compile the engine's programs so that they need nothing but glibc.

TBB, libstdc++ and libgcc are linked into each. As shared libraries, conda's ask for the newest
symbol versions, for which auditwheel would shut out all but the latest Linux distributions.
"""

import os
import shutil
import subprocess
from pathlib import Path

from pybstan.stan.cache import MAKE_OPTIONS, compile_all, prebuilt_path, programs
from pybstan.stan.process import cores
from pybstan.stan.toolchain import Toolchain, find
from release import licences

TBB = f"{licences.MATH}/lib/tbb_2020.3"
# With TBB_LIB set, CmdStan builds no TBB of its own. The archive is linked ahead of Stan's objects,
# so that its globals are destroyed after theirs, which use them.
SETTINGS = f"""CXX = {{compiler}}
TBB_INC = {TBB}/include
TBB_LIB = tbb/static_release
LDFLAGS_TBB = -Wl,--whole-archive tbb/static_release/libtbb.a -Wl,--no-whole-archive
LDLIBS_TBB = -lrt
LDFLAGS += -pthread -static-libstdc++ -static-libgcc -s
"""
OUTSIDE_MAKE = os.environ | {"MAKEFLAGS": ""}
"""The variables without the flags of the make that runs this."""


def build(folder: Path, work: Path) -> None:
    """Fill a folder with the programs and their libraries' licences, and nothing else."""
    toolchain = find()
    cmdstan = work / "cmdstan-{}.{}.{}".format(*toolchain.version)
    compiler = os.path.normpath(toolchain.environment.get("CXX", "g++"))
    if not (cmdstan / "make" / "local").exists():
        _copy_with_static_tbb(toolchain, compiler, cmdstan)
    (cmdstan / "make" / "local").write_text(SETTINGS.format(compiler=compiler))
    # Otherwise the second program would wait for this and for the whole of the first.
    options = (f"{name}={value}" for name, value in MAKE_OPTIONS.items())
    main = [toolchain.make, "-s", "-C", cmdstan, *options, "src/cmdstan/main_threads.o"]
    subprocess.run(main, check=True, env=OUTSIDE_MAKE)
    shutil.rmtree(folder, ignore_errors=True)
    os.environ.update(CMDSTAN=str(cmdstan), PYBSTAN_PROGRAMS=str(folder))
    if (make := Path(toolchain.make)).is_absolute():
        os.environ["PATH"] += f"{os.pathsep}{make.parent}"
    for name, built in zip(programs(), compile_all(), strict=True):
        target = folder / prebuilt_path(name)
        target.parent.mkdir(parents=True)
        shutil.copy(built, target)
    licences.collect(cmdstan, folder / "licences")


def _copy_with_static_tbb(toolchain: Toolchain, compiler: str, cmdstan: Path) -> None:
    """A CmdStan of its own, since its objects are compiled against another TBB."""
    shutil.rmtree(cmdstan, ignore_errors=True)
    shutil.copytree(toolchain.path, cmdstan, ignore=shutil.ignore_patterns("main*.o", "local"))
    tbb = [f"tbb_build_dir={cmdstan / 'tbb'}", "tbb_build_prefix=static", "extra_inc=big_iron.inc"]
    tools = ["compiler=gcc", f"CPLUS={compiler} -std=c++14 -w", f"CONLY={compiler} -x c"]
    command = [toolchain.make, "-s", f"-j{cores()}", "-C", cmdstan / TBB, "tbb", *tbb, *tools]
    subprocess.run(command, check=True, env=OUTSIDE_MAKE)
