"""A table of results in the format that its file's name says. Text stays text in all of them."""

import io
import math
from pathlib import Path
from typing import Any

import pandas as pd

from pybstan.cli.outputs import as_json, write
from pybstan.cli.reading.cells import as_text
from pybstan.errors import InputError

TEXT_FORMATS, TYPED_FORMATS = (".csv", ".tsv", ".txt"), (".json", ".xlsx", ".parquet", ".pq")
SHEET_ROWS, SHEET_COLUMNS, CELL_LENGTH = 2**20 - 1, 2**14, 2**15 - 1


def format_of(out: str | None, json: bool = False) -> str:
    """The extension that decides the format. A name without one gets CSV."""
    suffix = Path(out or "").suffix.lower()
    if json and suffix not in (".xlsx", ".parquet", ".pq", ".csv", ".tsv"):
        return ".json"
    if json or suffix not in ("", *TEXT_FORMATS, *TYPED_FORMATS):
        way_out = "Remove --json, or end" if json else "End"
        raise InputError(
            f'Cannot write "{out}" as {"JSON" if json else suffix}. {way_out} its name in '
            f"{'.json' if json else '.csv, .tsv, .json, .xlsx or .parquet'}."
        )
    return suffix or ".csv"


def check_room(form: str, rows: int, columns: int) -> None:
    if form == ".xlsx" and (rows > SHEET_ROWS or columns > SHEET_COLUMNS):
        raise InputError(
            f"A sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, and there are "
            f"{rows:,} of {columns:,}. Write .csv or .parquet."
        )


def write_table(
    table: pd.DataFrame, out: str | None, form: str, sep: str = ",", decimal: str = "."
) -> None:
    if form == ".json":
        content = as_json(table.to_dict("records"))
    elif form == ".xlsx":
        content = _as_workbook(table)
    elif form in TYPED_FORMATS:
        content = table.apply(lambda c: as_text(c) if _is_mixed(c) else c).to_parquet(index=False)
    else:
        content = as_csv(table, "\t" if form == ".tsv" else sep, decimal)
    write(content, out)


def beside(inputs: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The results keep their names. An input column whose name is taken gets a prefix."""
    taken, names = set(results.columns), []
    for name in inputs.columns:
        while name in taken:
            name = f"input_{name}"
        taken.add(name)
        names.append(name)
    return pd.concat([inputs.set_axis(names, axis=1).reset_index(drop=True), results], axis=1)


def _is_mixed(column: pd.Series) -> bool:
    return column.dtype == object and column.dropna().map(type).nunique() > 1


def as_csv(table: pd.DataFrame, sep: str, decimal: str) -> bytes:
    table = table.apply(lambda c: c if c.dtype.kind in "biufM" else _inert(as_text(c)))
    header = _inert(as_text(table.columns.to_series())).tolist()
    return str(table.to_csv(index=False, header=header, sep=sep, decimal=decimal)).encode()


def _inert(text: pd.Series) -> pd.Series:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    text = text.str.replace("\r\n?", "\n", regex=True)
    number = text.str.fullmatch(r" *[-+][0-9.,]+(?:[eE][-+]?[0-9]+)? *%? *")
    return text.mask(text.str.match(r"\t|\s*[-=+@]") & ~number, "'" + text)


def _as_workbook(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    check_room(".xlsx", *table.shape)
    book, file = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("results")

    def cell(value: Any) -> Any:
        if pd.isna(value) is True or (isinstance(value, str) and not value):
            return None
        if isinstance(value, pd.Timestamp) and value.tz is None and value.year > 1900:
            return value
        # A cell holds 15 digits of a whole number, and no infinity.
        if isinstance(value, int | float) and abs(value) < (1e15, math.inf)[type(value) is float]:
            return value
        text = ILLEGAL_CHARACTERS_RE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
        if len(text) > CELL_LENGTH:
            raise InputError(f'"{text[:40]}..." is too long for a sheet. Write .csv or .parquet.')
        made = WriteOnlyCell(sheet, text)
        made.data_type = "s"  # or "=1+1" would be a formula
        return made

    for row in (table.columns, *table.astype(object).itertuples(index=False, name=None)):
        sheet.append([cell(value) for value in row])
    book.save(file)
    return file.getvalue()
