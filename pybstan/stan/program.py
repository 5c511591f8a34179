"""Running an engine program through cmdstanpy, with NumPy arrays in and out."""

import json
import logging
import re
import subprocess
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pybstan.arrays import Array, StanData
from pybstan.errors import StanError
from pybstan.signals import last_steps, scratch_folder
from pybstan.stan.process import cores, failure, run, stop
from pybstan.threads import warnings_lock

with warnings_lock, warnings.catch_warnings():
    # In a notebook, cmdstanpy's own bars ask for widgets. They are never shown.
    warnings.filterwarnings("ignore", "IProgress not found")
    from cmdstanpy import CmdStanModel, _cleanup_tmpdir
    from cmdstanpy.utils import stancsv

_CANNOT_WRITE = re.compile("iostream|basic_ios|No space left")
"""What CmdStan says last when it cannot write its output."""
_quiet = ContextVar("quiet", default=False)
logging.getLogger("cmdstanpy").addFilter(lambda _: not _quiet.get())
last_steps.append(_cleanup_tmpdir)
_parse = stancsv.csv_bytes_list_to_numpy


def _parse_alone(csv_bytes_list: list[bytes]) -> Array:
    """cmdstanpy's parser silences every thread's warnings while it works."""
    with warnings_lock:
        return _parse(csv_bytes_list)


stancsv.csv_bytes_list_to_numpy = _parse_alone


@dataclass(frozen=True)
class Output:
    """Stan's rows. `stats` are its own columns, such as `lp__`, without the underscores."""

    stats: dict[str, Array]
    z: Array
    draw: Array
    log_prior: Array
    log_likelihood: Array

    @classmethod
    def of(cls, names: Sequence[str], table: Array) -> Output:
        stats = {name[:-2]: table[:, j].copy() for j, name in enumerate(names) if name[-2:] == "__"}
        size, drawn = (sum(name.startswith(stem) for name in names) for stem in ("z[", "draw["))
        # Counted from the end: parallel generate_quantities writes z but leaves it off the header.
        z, draw = table[:, len(stats) : len(stats) + size], table[:, -2 - drawn : -2]
        return cls(stats, z, draw, table[:, -2], table[:, -1])


@cache
def _exe_info(executable: str) -> dict[str, str]:
    lines = run([executable, "info"], cwd=Path("/")).stdout.splitlines()
    return dict(line.split(" = ") for line in lines if " = " in line)


