"""From a column's text to numbers, dates, flags or labels. What is ambiguous is refused."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pybstan.cli.files import TEXT, Reading
from pybstan.errors import InputError, listing
from pybstan.table.columns import ColumnType, label_of, rows_named
from pybstan.table.text import reads_as

_MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>")
"""Missing among numbers, dates and flags. Among labels, only an empty cell is."""
_SPACES = "[ \u00a0\u202f\u2009]"
_PADDED = "0[0-9]+"
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9].*)?"


def typed(
    column: pd.Series, kind: ColumnType | None, reading: Reading, stored_types: bool = False
) -> pd.Series:
    """A column as `kind`, or as what its cells show. With `stored_types`, text is meant as text."""
    if not isinstance(column.dtype, pd.StringDtype):
        return _already_typed(column, kind, reading)
    text = column.astype(TEXT).fillna("").str.strip()
    text = text.mask(text.isin(reading.na), "")
    kind = kind or _kind_of(text, reading, stored_types)
    if kind == "label":
        return _labels(text)
    text = text.mask(text.str.lower().isin(_MISSING), "")
    return {"number": _numbers, "date": _dates, "flag": _flags}[kind](text, reading)


def as_text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(label_of, na_action="ignore").astype(TEXT).fillna("")


def plain_label(text: str) -> str:
    """Spellings that look alike are one label, and so are the IDs 7 and 7.0."""
    text = re.sub(_SPACES, " ", unicodedata.normalize("NFC", text)).strip()
    return re.sub(r"^(-?[1-9]\d*|0)\.0+$", r"\1", text)


def as_levels(labels: pd.Series, cells: pd.Series, levels: Iterable[str]) -> pd.Series:
    """Labels, spelled as a fit spells its levels."""
    known, text = list(levels), as_text(cells)
    spelling = {plain_label(level): level for level in known}
    matched = labels.astype(object).map(lambda label: spelling.get(label, label))
    return matched.mask(text.isin(known), text.astype(object))


def _already_typed(column: pd.Series, kind: ColumnType | None, reading: Reading) -> pd.Series:
    if column.dtype.kind in "iuf" and kind != "label":
        values = pd.Series(column.to_numpy(float, na_value=np.nan), column.index)
        return _without_codes(values, reading)
    if column.dtype.kind in "iuf" or kind == "number":
        return typed(as_text(column), kind, Reading(na=reading.na))
    return column


def _refuse(text: pd.Series, bad: pd.Series, problem: str, way_out: str) -> NoReturn:
    rows = rows_named(text.index, bad.to_numpy(bool))
    values = listing([f'"{value[:60]}"' for value in text[bad].unique()[:3]])
    raise InputError(f'Column "{text.name}" {problem} in {rows}, such as {values}. {way_out}')


def _if_labels(text: pd.Series) -> str:
    return f'If the column holds labels, pass --factor "{text.name}".'


def _kind_of(text: pd.Series, reading: Reading, stored_types: bool) -> ColumnType:
    """Labels only if most cells are neither numbers nor dates, however those are written."""
    padded = text.str.fullmatch(_PADDED).any()
    filled = text[text != "" if padded else ~text.str.lower().isin(_MISSING)]
    counts = filled.sample(min(len(filled), 5000), random_state=0).value_counts()
    if counts.empty:
        return "number"
    if counts.index.str.lower().isin(("true", "false")).all():
        return "flag"

    reads = counts.index.map(reads_as)

    def mostly(found: Any) -> bool:
        chosen = np.asarray(found, bool)
        by_rows = not padded and 2 * counts[chosen].sum() >= counts.sum()
        return bool(2 * chosen.sum() > len(counts) or by_rows)

    if mostly(reads == "date") and not (
        reading.thousands == "." and counts.index.str.fullmatch(_number_pattern(reading)).all()
    ):
        return "date"
    if reading.date_format and mostly(_in_format(pd.Series(counts.index), reading).notna()):
        return "date"
    if not mostly(reads != "label"):
        return "label"
    if padded or stored_types:
        _refuse(
            text,
            text.str.fullmatch(_PADDED) if padded else text != "",
            "has leading zeros" if padded else "has numbers stored as text",
            f'{_if_labels(text)} If it holds numbers, pass --number "{text.name}".',
        )
    return "number"


def _labels(text: pd.Series) -> pd.Series:
    """Levels that are all numbers are in the order of their values."""
    if (bad := text.str.contains("\0", regex=False)).any():
        _refuse(text, bad, "has a NUL character", "Remove it from these cells.")
    labels = text.map({cell: plain_label(cell) or None for cell in text.unique()})
    levels = sorted(labels.dropna().unique())
    if all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels):
        levels.sort(key=float)
    return labels.astype(pd.CategoricalDtype(levels))


def _thousands_mark(reading: Reading) -> str:
    return _SPACES if reading.thousands == " " else f"[{re.escape(reading.thousands or '')}]"


def _number_pattern(reading: Reading) -> str:
    whole, point = "[0-9]+", f"[{reading.decimal or '.'}]"
    if reading.thousands:
        mark = _thousands_mark(reading)
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}})"
    digits = f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"[-+]?(?:{digits}|[iI]nf(?:inity)?)"


def _numbers(text: pd.Series, reading: Reading) -> pd.Series:
    if reading.thousands == (reading.decimal or "."):
        raise InputError("--thousands and --decimal must differ. For 1.234,5 pass --decimal , too.")
    digits, filled = text.str.replace("−", "-", regex=False), text != ""
    if (percent := text.str.endswith("%")).any():
        if not reading.percent:
            way_out = "Pass --percent number to read 12.5% as 12.5, or --percent share for 0.125."
            _refuse(text, percent, "has a % sign", way_out)
        if (bare := filled & ~percent).any():
            _refuse(text, bare, "lacks the % sign of its other cells", "Write them all one way.")
        digits = digits.str.removesuffix("%").str.strip()
    if (bad := filled & ~digits.str.fullmatch(_number_pattern(reading))).any():
        _refuse(text, bad, "has text that is not a number", _number_advice(text, bad, reading))
    if reading.sep == ";" and reading.decimal is None:
        pointed = text.str.contains(".", regex=False)
        if pointed.any() and text[pointed].str.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}").all():
            way_out = "Pass --decimal . if they are decimals, or --decimal , --thousands . if not."
            _refuse(text, pointed, "has points that may mark thousands", way_out)
    if reading.thousands:
        digits = digits.str.replace(_thousands_mark(reading), "", regex=True)
    digits = digits.str.replace(",", ".", regex=False).mask(~filled, "nan")
    # Arrow rounds correctly, unlike pandas.to_numeric, so a float's digits give it back exactly.
    values = _without_codes(
        pd.Series(digits.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan), text.index),
        reading,
    )
    return values / 100 if percent.any() and reading.percent == "share" else values


def _without_codes(values: pd.Series, reading: Reading) -> pd.Series:
    """With --na -999, the cell -999.0 is missing too."""
    return values.mask(values.isin(pd.to_numeric(list(reading.na), errors="coerce")))


def _number_advice(text: pd.Series, bad: pd.Series, reading: Reading) -> str:
    """The flags under which every cell is a number, or else the other ways out."""
    filled = text[text != ""].iloc[:10_000]
    ways = [
        f'--decimal "{decimal}"' + (f' --thousands "{mark}"' if mark else "")
        for decimal, marks in ((".", ("", ",", " ", "'", "’")), (",", ("", ".", " ")))
        for mark in marks
        if filled.str.fullmatch(_number_pattern(Reading(decimal=decimal, thousands=mark))).all()
    ]
    ways = [way for way in ways if not any(way.startswith(f"{other} ") for other in ways)]
    if ways and not reading.percent and bad.loc[filled.index].any():
        return f"Say how the numbers are written: pass {' or else '.join(ways)}."
    return (
        "Correct these cells. Or pass --na TEXT if they mark a missing value, --decimal or "
        f"--thousands if they are written another way, or --skip-line {text.index[bad][0]} if "
        f"that line holds no observation. {_if_labels(text)}"
    )


def _in_format(text: pd.Series, reading: Reading) -> pd.Series:
    try:
        return pd.to_datetime(text, format=reading.date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f'--date-format "{reading.date_format}" is not valid: {error}.') from None


def _dates(text: pd.Series, reading: Reading) -> pd.Series:
    iso = text.where(text.str.fullmatch(_ISO_DATE))
    dates = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    if reading.date_format:
        dates = _in_format(text, reading).dt.as_unit("us").fillna(dates)
    if (bad := dates.isna() & (text != "")).any():
        way_out = (
            "Write dates as 2024-12-31, or give their order, as in --date-format %d/%m/%Y or "
            f"--date-format %m/%d/%Y. If they are numbers, pass --thousands. {_if_labels(text)}"
        )
        _refuse(text, bad, "has dates that are ambiguous or not valid", way_out)
    return dates.dt.tz_localize(None)


def _flags(text: pd.Series, _: Reading) -> pd.Series:
    flags = text.str.lower().map({"true": True, "false": False, "1": True, "0": False})
    if (bad := flags.isna() & (text != "")).any():
        _refuse(text, bad, "is neither true nor false", f"Correct these cells. {_if_labels(text)}")
    return flags.astype("boolean")
