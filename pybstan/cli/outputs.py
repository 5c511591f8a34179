"""Where results may be written, and their JSON form."""

import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from pybstan.errors import InputError
from pybstan.results.storage import replacing

_FORMATS = (
    *(".csv", ".tsv", ".txt", ".json", ".xlsx", ".xls", ".ods", ".parquet"),
    *(".nc", ".html", ".pdf", ".docx", ".png", ".md"),
)


def check_outputs(inputs: Iterable[str | None], *outputs: str | None, folder: bool = False) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = [(name, "an input") for name in inputs if name is not None]
    for name in (name for name in outputs if name is not None):
        path = _real(name)
        for other, role in taken:
            if path == _real(other) or (
                path.exists() and _real(other).exists() and path.samefile(_real(other))
            ):
                raise InputError(f'Cannot write "{name}": it is also {role}. Choose another path.')
        if reason := _obstacle(path, folder):
            raise InputError(f'Cannot write "{name}": {reason}. Choose another path.')
        if not folder:
            taken.append((name, "another output"))


def check_extension(name: str | None, content: str, fitting: Iterable[str]) -> None:
    """Refuse a name that says the file is of another known format than its content."""
    suffix = Path(name or "").suffix.lower()
    if suffix in _FORMATS and suffix not in fitting:
        raise InputError(
            f'Cannot write "{name}": it would hold {content}. End its name in '
            f"{next(iter(fitting))}."
        )


def _real(name: str) -> Path:
    return Path(os.path.realpath(Path(name).expanduser()))


def _obstacle(path: Path, folder: bool) -> str | None:
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        return f"it is not a {'folder' if folder else 'file'}"
    home = next(p for p in (path, *path.parents) if p.exists()) if folder else path.parent
    if not home.is_dir():
        return "its folder does not exist"
    if not os.access(home, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        return "permission denied"
    return None


def check_limits(lsl: float | None, usl: float | None) -> None:
    limits = [limit for limit in (lsl, usl) if limit is not None]
    if not all(map(math.isfinite, limits)) or limits != sorted(set(limits)):
        raise InputError("--lsl and --usl must be finite, and --lsl the smaller one.")


def write(content: bytes, out: str | None = None) -> None:
    if out is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
    else:
        with replacing(out) as scratch:
            scratch.write_bytes(content)


def as_json(content: Any) -> bytes:
    """Strict JSON, in which NaN and infinities are null."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(content, lambda value: None if value is pd.NaT else str(value), options)
