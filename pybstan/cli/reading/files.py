"""A file's cells under its header, indexed by the file's own line numbers."""

import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError

from pybstan.cli.reading.cells import MISSING, as_text, typed
from pybstan.cli.reading.delimited import read_delimited
from pybstan.cli.reading.header import column_names
from pybstan.cli.reading.options import Reading, check_size
from pybstan.cli.reading.workbooks import WORKBOOKS, read_sheet
from pybstan.cli.terminal import complain
from pybstan.errors import InputError
from pybstan.table.text import reads_as

PARQUET = (".parquet", ".pq")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def read_cells(name: str, reading: Reading, wanted: Collection[str]) -> pd.DataFrame:
    """The table of a local file that has the `wanted` columns. A CSV file's cells are text."""
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    with naming_file(name, suffix):
        if path.is_dir():
            raise InputError("there is no such file, but a folder, which only fit reads.")
        if not path.is_file():
            raise InputError("there is no such file. Give the path of a file on this machine.")
        if reading.sheet is not None and suffix not in WORKBOOKS:
            raise InputError("it is not a workbook. Remove --sheet.")
        check_size(path.stat().st_size, 0)
        if suffix in PARQUET:
            table = _parquet(path)
        else:
            read = read_sheet if suffix in WORKBOOKS else read_delimited
            table = _under_header(read(path, reading, wanted), reading)
        return table.set_axis(column_names(table.columns, wanted), axis=1)


@contextmanager
def naming_file(name: str, suffix: str) -> Iterator[None]:
    """Any failure to read a file is an InputError that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f'Cannot read "{name}": {error}') from None
    except OSError as error:
        raise InputError(f'Cannot read "{name}": {error.strerror or error}.') from None
    except (ValueError, CalamineError, zipfile.BadZipFile, pyarrow.ArrowException) as error:
        raise InputError(
            f'Cannot read "{name}": it is damaged or is not a {suffix} file ({error}).'
        ) from None


def _parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        about = pyarrow.parquet.read_metadata(file)
        size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        check_size(size, about.num_rows * about.num_columns)
        table = pd.read_parquet(file, dtype_backend="numpy_nullable")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    return table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))


def _under_header(grid: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    grid = grid[~grid.index.isin(reading.skip_line)].rename_axis("line")
    filled = pd.DataFrame({j: as_text(grid[j]).str.strip() != "" for j in grid}, dtype=bool)
    grid = grid.loc[filled.any(axis=1), filled.any()]
    if len(grid) < 2:
        raise InputError("it has no rows under a header." if len(grid) else "it is empty.")
    names = [cell.strip() or f"column {j + 1}" for j, cell in as_text(grid.iloc[0]).items()]
    return _without_totals(_without_units(grid.iloc[1:].set_axis(names, axis=1), reading), reading)


def _without_units(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """A first line is of units if it has no number or date above two such columns, but a word."""
    top = [as_text(table.iloc[:1000, j]).str.strip() for j in range(table.shape[1])]
    words = [text for text in top if text.iloc[0].lower() not in MISSING]
    if len(table) < 3 or any(
        re.match(r"[<>≤≥~(\s.,+−-]*\d+([^/\d]|$)|\d\d", x.iloc[0]) for x in words
    ):
        return table
    blank = [text for text in top if not text.iloc[0]]
    worded, bare = (sum(reads_as(x.iloc[1]) != "label" for x in own) for own in (words, blank))
    repeats = any(text.iloc[0] in (*text.iloc[1:], *reading.na) for text in words)
    if not worded or worded + bare < 2 or repeats:
        return table
    complain(f"Line {table.index[0]} holds no number, so it is taken for units and left out.")
    return table.iloc[1:]


def _without_totals(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    first = as_text(table.iloc[:, 0]).str.strip()
    if not _TOTAL.fullmatch(first.iloc[-1]) or (first == first.iloc[-1]).sum() > 1:
        return table
    for j in range(1, table.shape[1]):
        with suppress(InputError):
            x = typed(table.iloc[:, j], "number", replace(reading, percent="number")).to_numpy()
            if x[-1] and len(x) > 2 and np.isclose(np.nansum(x[:-1]), x[-1], 1e-3, 0):
                complain(f"Line {table.index[-1]} holds the others' totals, so it is left out.")
                return table.iloc[:-1]
    raise InputError(
        f'its last line starts with "{first.iloc[-1]}", but is not the sum of the others. Leave it '
        f"out with --skip-line {table.index[-1]}, or rename it if it is an observation."
    )
