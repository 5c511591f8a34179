"""The licences of what is linked into the programs."""

import shutil
from itertools import takewhile
from pathlib import Path

MATH = "stan/lib/stan_math"
FILES = {
    "cmdstan": "LICENSE",
    "stan": "stan/LICENSE.md",
    "stan-math": f"{MATH}/LICENSE.md",
    "boost": f"{MATH}/licenses/boost-license.txt",
    "eigen": f"{MATH}/lib/eigen_*/COPYING.MPL2",
    "sundials": f"{MATH}/licenses/sundials-license.txt",
    "tbb": f"{MATH}/lib/tbb_*/LICENSE",
    "gpl-3": f"{MATH}/lib/eigen_*/COPYING.GPL",
}
HEADERS = {
    "cli11": "lib/CLI11-*/CLI11/CLI11.hpp",
    "rapidjson": "stan/lib/rapidjson_*/rapidjson/rapidjson.h",
}
"""CmdStan has these two licences only as the opening comment of a header."""


def collect(cmdstan: Path, folder: Path) -> None:
    shutil.copytree(Path(__file__).with_name("notices"), folder)
    for name, pattern in FILES.items():
        (source,) = cmdstan.glob(pattern)
        shutil.copy(source, folder / f"{name}.txt")
    for name, pattern in HEADERS.items():
        (source,) = cmdstan.glob(pattern)
        lines = source.read_text().removeprefix("#pragma once").strip().splitlines()
        comment = takewhile(lambda line: line.startswith("//"), lines)
        (folder / f"{name}.txt").write_text("".join(f"{line[3:]}\n" for line in comment))
