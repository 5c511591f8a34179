"""The integer codes and the matrix columns of the engine's data, which ``codes.stan`` defines."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pybstan.arrays import Array
from pybstan.resources import bundled


@cache
def _codes() -> dict[str, int]:
    text = (bundled("stan_models") / "engine" / "include" / "codes.stan").read_text()
    return {name: int(n) for name, n in re.findall(r"int (\w+)\(\) \{ return (\d+)", text)}


def code(*words: str) -> int:
    """The value of a constant: ``code("link", "logit")`` is that of LINK_LOGIT."""
    return _codes()["_".join(words).upper()]


def matrix(prefix: str, **columns: ArrayLike) -> Array:
    """The named columns, each in its place. The last may be a block."""
    names = sorted(columns, key=lambda name: code(prefix, name))
    return np.column_stack([columns[name] for name in names])


def stacked(prefix: str, rows: Sequence[Mapping[str, Any]]) -> Array:
    """A matrix of integers from its rows."""
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    return matrix(prefix, **columns).astype(int) if rows else np.empty(0, int)