class Program(CmdStanModel):
    """An executable with a scratch folder and its current data.

    cmdstanpy starts it through `process.run`, which reports progress and leaves no process behind.
    """

    def __init__(self, executable: Path, folder: Path) -> None:
        super().__init__(exe_file=executable)
        self.folder, self._cores, self._fixed_end = folder, cores(), 0
        self._on_line: Callable[[str], None] | None = None
        self._running: set[int] = set()
        self._ended: subprocess.CompletedProcess[str] | None = None

    def exe_info(self) -> dict[str, str]:
        return _exe_info(self.exe_file)

    def set_fixed(self, data: StanData) -> None:
        """Write the large part of the data. `set_rest` must follow."""
        with (self.folder / "data.json").open("wb") as file:
            file.write(b"{")
            file.writelines(b'"%s":%s,' % (k.encode(), _encode(v)) for k, v in data.items())
            self._fixed_end = file.tell()

    def set_rest(self, data: StanData) -> None:
        """Write, or replace, the rest of the data."""
        with (self.folder / "data.json").open("r+b") as file:
            file.seek(self._fixed_end)
            file.write(b",".join(b'"%s":%s' % (k.encode(), _encode(v)) for k, v in data.items()))
            file.write(b"}")
            file.truncate()

    def mode(self, start: Array) -> Output | None:
        """The mode with Jacobians, or the best point before a stall. None if the start is bad."""
        options: dict[str, Any] = {"jacobian": True, "iter": 1000, "require_converged": False}
        fit = self._call(self.optimize, start[None], seed=0, **options)
        found = fit and self._read([fit.csv_file])
        finite = found and np.isfinite([*found.draw.ravel(), *found.log_prior]).all()
        return found if finite and len(found.z) else None

    def chains(self, starts: Array, on_line: Callable[[str], None], **options: Any) -> Output:
        """NUTS chains, one after the other in the output, all run by one process."""
        self._on_line, options["chains"] = on_line, len(starts)
        options |= {"show_progress": False, "force_one_process_per_chain": False}
        fit = self._call(self.sample, starts, may_fail=False, **options)
        return Output.of(fit.column_names, fit.draws(concat_chains=True))

    def approximate(self, method: str, start: Array, **options: Any) -> Output | None:
        """Draws of "variational" or "pathfinder". None if the algorithm gives up."""
        fit = self._call(getattr(self, method), start[None], **options)
        # CmdStanVB cannot read a run whose step size was not adapted.
        return fit and self._read([fit.csv_file])

    def gradients(self, points: Array) -> tuple[Array, Array] | None:
        """The log density and its gradient at many points at once. None if Stan rejects one."""
        # z has no constraints. CmdStan 2.37 would scramble many points that came as JSON.
        self._write_points("points.csv", points)
        self._batch(["log_prob", "constrained_params=points.csv"], ["out.csv"])
        table = self._table("out.csv")[1]
        return (table[:, 0], table[:, 1:]) if len(table) == len(points) else None

    def generate(self, points: Array) -> Output:
        """The generated quantities at many points at once; NaN where Stan rejects one."""
        batches = np.array_split(points, max(1, min(self._cores, len(points) // 32)))
        given, names = ([f"{x}{i}.csv" for i in range(len(batches))] for x in ("points", "out"))
        for name, batch in zip(given, batches, strict=True):
            self._write_points(name, batch)
        files = [f"fitted_params={','.join(given)}", f"num_chains={len(given)}"]
        self._batch(["generate_quantities", *files], names)
        if len((found := self._read(names)).draw) != len(points):
            raise self._incomplete()
        return found

    def _write_points(self, name: str, points: Array) -> None:
        header = ",".join(f"z.{j + 1}" for j in range(points.shape[1])).encode()
        lines = _encode(points)[2:-2].replace(b"],[", b"\n")
        (self.folder / name).write_bytes(b"#\n%s\n%s\n" % (header, lines))

    def _call(self, method: Any, starts: Array, may_fail: bool = True, **options: Any) -> Any:
        """A cmdstanpy method's fit. With `may_fail`, its giving up returns None."""
        for i, start in enumerate(starts, 1):
            name = f"init_{i}.json" if len(starts) > 1 else "init.json"
            (self.folder / name).write_bytes(b'{"z":%s}' % _encode(start))
        files = {"data": str(self.folder / "data.json"), "inits": str(self.folder / "init.json")}
        quiet, self._ended = _quiet.set(True), None
        try:
            # With no time in their names, each run's files replace the last one's.
            return method(**files, output_dir=self.folder, time_fmt="", sig_figs=17, **options)
        except (RuntimeError, ValueError) as error:
            if self._ended is None:
                raise StanError(f"Stan could not be run, so there is no result. {error}") from error
            if not self._ended.returncode:
                raise self._incomplete() from error
            return self._check(method.__name__, self._ended, may_fail)
        finally:
            _quiet.reset(quiet)
            # `sample` waits in a thread of its own, which Ctrl-C does not reach.
            while self._running:
                stop(list(self._running))
                time.sleep(0.02)

    def _run_cmdstan(self, runset: Any, idx: int, *_: Any, **__: Any) -> None:
        # Stan splits a list of files at commas, so the folder's path stays out of it.
        executable, *rest = runset.cmd(idx)
        try:
            self._running.add(threading.get_ident())
            self._ended = self._run(executable, *(x.replace(f"{self.folder}/", "") for x in rest))
        finally:
            self._running.clear()
        Path(runset.stdout_files[idx]).write_text(self._ended.stdout, "ascii", "replace")
        runset._set_retcode(idx, self._ended.returncode)

    def _run(self, *command: str) -> subprocess.CompletedProcess[str]:
        env = {"STAN_NUM_THREADS": str(self._cores)}
        return run(command, cwd=self.folder, env=env, on_line=self._on_line, check=False)

    def _batch(self, method: list[str], outputs: list[str]) -> None:
        """Run one of the two methods for many points, for which cmdstanpy has no call."""
        for name in outputs:
            (self.folder / name).unlink(missing_ok=True)
        files = ["data", "file=data.json", "output", f"file={','.join(outputs)}", "sig_figs=17"]
        ended = self._run(self.exe_file, *method, *files)
        self._check(method[0], ended, method[0] == "log_prob" and (self.folder / name).exists())

    def _check(self, method: str, ended: subprocess.CompletedProcess[str], may_fail: bool) -> None:
        """An algorithm that gives up exits with 1. A crash is always an error."""
        if ended.returncode and _CANNOT_WRITE.search(ended.stdout[-2000:]):
            raise self._incomplete()
        if ended.returncode and not (may_fail and ended.returncode == 1):
            raise StanError(f"Stan's {method} failed, so there is no result. {failure(ended)}")

    def _table(self, name: str) -> tuple[tuple[str, ...], Array]:
        comments, header, lines = stancsv.parse_comments_header_and_draws(self.folder / name)
        if not all(part[-1].endswith(b"\n") for part in (comments, lines) if part):
            raise self._incomplete()
        return stancsv.parse_header(header or ""), stancsv.csv_bytes_list_to_numpy(lines)

    def _read(self, names: Sequence[str]) -> Output:
        headers, tables = zip(*map(self._table, names), strict=True)
        if not all(map(len, tables)):
            raise self._incomplete()
        return Output.of(headers[0], np.concatenate(tables))

    def _incomplete(self) -> StanError:
        return StanError(
            f"Stan's output is incomplete, so there is no result. The disk that holds "
            f"{self.folder.parent} may be full: free some space, or set TMPDIR to another folder."
        )


@contextmanager
def started(executable: Path) -> Iterator[Program]:
    """A program with a scratch folder of its own, which is removed afterwards."""
    try:
        with scratch_folder() as folder:
            yield Program(executable, folder)
    except OSError as error:
        raise StanError(
            f"Could not write Stan's temporary files in {tempfile.gettempdir()}: {error}. Free "
            "some space, or set TMPDIR to another folder."
        ) from error


def _encode(value: Any) -> bytes:
    if isinstance(value, np.ndarray) and np.isfinite(value).all():
        return orjson.dumps(np.ascontiguousarray(value), option=orjson.OPT_SERIALIZE_NUMPY)
    # Only the standard library writes Infinity, as Stan reads it.
    return json.dumps(np.asarray(value).tolist()).encode()
