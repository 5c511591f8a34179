"""What the readers share: the flags, the size limit, and how a column is refused."""

from dataclasses import dataclass
from typing import NoReturn

import pandas as pd

from pybstan.errors import InputError, listing
from pybstan.limits import MAX_CELLS, MAX_FILE_BYTES
from pybstan.table.columns import rows_named

TEXT = pd.StringDtype("pyarrow")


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


def check_size(size: int, cells: int) -> None:
    if size > MAX_FILE_BYTES or cells > MAX_CELLS:
        raise InputError(
            f"unpacked, it passes the limit of {MAX_FILE_BYTES:,} bytes or {MAX_CELLS:,} cells. "
            "Keep only the rows and columns that the model needs."
        )


def refuse(text: pd.Series, bad: pd.Series, problem: str, way_out: str) -> NoReturn:
    rows = rows_named(text.index, bad.to_numpy(bool))
    values = listing([f'"{value[:60]}"' for value in text[bad].unique()[:3]])
    raise InputError(f'Column "{text.name}" {problem} in {rows}, such as {values}. {way_out}')


def if_labels(text: pd.Series) -> str:
    return f'If the column holds labels, pass --factor "{text.name}".'
