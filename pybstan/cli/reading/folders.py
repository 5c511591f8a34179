"""A folder of Parquet files as one table, in partitions. Folders such as line=A are columns."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.dataset
import pyarrow.parquet

from pybstan.cli.reading.files import PARQUET, naming_file
from pybstan.cli.terminal import complain
from pybstan.errors import InputError, listing

MOST_ROWS = 1_000_000
"""A file with more rows is read in several runs of its row groups."""
_NULLABLE = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.bool_(): pd.BooleanDtype()}
"""So that a gap changes no other value's type."""


@dataclass(frozen=True)
class Piece:
    """Some row groups of a file, with the values that its path gives to columns."""

    path: Path
    name: str
    groups: tuple[int, ...]
    rows: range
    columns: tuple[str, ...]
    keys: dict[str, Any]

    def cells(self, wanted: Collection[str]) -> pd.DataFrame:
        """Those of the wanted columns that it has, indexed by the file's row numbers."""
        with naming_file(self.path.name, ".parquet"), self.path.open("rb") as file:
            stored = [name for name in self.columns if name in wanted]
            table = pyarrow.parquet.ParquetFile(file).read_row_groups(self.groups, stored, False)
            cells = table.to_pandas(ignore_metadata=True, types_mapper=_NULLABLE.get)
        cells = cells.set_axis(pd.RangeIndex(self.rows, name="row"))
        for name in (name for name in self.keys if name in wanted and name not in cells):
            cells[name] = self.keys[name]
        return cells


def pieces_of(name: str) -> list[Piece]:
    """In the order of the files' paths. Names that begin with "." or "_" are not data."""
    folder = Path(name).expanduser().absolute()
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    shown = [x for x in found if not any(p[0] in "._" for p in x.relative_to(folder).parts)]
    if not (files := [path for path in shown if path.suffix.lower() in PARQUET]):
        raise InputError(
            f'Cannot read "{name}": a folder is read for .parquet files, and has no such file.'
        )
    if others := [str(path.relative_to(folder)) for path in sorted({*shown} - {*files})]:
        complain(f"These are not Parquet files, so they are left out: {listing(others)}.")
    first = str(files[0].relative_to(folder))
    with naming_file(first, ".parquet"):
        dataset = pyarrow.dataset.dataset(
            list(map(str, files)), partitioning="hive", partition_base_dir=str(folder)
        )
    pieces = [piece for fragment in dataset.get_fragments() for piece in _pieces(fragment, folder)]
    if not pieces:
        raise InputError(f'Cannot read "{name}": its files have no rows.')
    return pieces


def _pieces(fragment: Any, folder: Path) -> Iterator[Piece]:
    path = Path(fragment.path)
    name = str(path.relative_to(folder))
    with naming_file(name, ".parquet"):
        about = fragment.metadata
    keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
    columns = tuple(x for x in about.schema.to_arrow_schema().names if not x.startswith("__"))
    groups: list[int] = []
    first = end = 1
    for group in range(about.num_row_groups):
        groups.append(group)
        end += about.row_group(group).num_rows
        if end - first >= (1 if group == about.num_row_groups - 1 else MOST_ROWS):
            yield Piece(path, name, tuple(groups), range(first, end), columns, keys)
            groups, first = [], end
