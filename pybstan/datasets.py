"""The bundled data sets. ``data/README.md`` gives their origins."""

from pathlib import Path

import pandas as pd

from pybstan.errors import unknown
from pybstan.resources import bundled

__all__ = ["load", "names", "path"]


def names() -> list[str]:
    """The names that `load` takes."""
    return sorted(file.stem for file in bundled("data").glob("*.csv"))


def path(name: str) -> Path:
    """A data set's CSV file."""
    if name not in names():
        raise unknown("data set", name, names())
    return bundled("data") / f"{name}.csv"


def load(name: str) -> pd.DataFrame:
    """A bundled data set. `dryers`, `households` and `rolling_mill` are simulated; the rest real.

    Examples
    --------
    >>> load("nile").shape
    (100, 2)
    """
    return pd.read_csv(path(name))
