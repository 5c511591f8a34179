"""The `pybstan` command. A subcommand's module is imported when it runs, so --help is quick."""

import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from pybstan.cli.arguments import parser
from pybstan.cli.terminal import BAD_INPUT, FAILED, complain
from pybstan.errors import DiagnosticWarning, InputError, StanError, message_of

__all__ = ["main"]


class _Terminated(BaseException):
    """SIGTERM, raised so that it unwinds as Ctrl-C does."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code.

    Examples
    --------
    >>> main(["--version"])  # doctest: +ELLIPSIS
    pybstan ...
    0
    """
    try:
        with _unwinding_on_sigterm(), warnings.catch_warnings():
            # Each subcommand states the verdict itself.
            warnings.simplefilter("ignore", DiagnosticWarning)
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            code = _run(argv)
            sys.stdout.flush()
            return code
    except InputError as error:
        complain(message_of(error))
        return BAD_INPUT
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (StanError, OSError) as error:
        complain(message_of(error))
    except MemoryError:
        complain("Out of memory. Use fewer rows, terms or draws.")
    except KeyboardInterrupt:
        complain("Interrupted.")
        return 128 + signal.SIGINT
    except _Terminated:
        complain("Terminated.")
        return 128 + signal.SIGTERM
    return FAILED


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    return int(import_module(f"pybstan.cli.{args.command}").run(args))


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def unwind(*_: object) -> NoReturn:
        raise _Terminated

    before = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
