"""Running a compiled program's methods, with NumPy arrays in and out.

Every program has one parameter, the vector `z`, and one generated quantity, the vector `draw`.
"""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pybstan.arrays import Array
from pybstan.errors import StanError
from pybstan.stan.process import cores, failure, run


@dataclass(frozen=True)
class Output:
    """Stan's rows: its own columns (such as `lp__`, without the underscores), `z` and `draw`."""

    stats: dict[str, Array]
    z: Array
    draw: Array


class Program:
    """An executable with a scratch folder and its current data."""

    def __init__(self, executable: Path, folder: Path) -> None:
        self.executable, self.folder = executable, folder
        self._rows_end = 0

    def set_rows(self, data: Mapping[str, Any]) -> None:
        """Write the large part of the data. `set_rest` must follow."""
        with (self.folder / "data.json").open("wb") as file:
            file.write(b"{")
            for name, value in data.items():
                file.writelines([b'"%s":' % name.encode(), _encode(value), b","])
            self._rows_end = file.tell()

    def set_rest(self, data: Mapping[str, Any]) -> None:
        """Write, or replace, the rest of the data."""
        with (self.folder / "data.json").open("r+b") as file:
            file.seek(self._rows_end)
            file.write(b",".join(b'"%s":%s' % (k.encode(), _encode(v)) for k, v in data.items()))
            file.write(b"}")
            file.truncate()

    def optimize(self, start: Array) -> Output | None:
        """The mode with Jacobians, or the best point before a stall. None if the start is bad."""
        self._call(
            ["optimize", "jacobian=1", "iter=1000"], 0, self._inits(start[None]), may_fail=True
        )
        found = self._read(["out.csv"])
        return found if len(found.z) and np.isfinite(found.draw).all() else None

    def gradients(self, points: Array) -> tuple[Array, Array] | None:
        """The log density and its gradient at each point. None if Stan rejects one."""
        (self.folder / "points.json").write_bytes(b'{"params_r":%s}' % _encode(points))
        self._call(["log_prob", "unconstrained_params=points.json"], 0, may_fail=True)
        table = self._table("out.csv")[1]
        return (table[:, 0], table[:, 1:]) if len(table) == len(points) else None

    def generate(self, points: Array) -> Array:
        """`draw` at each point; NaN where Stan rejects it."""
        batches = np.array_split(points, max(1, min(cores(), len(points) // 32)))
        header = ",".join(f"z.{j + 1}" for j in range(points.shape[1])).encode()
        for i, batch in enumerate(batches):
            lines = _encode(batch)[2:-2].replace(b"],[", b"\n")
            (self.folder / f"points{i}.csv").write_bytes(b"#\n%s\n%s\n" % (header, lines))
        given, names = (
            [f"{stem}{i}.csv" for i in range(len(batches))] for stem in ("points", "out")
        )
        method = [
            "generate_quantities",
            f"fitted_params={','.join(given)}",
            f"num_chains={len(given)}",
        ]
        self._call(method, 0, outputs=names)
        return self._read(names, len(points)).draw

    def sample(
        self,
        starts: Array,
        draws: int,
        options: Sequence[str],
        seed: int,
        refresh: int,
        on_line: Callable[[str], None],
    ) -> Output:
        """NUTS chains, one after the other in the output, all run by one process."""
        names = [f"chain{i}.csv" for i in range(len(starts))]
        method = ["sample", f"num_samples={draws}", f"num_chains={len(starts)}", *options]
        self._call(method, seed, self._inits(starts), names, refresh, on_line)
        return self._read(names, len(starts) * draws)

    def approximate(self, method: Sequence[str], start: Array, seed: int) -> Output | None:
        """Draws of `variational` or `pathfinder`. None if the algorithm gives up."""
        finished = self._call(method, seed, self._inits(start[None]), may_fail=True)
        return self._read(["out.csv"]) if finished else None

    def _inits(self, starts: Array) -> str:
        for i, start in enumerate(starts):
            (self.folder / f"init{i}.json").write_bytes(b'{"z":%s}' % _encode(start))
        return ",".join(f"init{i}.json" for i in range(len(starts)))

    def _call(
        self,
        method: Sequence[str],
        seed: int,
        init: str = "0",
        outputs: Sequence[str] = ("out.csv",),
        refresh: int = 100,
        on_line: Callable[[str], None] | None = None,
        may_fail: bool = False,
    ) -> bool:
        """Run a method. With `may_fail`, its giving up returns False; a crash is still an error."""
        for name in outputs:
            (self.folder / name).unlink(missing_ok=True)
        command = [
            str(self.executable),
            *method,
            *("data", "file=data.json", f"init={init}", "random", f"seed={seed}"),
            *("output", f"file={','.join(outputs)}", f"refresh={refresh}", "sig_figs=17"),
            f"num_threads={cores()}",
        ]
        result = run(
            command, cwd=self.folder, env={"STAN_NUM_THREADS": "1"}, on_line=on_line, check=False
        )
        gave_up = may_fail and result.returncode == 1 and (self.folder / outputs[0]).exists()
        if result.returncode and not gave_up:
            raise StanError(f"Stan's {method[0]} failed, so there is no result. {failure(result)}")
        return not result.returncode

    def _table(self, name: str) -> tuple[list[str], Array]:
        text = (self.folder / name).read_text(errors="replace")
        if not text.endswith("\n"):
            raise self._incomplete()
        lines = [line for line in text.splitlines() if line and line[0] != "#"]
        header = lines[0].split(",") if lines else []
        if len(lines) < 2:
            return header, np.empty((0, len(header)))
        return header, np.loadtxt(lines[1:], delimiter=",", ndmin=2)

    def _read(self, names: Sequence[str], expected: int | None = None) -> Output:
        tables = [self._table(name) for name in names]
        if expected not in (None, sum(len(table) for _, table in tables)):
            raise self._incomplete()
        header, table = tables[0][0], np.concatenate([table for _, table in tables])
        stats = {
            name[:-2]: table[:, j].copy() for j, name in enumerate(header) if name.endswith("__")
        }
        size, drawn = (sum(name.startswith(stem) for name in header) for stem in ("z.", "draw."))
        # Counted from the end: parallel generate_quantities writes z but leaves it off the header.
        return Output(stats, table[:, len(stats) : len(stats) + size], table[:, -drawn:])

    def _incomplete(self) -> StanError:
        return StanError(
            f"Stan's output is incomplete, so there is no result. The disk that holds "
            f"{self.folder.parent} may be full: free some space, or set TMPDIR to another folder."
        )


@contextmanager
def started(executable: Path) -> Iterator[Program]:
    """A program with a scratch folder of its own, which is removed afterwards."""
    try:
        with tempfile.TemporaryDirectory(prefix="pybstan-") as folder:
            yield Program(executable, Path(folder))
    except OSError as error:
        raise StanError(
            f"Could not write Stan's temporary files: {error}. Free some space, or set TMPDIR to "
            "another folder."
        ) from error


def _encode(value: Any) -> bytes:
    if isinstance(value, np.ndarray) and np.isfinite(value).all():
        return orjson.dumps(np.ascontiguousarray(value), option=orjson.OPT_SERIALIZE_NUMPY)
    # Only the standard library writes Infinity, as Stan reads it.
    return json.dumps(np.asarray(value).tolist()).encode()
