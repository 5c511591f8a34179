"""Which cells of a sheet show a hundred times their value, as 3.04% for 0.0304.

calamine, which reads the values, does not give their formats.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

Cells = Iterator[tuple[int, int]]
_TABLE, _OFFICE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{x}:1.0}}" for x in ("table", "office")
)


def percent_cells(path: Path, sheet: str) -> Cells:
    """Their rows and columns, from 0."""
    return {".xls": _in_xls, ".ods": _in_ods}.get(path.suffix.lower(), _in_xlsx)(path, sheet)


@lru_cache(maxsize=256)
def _scales(number_format: str) -> bool:
    """A % in quotes or after a backslash is only shown, and multiplies nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*\]', "", number_format)


def _in_xlsx(path: Path, sheet: str) -> Cells:
    with zipfile.ZipFile(path) as archive:
        styles = b"".join(archive.read(x) for x in archive.namelist() if x.endswith("styles.xml"))
    # openpyxl is slow, so it is spared a workbook without such a format. 9 and 10 are built in.
    if re.search(rb"%|numFmtId=.(9|10)\b", styles):
        from openpyxl import load_workbook

        with path.open("rb") as file, closing(load_workbook(file, read_only=True)) as book:
            book[sheet].reset_dimensions()
            for row in book[sheet].iter_rows():
                for cell in row:
                    if cell.value is not None and _scales(cell.number_format):
                        yield cell.row - 1, cell.column - 1


def _in_xls(path: Path, sheet: str) -> Cells:
    import xlrd

    with xlrd.open_workbook(path, io.StringIO(), formatting_info=True) as book:
        own = book.sheet_by_name(sheet)
        for i, j in product(range(own.nrows), range(own.ncols)):
            style = book.xf_list[own.cell_xf_index(i, j)]
            if _scales(book.format_map[style.format_key].format_str or ""):
                yield i, j


def _in_ods(path: Path, sheet: str) -> Cells:
    with zipfile.ZipFile(path) as archive:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_TABLE}table")
    i = 0
    for row in next(t for t in tables if t.get(f"{_TABLE}name") == sheet).iter(
        f"{_TABLE}table-row"
    ):
        j, height = 0, int(row.get(f"{_TABLE}number-rows-repeated", 1))
        for cell in row:
            width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if cell.get(f"{_OFFICE}value-type") == "percentage":
                yield from product(range(i, i + height), range(j, j + width))
            j += width
        i += height
