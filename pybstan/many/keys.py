"""What a group's key decides: its seed, its name in messages and its file's name."""

import hashlib
import re
from typing import Any

from pybstan.table.columns import label_of

Key = Any
"""A group's value of `by`; a tuple if `by` is a list."""


def parts_of(key: Key) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def key_text(key: Key) -> str:
    return " / ".join(map(label_of, parts_of(key)))


def seed_of(seed: int, key: Key) -> int:
    """It depends on the key's text, so a table gives the same draws after a trip through CSV."""
    return int(_digest([seed, *map(label_of, parts_of(key))])[:12], 16)


def file_stem(key: Key) -> str:
    """A readable start and a hash, distinct even where file names ignore case."""
    readable = re.sub(r"[^A-Za-z0-9]+", "_", key_text(key)).strip("_")[:40] or "group"
    exact = [(isinstance(part, str), label_of(part)) for part in parts_of(key)]
    return f"{readable}-{_digest(exact)[:16]}"


def _digest(value: list[Any]) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
