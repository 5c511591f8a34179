"""`make wheel`: the plain wheel with the compiled programs added, tagged by auditwheel."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from release import programs

ROOT = Path(__file__).parents[1]
COMPILED = ROOT / "output" / "compiled"


def tool(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def main() -> None:
    programs.build(COMPILED, ROOT / "output" / "wheel")
    with TemporaryDirectory() as name:
        plain, unpacked, packed = (Path(name, step) for step in ("plain", "unpacked", "packed"))
        tool("build", "--quiet", "--wheel", "--outdir", plain, ROOT)
        tool("wheel", "unpack", "--dest", unpacked, *plain.iterdir())
        (tree,) = unpacked.iterdir()
        shutil.copytree(COMPILED, tree / "pybstan" / "compiled")
        packed.mkdir()
        tool("wheel", "pack", "--dest-dir", packed, tree)
        for earlier in ROOT.glob("dist/*linux*.whl"):
            earlier.unlink()
        tool("auditwheel", "repair", "--wheel-dir", ROOT / "dist", *packed.iterdir())


if __name__ == "__main__":
    main()
