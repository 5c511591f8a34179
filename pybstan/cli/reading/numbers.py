"""Numbers from text, under the one decimal mark and thousands mark that the file allows."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow

from pybstan.cli.reading.options import Reading, if_labels, refuse
from pybstan.errors import InputError

SPACES = "[ \u00a0\u202f\u2009]"
_THOUSANDS = {".": ("", ",", " ", "'", "’"), ",": ("", ".", " ", "'", "’")}
"""For each decimal mark, the marks between thousands that go with it."""


@dataclass(frozen=True)
class Notation:
    decimal: str
    thousands: str

    @property
    def mark(self) -> str:
        return SPACES if self.thousands == " " else f"[{re.escape(self.thousands)}]"

    def reads(self, digits: pd.Series) -> pd.Series:
        whole, point = "[0-9]+", f"[{self.decimal}]"
        if self.thousands:
            whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{self.mark}[0-9]{{2,3}})*{self.mark}[0-9]{{3}})"
        number = f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
        return digits.str.fullmatch(f"|[-+]?(?:{number}|[iI]nf(?:inity)?)")


def _digits(text: pd.Series) -> pd.Series:
    return text.str.replace("−", "-", regex=False).str.removesuffix("%").str.strip()


def _allowed(reading: Reading) -> list[Notation]:
    if reading.thousands and reading.thousands == reading.decimal:
        raise InputError("--thousands and --decimal must differ.")
    return [
        Notation(decimal, mark)
        for decimal in reading.decimal or _THOUSANDS
        for mark in reading.thousands or _THOUSANDS[decimal]
        if mark != decimal
    ]


def _possible(digits: pd.Series, reading: Reading) -> dict[str, Notation]:
    """For each decimal mark, the plainest notation in which every cell is a number."""
    found: dict[str, Notation] = {}
    for notation in _allowed(reading):
        # The first cells rule out most notations at little cost.
        if notation.decimal not in found and all(
            notation.reads(part).all() for part in (digits.iloc[:200], digits)
        ):
            found[notation.decimal] = notation
    return found


def shown_decimal(text: pd.Series, reading: Reading) -> str | None:
    """The decimal mark, if only one reads the column's first cells."""
    possible = _possible(_digits(text.iloc[:2000]), reading)
    return next(iter(possible)) if len(possible) == 1 else None


def numbers(text: pd.Series, reading: Reading, elsewhere: str | None = None) -> pd.Series:
    """An empty cell is NaN. `elsewhere` is the decimal mark that the file's other columns show."""
    filled, percent = text != "", text.str.endswith("%")
    if percent.any():
        if not reading.percent:
            way_out = "Pass --percent number to read 12.5% as 12.5, or --percent share for 0.125."
            refuse(text, percent, "has a % sign", way_out)
        if (bare := filled & ~percent).any():
            refuse(text, bare, "lacks the % sign of its other cells", "Write them all one way.")
    digits = _digits(text)
    notation = _notation(text, digits.mask(filled & (digits == ""), "%"), reading, elsewhere)
    if notation.thousands:
        digits = digits.str.replace(notation.mark, "", regex=True)
    if notation.decimal != ".":
        digits = digits.str.replace(notation.decimal, ".", regex=False)
    # Arrow rounds correctly, unlike pandas.to_numeric, so a float's digits give it back exactly.
    values = pyarrow.array(digits.mask(~filled, "nan")).cast("float64").to_numpy(False)
    scale = 100 if percent.any() and reading.percent == "share" else 1
    return pd.Series(np.asarray(values) / scale, text.index)


def _notation(
    text: pd.Series, digits: pd.Series, reading: Reading, elsewhere: str | None
) -> Notation:
    possible = _possible(digits, reading)
    if not possible:
        bad = min((~one.reads(digits) for one in _allowed(reading)), key=pd.Series.sum)
        way_out = (
            "Correct these cells. Or pass --na TEXT if they mark a missing value, --decimal or "
            f"--thousands if they are written another way, or --skip-line {text.index[bad][0]} if "
            f"that line holds no observation. {if_labels(text)}"
        )
        refuse(text, bad, "has text that is not a number", way_out)
    if len(possible) == 1 or not (marked := digits.str.contains("[.,]")).any():
        return next(iter(possible.values()))
    if elsewhere:
        return possible[elsewhere]
    # Only files of semicolons commonly have points between thousands.
    if not possible["."].thousands and reading.sep != ";":
        return possible["."]
    way_out = "Name the decimal mark: --decimal . or --decimal ,"
    refuse(text, marked, "has marks that may mark thousands or decimals", way_out)
