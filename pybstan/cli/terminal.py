"""Exit codes, and messages as a command's user should see them."""

import re
import sys
from collections.abc import Sequence

from pybstan.cli.arguments import FIT_OPTIONS, flag_of

GOOD, FAILED, BAD_INPUT, UNTRUSTED = 0, 1, 2, 3

_OPTIONS = (*FIT_OPTIONS, "by", "out", "lsl", "usl", "above", "below", "return_period", "prob")
# Quoted text is the user's own. It is matched first so that it stays as it is.
_PYTHON_OPTION = re.compile(
    rf"""(?P<quoted>"[^"]*")
       | \b(?P<name>{"|".join((*_OPTIONS, "q", "groups", "predictive"))})=
         (?P<value>\([^()]*\)|\{{[^{{}}]*\}}|"[^"]*"|\w+(?:\.\d+)?)?
       | \b(?P<bare>max_depth|adapt_delta|return_period)\b""",
    re.VERBOSE,
)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def with_flags(message: str) -> str:
    """A message of the API, with ``bounds=(0, 100)`` written as ``--bounds 0 100``."""
    return _PYTHON_OPTION.sub(_as_flag, message)


def _as_flag(match: re.Match[str]) -> str:
    if match["quoted"]:
        return match["quoted"]
    name, value = match["name"] or match["bare"], match["value"] or ""
    if value.startswith("{"):
        value = re.sub(r'": "?', "=", value[1:-1]).replace('"', "")
        value = f'"{value}"' if "(" in value else value
    elif value.startswith("("):
        value = value[1:-1].replace(", ", " ").replace("None", "none")
    elif " " not in value:
        value = "" if value in ("True", "False") else value.strip('"')
    return f"{flag_of(name)} {value}".strip()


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
        complain(f'The fit "{name}" cannot be trusted. {" ".join(problems)}')
    return UNTRUSTED if problems else GOOD
