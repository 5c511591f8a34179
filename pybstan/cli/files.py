"""A file's cells under its header, indexed by the file's own line numbers."""

import codecs
import csv
import re
import zipfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError

from pybstan.cli.terminal import complain
from pybstan.errors import InputError, listing, unknown
from pybstan.limits import MAX_CELLS, MAX_FILE_BYTES
from pybstan.table.columns import label_of

TEXT = pd.StringDtype("pyarrow")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """How a file is written, as the flags of the same names state it."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    percent: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    skip_line: tuple[int, ...] = ()
    sheet: str | None = None
    date_format: str | None = None
    na: tuple[str, ...] = ()


def read_cells(name: str, reading: Reading) -> pd.DataFrame:
    """A local file's table. Parquet columns keep their types; all other cells are text."""
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            raise InputError("there is no such file. Give the path of a file on this machine.")
        if reading.sheet is not None and suffix not in WORKBOOKS:
            raise InputError("it is not a workbook. Remove --sheet.")
        _check_size(path.stat().st_size, 0)
        if suffix in PARQUET:
            return _parquet(path)
        grid = _sheet(path, reading) if suffix in WORKBOOKS else _delimited(path, reading)
        return _under_header(grid, reading)
    except InputError as error:
        raise InputError(f'Cannot read "{name}": {error}') from None
    except OSError as error:
        raise InputError(f'Cannot read "{name}": {error.strerror or error}.') from None
    except (ValueError, CalamineError, zipfile.BadZipFile, pyarrow.ArrowException) as error:
        raise InputError(
            f'Cannot read "{name}": it is damaged or is not a {suffix} file ({error}).'
        ) from None


def header_advice(header: str) -> str:
    """What to try when a header does not fit the rows or the formula."""
    if "\0" in header:
        return "The header holds NUL bytes, as UTF-16 text does: pass --encoding utf-16-le."
    if not header.startswith("sep="):
        for mark, flag in ((";", '";"'), ("\t", "tab"), ("|", '"|"')):
            if mark in header:
                commas = ", with --decimal , if its numbers are written like 12,5"
                return f"If {flag} separates the cells, pass --sep {flag}{commas}."
    return (
        "If the header is not the first line, pass --skip-rows with the number of lines above it. "
        "If another mark separates the cells, pass --sep."
    )


def _check_size(size: int, cells: int) -> None:
    if size > MAX_FILE_BYTES or cells > MAX_CELLS:
        raise InputError(
            f"unpacked, it passes the limit of {MAX_FILE_BYTES:,} bytes or {MAX_CELLS:,} cells. "
            "Keep only the rows and columns that the model needs."
        )


def _parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        about = pyarrow.parquet.read_metadata(file)
        size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        _check_size(size, about.num_rows * about.num_columns)
        table = pd.read_parquet(file, dtype_backend="numpy_nullable")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    return table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))


def _sheet(path: Path, reading: Reading) -> pd.DataFrame:
    if zipfile.is_zipfile(path):
        _check_workbook(path)
    with path.open("rb") as file, pd.ExcelFile(file, engine="calamine") as book:
        if reading.sheet not in (None, *book.sheet_names):
            raise unknown("sheet", reading.sheet, book.sheet_names)
        grid = pd.read_excel(book, reading.sheet or 0, header=None, dtype=object, na_filter=False)
        if reading.sheet is None and len(names := book.sheet_names) > 1:
            complain(f'Reading the sheet "{names[0]}". --sheet can name: {listing(names[1:], 20)}.')

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).replace(".", reading.decimal or ".")
        return label_of(pd.Timestamp(cell) if isinstance(cell, date) else cell)

    grid.index += 1
    return grid.iloc[reading.skip_rows :].map(text).astype(TEXT)


