"""`make docs`: the reference of every public call, from the docstrings. It takes a folder."""

import sys
from pathlib import Path

import pdoc


def build(folder: Path) -> None:
    pdoc.render.configure(docformat="numpy", show_source=False)
    pdoc.pdoc("pybstan", "pybstan.sklearn", output_directory=folder)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
    print(f"Open {sys.argv[1]}/index.html in a browser.")
