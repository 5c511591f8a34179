"""The errors and the warning that pybstan raises, and the wording they share."""

import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any


@dataclass(frozen=True)
class Setting:
    """An option that a message names, with any value that it suggests, and its text in Python."""

    name: str
    value: Any
    text: str


class Message(str):
    """Text that keeps the options it names as data, so that the command can write them as flags.

    `+` keeps them, and formatting does not.
    """

    parts: tuple[str | Setting, ...]

    def __new__(cls, *parts: str | Setting) -> Message:
        message = super().__new__(cls, "".join(x if isinstance(x, str) else x.text for x in parts))
        message.parts = tuple(x for part in parts for x in getattr(part, "parts", [part]))
        return message

    def __add__(self, other: str) -> Message:
        return Message(self, other)

    def __radd__(self, other: str) -> Message:
        return Message(other, self)


def advice(template: str, **values: Any) -> Message:
    """Our own words, whose fields name options. Add the user's text to it with `+`.

    A field is ``{missing}``, ``{missing:drop}``, ``{bounds:(lower, upper)}`` or, for the name
    alone, ``{max_depth!s}``. Other values are given by keyword.
    """
    parts: list[str | Setting] = []
    for words, name, example, bare in Formatter().parse(template):
        parts.append(words)
        if name and example and example[0] == "(":
            parts.append(Setting(name, tuple(example[1:-1].split(", ")), f"{name}={example}"))
        elif name:
            value = values.get(name, example or None)
            text = "" if bare else "=" if value is None else f"={spelled(value)}"
            parts.append(Setting(name, value, name + text))
    return Message(*parts)


def about_option(name: str, words: str) -> Message:
    """A sentence that begins with an option's name."""
    return Message(Setting(name, None, name), " ", words)


def spelled(value: Any) -> str:
    """A value as one writes it in Python."""
    if isinstance(value, tuple):
        return f"({', '.join(repr(part).removesuffix('.0') for part in value)})"
    return json.dumps(value) if isinstance(value, str | dict) else repr(value)


class InputError(ValueError):
    """The data, a formula or an option cannot be used. The message gives the way out."""

    column: str | None = None
    """The column that the table lacks, if that is the fault."""


def message_of(error: BaseException) -> str:
    """An error's text, with the options that it carries."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


class StanError(RuntimeError):
    """CmdStan could not be found, installed, compiled or run. The message keeps its cause."""


class DiagnosticWarning(UserWarning):
    """A fit cannot be trusted. `pybstan.diagnose` gives the details."""


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, separated by commas, with a count of the rest."""
    shown = ", ".join(str(item)[:80] for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def unknown(
    kind: str, name: object, valid: Iterable[object], elsewhere: Mapping[str, str] | None = None
) -> InputError:
    """The error for a name that is not among the valid ones, which it lists.

    `elsewhere` has the answers to the names that other tools use.
    """
    names, typed, elsewhere = [str(item) for item in valid], str(name)[:200], elsewhere or {}
    folded = {own.casefold(): own for own in names[:1000]}
    close = difflib.get_close_matches(typed.casefold(), folded, n=1, cutoff=0.65)
    hint = f' Did you mean "{folded[close[0]]}"?' if close else ""
    if answer := elsewhere.get(typed) or elsewhere.get(typed.casefold().removesuffix("()")):
        hint = " " + advice(answer)
    choices = f" Choose from: {listing(names, 40) or 'none'}."
    return InputError("Unknown " + kind + f' "{name}".' + hint + choices)
