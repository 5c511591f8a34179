"""The folder of saved fits from which `fit_many` resumes."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path

import pandas as pd

import pybstan
from pybstan.errors import InputError
from pybstan.many.keys import Key, file_stem
from pybstan.many.workers import Outcome, Task
from pybstan.model.model import prepare
from pybstan.results.convergence import assess
from pybstan.results.fitted import groups_of, open_fit
from pybstan.results.pointwise import POINTWISE_GROUPS
from pybstan.results.result import assemble
from pybstan.results.storage import FilePath, load, replacing, save
from pybstan.table.columns import as_factor

SEED_FILE = "pybstan-seed.txt"
FINGERPRINT, PROBLEMS = "group_fingerprint", "group_problems"


def made_folder(out: FilePath) -> Path:
    try:
        folder = Path(out).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, TypeError) as error:
        raise InputError(f'Cannot use "{out}" as a folder: {error}. Choose another.') from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f'Cannot write in "{out}": permission denied. Choose another folder.')
    return folder


def lasting_seed(folder: Path, seed: int, stated: bool) -> int:
    """The seed to use, which is recorded. An unstated one gives way to that of the last run."""
    path = folder / SEED_FILE
    if not stated and path.is_file() and (last := path.read_bytes().strip()).isdigit():
        return int(last)
    with replacing(path) as scratch:
        scratch.write_text(f"{seed}\n")
    return seed


def keep(folder: Path, key: Key, task: Task, outcome: Outcome) -> None:
    """Save a fit, marked with what it was made from."""
    assert outcome.idata is not None
    outcome.idata.attrs[FINGERPRINT] = _fingerprint(task)
    outcome.idata.attrs[PROBLEMS] = json.dumps(outcome.problems)
    save(outcome.idata, _path(folder, key))


def kept(folder: Path, key: Key, task: Task) -> Outcome | None:
    """The saved fit, if it is whole and is what the task would give."""
    try:
        idata = load(_path(folder, key))
    except InputError:
        return None
    if idata.attrs.get(FINGERPRINT) != _fingerprint(task):
        return None
    fit, model = open_fit(idata), prepare(task.spec, task.rows)
    problems = tuple(json.loads(idata.attrs[PROBLEMS]))
    if problems:  # The saved text has lost the options that it names.
        problems = tuple(assess(fit.model, groups_of(idata), fit.record.run.details).problems)
    if fit.model.table.index.equals(model.table.index):
        return Outcome(idata, problems)
    # Rows that were added to other groups have renumbered these. The draws still hold.
    own = {name: group for name, group in groups_of(idata).items() if name not in POINTWISE_GROUPS}
    outcome = Outcome(assemble(model, list(fit.record.priors), fit.record.run, own), problems)
    keep(folder, key, task, outcome)
    return outcome


def _path(folder: Path, key: Key) -> Path:
    return folder / f"{file_stem(key)}.nc"


def _fingerprint(task: Task) -> str:
    """Of the model, the options and the values in use. The index changes no draw."""
    settings = [pybstan.__version__, asdict(task.spec), asdict(task.run)]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, column in task.rows.items():
        is_number = column.dtype.kind in "iuf"
        # The order of a factor's levels decides its reference level.
        about = "number" if is_number else str(column.dtype)
        levels = list(as_factor(column.dropna()).categories) if about == "category" else None
        digest.update(ascii((name, about, levels)).encode())
        # One empty cell in another group turns a column of integers into floats.
        exact = is_number and not (column.abs() > 2**53).any()
        values = column.astype(float) if exact else column
        digest.update(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
    return digest.hexdigest()
