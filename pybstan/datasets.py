"""The bundled data sets. ``data/README.md`` gives their origins."""

import pandas as pd

from pybstan.errors import unknown
from pybstan.resources import bundled


def names() -> list[str]:
    """The names that `load` takes."""
    return sorted(path.stem for path in bundled("data").glob("*.csv"))


def load(name: str) -> pd.DataFrame:
    """A bundled data set: real and in the public domain, but for the simulated `rolling_mill`.

    Examples
    --------
    >>> load("nile").shape
    (100, 2)
    """
    if name not in names():
        raise unknown("data set", name, names())
    return pd.read_csv(bundled("data") / f"{name}.csv")