def _check_workbook(path: Path) -> None:
    """A sheet is held as a full rectangle, so one far cell can take all the memory there is."""
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), 0)
        for member in (name for name in archive.namelist() if "worksheets/" in name):
            rows, columns, block = 0, 0, b""
            with archive.open(member) as sheet:
                while more := sheet.read(2**22):
                    block = block[-200:] + more
                    if cells := _FILLED_CELL.findall(block):
                        rows = max(rows, *(int(row) for _, row in cells))
                        columns = max(columns, *map(_column_number, {at for at, _ in cells}))
                        _check_size(0, rows * columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _delimited(path: Path, reading: Reading) -> pd.DataFrame:
    try:
        is_utf8 = codecs.lookup(reading.encoding).name == "utf-8"
        with path.open(encoding="utf-8-sig" if is_utf8 else reading.encoding) as file:
            default = "\t" if path.suffix.lower() in (".tsv", ".tab") else ","
            return _lines(file, reading.sep or default, reading)
    except UnicodeError:
        raise InputError(
            f"it is not {reading.encoding} text. Name its encoding: --encoding cp1252 for "
            'Excel\'s CSV on Windows, or --encoding utf-16 for its "Unicode text".'
        ) from None
    except LookupError:
        raise InputError(f'--encoding "{reading.encoding}" is not a text encoding.') from None


def _lines(file: TextIO, sep: str, reading: Reading) -> pd.DataFrame:
    above = 0
    while (header := file.readline()) and (
        above < reading.skip_rows or not header.strip(f"\t\n {sep}")
    ):
        above += 1
    if not header:
        return pd.DataFrame()
    advice = header_advice(header.replace(sep, ""))
    file.seek(0)
    for _ in range(above):
        file.readline()
    csv.field_size_limit(2**31 - 1)
    chunks, cells = [], 0
    try:
        # Only the Python engine tells a short row from one that ends in empty cells.
        for chunk in pd.read_csv(
            file,
            sep=sep,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",
            chunksize=max(200, 40_000 // (header.count(sep) + 1)),
        ):
            _check_size(0, cells := cells + chunk.size)
            chunks.append(chunk.astype(TEXT))
    except (pd.errors.ParserError, csv.Error) as error:
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            width, line, count = map(int, found.groups())
            raise InputError(
                f"line {line + above} has {count} cells, but the header on line {above + 1} has "
                f"{width}. {advice} Otherwise correct the line: a cell that holds {sep!r} needs "
                "quotes."
            ) from None
        raise InputError(f"its quotes do not pair up ({error}). {advice}") from None
    grid = pd.concat(chunks, ignore_index=True)
    breaks = grid.apply(lambda column: column.str.count("\n")).sum(axis=1).to_numpy(int)
    return grid.set_axis(grid.index + above + 1 + (breaks.cumsum() - breaks))


def _under_header(grid: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    grid = grid[~grid.index.isin(reading.skip_line)].rename_axis("line")
    filled = pd.DataFrame({j: grid[j].fillna("").str.strip() != "" for j in grid}, dtype=bool)
    grid, filled = grid[filled.any(axis=1)], filled[filled.any(axis=1)]
    if len(grid) < 2:
        raise InputError("it has no rows under a header." if len(grid) else "it is empty.")
    if len(short := grid.index[grid.iloc[:, -1].isna()]):
        raise InputError(
            f"the header has {grid.shape[1]} cells, but there are fewer on line {listing(short)}. "
            f"Complete such a line, or leave it out with --skip-line {short[0]}."
        )
    grid = grid.loc[:, filled.any()]
    first = grid.iloc[:, 0].str.strip()
    if _TOTAL.fullmatch(first.iloc[-1]) and (first == first.iloc[-1]).sum() == 1:
        raise InputError(
            f'its last line starts with "{first.iloc[-1]}", so it seems to sum the others. Leave '
            f"it out with --skip-line {grid.index[-1]}, or rename it if it is an observation."
        )
    names = [cell.strip() or f"column {j + 1}" for j, cell in grid.iloc[0].items()]
    return grid.iloc[1:].set_axis(names, axis=1)
