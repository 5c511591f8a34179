"""The cells of a CSV file, as text, from its header on."""

import codecs
import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow

from pybstan.cli.reading.header import SEARCHED, best_line, fitness
from pybstan.cli.reading.options import TEXT, Reading, check_size
from pybstan.errors import InputError, listing

SEPARATORS = ";\t,|"
BLOCK = 500


def read_delimited(path: Path, reading: Reading, wanted: Collection[str]) -> pd.DataFrame:
    """Rows are indexed by their line. `attrs["sep"]` is the separator."""
    csv.field_size_limit(2**31 - 1)
    try:
        is_utf8 = codecs.lookup(reading.encoding).name == "utf-8"
        with path.open(encoding="utf-8-sig" if is_utf8 else reading.encoding) as file:
            return _from_header(file, reading, wanted)
    except UnicodeError:
        raise InputError(
            f"it is not {reading.encoding} text. Name its encoding: --encoding cp1252 for "
            'Excel\'s CSV on Windows, or --encoding utf-16 for its "Unicode text".'
        ) from None
    except LookupError:
        raise InputError(f'--encoding "{reading.encoding}" is not a text encoding.') from None


def _from_header(file: TextIO, reading: Reading, wanted: Collection[str]) -> pd.DataFrame:
    top = list(islice(file, reading.skip_rows, reading.skip_rows + SEARCHED))
    if not top:
        return pd.DataFrame()
    if top[0].count("\0") > len(top[0]) / 4:
        raise InputError("it holds NUL bytes, as UTF-16 text does. Pass --encoding utf-16-le.")
    seps = [reading.sep or _separator(line, wanted) for line in top]
    # A quoted name may hold a line break, so a header is read on into the lines after it.
    cells = (
        next(csv.reader(top[i : i + 9], delimiter=seps[i], skipinitialspace=True))
        for i in range(len(top))
    )
    fits = [fitness(line, wanted) for line in cells]
    if not max(fits)[0]:  # With no name to go by, a row of data could pass for the header.
        fits = [(0, min(filled, 2)) for _, filled in fits]
    start = best_line(fits)
    first, sep = reading.skip_rows + start + 1, seps[start]
    lines, blocks = [], []
    for numbers, block in _blocks(chain(top[start:], file), sep, first, reading):
        lines.append(numbers)
        blocks.append(pyarrow.array(block, pyarrow.large_string()))
    index = pd.Index(np.concatenate([[], *lines]).astype(int))
    flat = pyarrow.chunked_array(blocks, pyarrow.large_string()).combine_chunks()
    width = len(flat) // max(len(index), 1)
    columns = {j: pd.array(flat.take(np.arange(j, len(flat), width)), TEXT) for j in range(width)}
    grid = pd.DataFrame(columns, index)
    grid.attrs["sep"] = sep
    return grid


def _separator(line: str, wanted: Collection[str]) -> str:
    """That of a line, were it the header. A mark inside a wanted name is none."""
    for name in (name for name in wanted if set(name) & set(SEPARATORS)):
        line = re.sub(re.escape(name), "x", line, flags=re.IGNORECASE)
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(SEPARATORS, key=line.count, reverse=True)
    with suppress(csv.Error):
        return sniffer.sniff(line[:1000].strip("\n"), SEPARATORS).delimiter
    return ","


def _blocks(
    lines: Iterator[str], sep: str, first: int, reading: Reading
) -> Iterator[tuple[list[int], list[str]]]:
    """Some rows' line numbers, and their cells in one list. Every row is as wide as the first."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    numbers, cells, short = [], [], []
    width = total = 0
    line, skipped = first, set(reading.skip_line)
    other_mark = f"If another mark than {sep!r} separates the cells, pass --sep."
    try:
        for row in reader:
            width = width or len(row)
            if line in skipped:
                pass
            elif len(row) == width:
                numbers.append(line)
                cells += row
                if len(numbers) == BLOCK:
                    check_size(0, total := total + len(cells))
                    yield numbers, cells
                    numbers, cells = [], []
            elif not "".join(row).strip():
                pass
            elif len(row) < width:
                short.append(line)
            elif width == 1 and sep == "," and reading.sep is None:
                raise InputError(
                    f"its header names one column, but line {line} has a comma. If that is a "
                    'decimal comma, pass --sep ";".'
                )
            else:
                raise InputError(
                    f"line {line} has {len(row)} cells, but the header on line {first} has "
                    f"{width}. {other_mark} Otherwise correct the line: a cell that holds {sep!r} "
                    "needs quotes."
                )
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"its quotes do not pair up, from line {line} on ({error}). {other_mark}"
        ) from None
    if short:
        raise InputError(
            f"the header has {width} cells, but there are fewer on line {listing(short)}. "
            f"Complete such a line, or leave it out with --skip-line {short[0]}."
        )
    yield numbers, cells
