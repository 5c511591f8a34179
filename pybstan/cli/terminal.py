"""Exit codes, and messages as a command's user should see them."""

import re
import sys
from collections.abc import Sequence

from pybstan.cli.arguments import flag_of
from pybstan.errors import Message, Setting

GOOD, FAILED, BAD_INPUT, UNTRUSTED, ALARM = 0, 1, 2, 3, 4

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def with_flags(message: str) -> str:
    """A message of the API, with ``bounds=(0, 100)`` written as ``--bounds 0 100``."""
    return "".join(x if isinstance(x, str) else _as_flag(x) for x in Message(message).parts)


def _as_flag(setting: Setting) -> str:
    value = setting.value
    if setting.name == "censored" and isinstance(value, tuple):
        return " ".join(f"--censored {end}" for end in value)
    if isinstance(value, dict):
        words = [f"{name}={own}" for name, own in value.items()]
    elif isinstance(value, tuple):
        words = ["none" if x in (None, "None") else str(x).removesuffix(".0") for x in value]
    else:
        words = [] if value is None or isinstance(value, bool) else [str(value)]
    return " ".join([flag_of(setting.name), *words])


def printable(text: str) -> str:
    """Text whose control characters are spelled out, so that a label cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str) -> None:
    """Print text for people, whatever the terminal's encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def complain(message: str) -> None:
    print(f"pybstan: {printable(with_flags(message))}", file=sys.stderr)


def verdict_code(problems: Sequence[str], name: str) -> int:
    """The exit code of a command that used a saved fit, whose problems go to standard error."""
    if problems:
        complain(f'The fit "{name}" cannot be trusted. {" ".join(map(with_flags, problems))}')
    return UNTRUSTED if problems else GOOD
