"""From a column's cells to numbers, dates, flags or labels."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pybstan.cli.reading.dates import SERIAL, dates, in_format
from pybstan.cli.reading.numbers import SPACES, numbers
from pybstan.cli.reading.options import TEXT, Reading, if_labels, refuse
from pybstan.cli.reading.workbooks import is_number
from pybstan.table.columns import ColumnType, label_of
from pybstan.table.text import reads_as

MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>")
"""Missing among numbers, dates and flags. Among labels, only an empty cell is."""
_PADDED = "0[0-9]+"
_FLAGS = {"true": True, "false": False, "1": True, "0": False, "yes": True, "no": False}


def typed(
    column: pd.Series,
    kind: ColumnType | None,
    reading: Reading,
    decimal: str | None = None,
    stored_types: bool = False,
) -> pd.Series:
    """A column as `kind`, or as what its cells show. `decimal` is the mark of the other columns.

    With `stored_types`, text is meant as text.
    """
    if stored_types and not isinstance(column.dtype, pd.StringDtype):
        return _already_typed(column, kind, reading)
    text = cleaned(column, reading)
    kind = kind or _kind_of(text, reading, stored_types)
    if kind == "label":
        return _labels(text)
    text = without_missing(text)
    if kind == "date":
        return dates(text, reading)
    if kind == "flag":
        return _flags(text)
    # A workbook's numbers have no notation to find, unless other cells make them percentages.
    stored = column.map(is_number) & (text != "") if column.dtype == object else False
    if not np.any(stored) or text.str.endswith("%").any():
        return _without_codes(numbers(text, reading, decimal), reading)
    values = numbers(text.mask(stored, ""), reading, decimal)
    return _without_codes(values.mask(stored, column[stored].astype(float)), reading)


def cleaned(column: pd.Series, reading: Reading) -> pd.Series:
    """The cells as text without its padding, and empty where --na says so."""
    text = as_text(column).str.strip()
    return text.mask(text.isin(reading.na), "") if reading.na else text


def without_missing(text: pd.Series) -> pd.Series:
    return text.mask(text.str.lower().isin(MISSING), "")


def as_text(column: pd.Series) -> pd.Series:
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(label_of, na_action="ignore")
    return column.astype(TEXT).fillna("")


def plain_label(text: str) -> str:
    """Spellings that look alike are one label, and so are the IDs 7 and 7.0."""
    text = re.sub(SPACES, " ", unicodedata.normalize("NFC", text)).strip()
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
        return typed(as_text(column), kind, Reading(decimal=".", na=reading.na))
    return column


def _kind_of(text: pd.Series, reading: Reading, stored_types: bool) -> ColumnType:
    """Labels only if most cells are neither numbers nor dates, however those are written."""
    padded = text.str.fullmatch(_PADDED).any()
    filled = text[text != "" if padded else ~text.str.lower().isin(MISSING)]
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

    # In 1.23.456 the points mark lakhs and thousands.
    if mostly(reads == "date") and not mostly(counts.index.str.fullmatch(r"[\d.]+\.\d{3}")):
        return "date"
    stated = reading.date_format
    if stated and stated != SERIAL and mostly(in_format(pd.Series(counts.index), stated).notna()):
        return "date"
    if not mostly(reads != "label"):
        return "label"
    if padded or stored_types:
        refuse(
            text,
            text.str.fullmatch(_PADDED) if padded else text != "",
            "has leading zeros" if padded else "has numbers stored as text",
            f'{if_labels(text)} If it holds numbers, pass --number "{text.name}".',
        )
    # A spreadsheet's day numbers from 1982 to 2064, or with the flag, of any year.
    named = re.search("(?i)(?<![a-z])(date|datum|fecha|day(?!s)|time(?![a-z_ ]))", str(text.name))
    if stated == SERIAL and (named or counts.index.str.fullmatch(r"[3-5]\d{4}([.,]\d+)?").all()):
        return "date"
    if named and counts.index.str.fullmatch(r"[3-5]\d{4}([.,]\d+)?").all():
        way_out = f'Pass --date-format {SERIAL} to read them as dates, or --number "{text.name}".'
        refuse(text, text != "", "has what may be a spreadsheet's serial numbers of days", way_out)
    return "number"


def _labels(text: pd.Series) -> pd.Series:
    """Levels that are all numbers are in the order of their values."""
    if (bad := text.str.contains("\0", regex=False)).any():
        refuse(text, bad, "has a NUL character", "Remove it from these cells.")
    codes, cells = pd.factorize(text)
    labels = [plain_label(cell) for cell in cells]
    levels = sorted(set(labels) - {""})
    if all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels):
        levels.sort(key=float)
    places = pd.Index(levels, object).get_indexer(labels)
    return pd.Series(pd.Categorical.from_codes(places[codes], levels), text.index, name=text.name)


def _without_codes(values: pd.Series, reading: Reading) -> pd.Series:
    """With --na -999, the cell -999.0 is missing too."""
    return values.mask(values.isin(pd.to_numeric(list(reading.na), errors="coerce")))


def _flags(text: pd.Series) -> pd.Series:
    flags = text.str.lower().map(_FLAGS)
    if (bad := flags.isna() & (text != "")).any():
        refuse(text, bad, "is neither true nor false", f"Correct these cells. {if_labels(text)}")
    return flags.astype("boolean")
