"""The `pybstan` command. A subcommand's module is imported when it runs, so --help is quick."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from pybstan.cli.arguments import parser
from pybstan.cli.terminal import BAD_INPUT, FAILED, complain
from pybstan.errors import DiagnosticWarning, InputError, StanError, message_of
from pybstan.signals import Terminated, unwinding

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code.

    Examples
    --------
    >>> main(["--version"])  # doctest: +ELLIPSIS
    pybstan ...
    0
    """
    try:
        with unwinding(), warnings.catch_warnings():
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
    except Terminated as stop:
        with suppress(OSError):  # After SIGHUP there may be no terminal.
            complain("Terminated.")
        return 128 + int(stop.args[0])
    return FAILED


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    return int(import_module(f"pybstan.cli.{args.command}").run(args))
