"""Whether a text is a number or a date, however that is written."""

import re
from typing import Literal

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DIGITS = r"\d[\d.,'’\s]*(?:e[-+]?\d+)?"
Reads = Literal["date", "number", "measurement", "label"]
_PATTERNS: tuple[tuple[Reads, str], ...] = (
    (
        "date",
        rf"\s*(?:{_WEEKDAY}\.?,? )?(?:\d{{1,4}}([-/.]) ?\d{{1,2}}\1 ?\d{{1,4}}"
        rf"|\d{{1,2}}(?:st|nd|rd|th)?[-./ ]*{_MONTH}[-.,/ ]*\d{{2,4}}"
        rf"|{_MONTH}\.? \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}}|\d{{4}}年\d.*)(?:,?[ T]\d.*)?",
    ),
    ("number", rf"[<>≤≥~(\s$€£+−-]*[.,]?{_DIGITS}[\s%‰$€£)*]*"),
    ("measurement", rf"(?:USD|EUR|GBP|CHF)?\W*(?:\d+:)*{_DIGITS}\D{{0,10}}"),
)


def reads_as(text: str) -> Reads:
    """A measurement has a unit or is a time, as in "12 kg" or "6:30", and so may be a label."""
    return next((kind for kind, form in _PATTERNS if re.fullmatch(form, text, re.I)), "label")
