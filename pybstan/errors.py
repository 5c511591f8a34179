"""The errors and the warning that pybstan raises, and the wording they share."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """The data, a formula or an option cannot be used. The message gives the way out."""


class StanError(RuntimeError):
    """CmdStan could not be found, installed, compiled or run. The message keeps its cause."""


class DiagnosticWarning(UserWarning):
    """A fit cannot be trusted. `pybstan.diagnose` gives the details."""


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, separated by commas, with a count of the rest."""
    shown = ", ".join(str(item)[:80] for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def unknown(kind: str, name: object, valid: Iterable[object]) -> InputError:
    """The error for a name that is not among the valid ones, which it lists."""
    names = [str(item) for item in valid]
    close = difflib.get_close_matches(str(name)[:200], names[:1000], n=1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    return InputError(
        f'Unknown {kind} "{name}".{hint} Choose from: {listing(names, 40) or "none"}.'
    )
