"""The cells of a workbook's sheet, from its header on. All but numbers become text."""

import re
import zipfile
from collections.abc import Collection
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from pybstan.cli.reading.header import SEARCHED, best_line, fitness
from pybstan.cli.reading.options import Reading, check_size
from pybstan.cli.reading.percentages import percent_cells
from pybstan.cli.terminal import complain
from pybstan.errors import listing, unknown
from pybstan.table.columns import label_of

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d+)"[^>/]*>')


def read_sheet(path: Path, reading: Reading, wanted: Collection[str]) -> pd.DataFrame:
    """Of the named sheet, or else the first that holds the columns. Rows keep their numbers."""
    if zipfile.is_zipfile(path):
        _check_workbook(path)
    with path.open("rb") as file, pd.ExcelFile(file, engine="calamine") as book:
        if reading.sheet not in (None, *book.sheet_names):
            raise unknown("sheet", reading.sheet, book.sheet_names)
        names, best = book.sheet_names if reading.sheet is None else [reading.sheet], None
        for name in names:
            grid = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
            top = grid.iloc[reading.skip_rows :][:SEARCHED].to_numpy()
            fits = [fitness(line, wanted) for line in top] or [(0, 0)]
            held = max(fits)[0]
            if best is None or held > best[0]:
                fits = fits if held else [(0, min(filled, 2)) for _, filled in fits]
                best = held, name, grid.iloc[reading.skip_rows + best_line(fits) :]
            if held == len(wanted):
                break
    assert best is not None
    _, name, grid = best
    if others := [other for other in names if other != name]:
        complain(f'Reading the sheet "{name}". --sheet can name: {listing(others, 20)}.')
    cells, first = grid.to_numpy(object, copy=True), grid.index[0] if len(grid) else 0
    for i, j in percent_cells(path, name):
        if 0 <= i - first < len(cells) and j < cells.shape[1] and is_number(cells[i - first, j]):
            shown = format(Decimal(repr(cells[i - first, j])).scaleb(2), "f")
            cells[i - first, j] = shown.replace(".", reading.decimal or ".") + "%"
    return pd.DataFrame(cells, grid.index + 1).map(_number_or_text).astype(object)


def is_number(cell: Any) -> bool:
    return type(cell) in (float, int)


def _number_or_text(cell: Any) -> Any:
    if is_number(cell):
        return cell
    return "" if pd.isna(cell) else label_of(pd.Timestamp(cell) if isinstance(cell, date) else cell)


def _check_workbook(path: Path) -> None:
    """A sheet is held as a full rectangle, so one far cell can take all the memory there is."""
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), 0)
        for member in (name for name in archive.namelist() if "worksheets/" in name):
            rows, columns, block = 0, 0, b""
            with archive.open(member) as sheet:
                while more := sheet.read(2**22):
                    block = block[-200:] + more
                    if cells := _FILLED_CELL.findall(block):
                        rows = max(rows, *(int(row) for _, row in cells))
                        columns = max(columns, *map(_column_number, {at for at, _ in cells}))
                        check_size(0, rows * columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
