"""`fit_many`: splitting a table, and gathering its groups' fits."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pybstan.cluster.executors import as_executor
from pybstan.engine.layout import lay_out
from pybstan.errors import DiagnosticWarning, InputError, listing
from pybstan.families import family_named
from pybstan.fitting import FitOptions, checked_arguments, warn_of_weights
from pybstan.many.fits import Fits
from pybstan.many.folder import keep, kept, lasting_seed, made_folder
from pybstan.many.keys import Key, key_text, seed_of
from pybstan.many.workers import Outcome, Task, outcomes
from pybstan.methods import check_serves, method_named
from pybstan.model.columns import columns_in_use
from pybstan.model.definition import define
from pybstan.model.model import FILL_OR_DROP, is_stated_factor, prepare
from pybstan.model.spec import Spec
from pybstan.progress import Progress, progress_bar
from pybstan.results.fitted import open_fit
from pybstan.results.storage import FilePath
from pybstan.signals import cleaning_up_first
from pybstan.stan.cache import executable
from pybstan.table.columns import as_frame, column_of, rows_named
from pybstan.table.labels import check_spellings
from pybstan.threads import one_blas_thread


def fit_many(
    formula: str | Sequence[str],
    data: Any,
    *,
    by: str | Sequence[str],
    executor: Any = None,
    out: FilePath | None = None,
    progress: bool = True,
    **options: Unpack[FitOptions],
) -> Fits:
    """Fit one model to each group of rows, separately and in parallel.

    Parameters
    ----------
    formula, data, progress, **options
        As for `fit`. A group's seed depends only on `seed` and the group's key.
    by
        The column that names the groups, or a list of columns, which makes the keys tuples.
    executor
        A ``concurrent.futures.Executor`` or a Dask ``Client``. The default is one process for
        each of this machine's cores. The draws are the same on all of them.
    out
        A folder in which fits are saved as they finish. A rerun fits only the groups whose file
        is missing or damaged, or whose data, model or options have changed.

    Returns
    -------
    Fits
        A mapping from key to InferenceData, with `summary()`, `failures` and `problems`.

    Raises
    ------
    InputError
        If a formula or an option cannot be used. A group that cannot goes to `failures`.

    Warns
    -----
    DiagnosticWarning
        Once, if any group has no fit or one that cannot be trusted.

    Examples
    --------
    >>> import pybstan as pb
    >>> firms = pb.datasets.load("grunfeld").query("firm in ['IBM', 'Chrysler']")
    >>> list(pb.fit_many("invest_share ~ 1", firms, by="firm", seed=1))
    ['Chrysler', 'IBM']
    """
    spec, run = checked_arguments(formula, **options)
    executor = as_executor(executor)
    names: tuple[Any, ...] = tuple(by) if isinstance(by, list | tuple) else (by,)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("by= takes a column's name or a list of names.")
    groups, dropped = _split(spec, as_frame(data), names, isinstance(by, str))
    _check_options(spec, run.method, groups.values())
    folder = None if out is None else made_folder(out)
    stated = options.get("seed") is not None
    seed = run.seed if folder is None else lasting_seed(folder, run.seed, stated)
    tasks = {
        key: Task(spec, replace(run, seed=seed_of(seed, key)), rows) for key, rows in groups.items()
    }
    with one_blas_thread(), progress_bar(progress, "Fitting groups", len(tasks)) as bar:
        done = {} if folder is None else _resumed(tasks, folder, bar)
        reused = tuple(done)
        if pending := {key: task for key, task in tasks.items() if key not in done}:
            if executor is None:
                executable(family_named(spec.family, spec.components).program, bar.say)
            done |= _fitted(pending, executor, folder, bar)
    fits = Fits(
        {key: idata for key in tasks if (idata := done[key].idata) is not None},
        names,
        {key: failure for key in tasks if (failure := done[key].failure) is not None},
        {key: list(done[key].problems) for key in tasks if done[key].problems},
        seed,
        reused,
        dropped,
    )
    _warn_of(fits)
    if spec.weights is not None and fits:
        weights = [open_fit(idata).model.observations.weight for idata in fits.values()]
        warn_of_weights(spec.weights, np.concatenate(weights))
    return fits


def _split(
    spec: Spec, data: pd.DataFrame, by: tuple[str, ...], single: bool
) -> tuple[dict[Key, pd.DataFrame], int]:
    """Each group's rows in the columns that the model reads, and the count of rows with no key."""
    used = columns_in_use(spec, data.columns, by)
    table = data.loc[:, [str(name) in used for name in data.columns]]
    columns = [column_of(data, name).reset_index(drop=True) for name in by]
    keyless = np.zeros(len(data), bool)
    for column in columns:
        keyless |= column.isna().to_numpy()
        if keyless.any() and spec.missing != "drop":
            raise InputError(
                f'Column "{column.name}" names no group in {rows_named(data.index, keyless)}. '
                + FILL_OR_DROP
            )
    for name in by:
        if not is_stated_factor(data, name):
            check_spellings(column_of(data, name)[~keyless])
    groups = {}
    for values, places in pd.Series(np.arange(len(data))).groupby(columns, observed=True):
        key = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
        groups[key[0] if single else key] = table.iloc[places.to_numpy()]
    if not groups:
        raise InputError(f"The table has no rows with a value of {listing(by)}.")
    return groups, int(keyless.sum())


def _check_options(spec: Spec, method: str, groups: Iterable[pd.DataFrame]) -> None:
    """Priors and methods are judged against rows. What suits no group's rows is a bad option."""
    refusal = None
    for rows in groups:
        try:
            model = prepare(spec, rows)
        except InputError:
            continue
        try:
            check_serves(method_named(method), model)
            lay_out(define(model))
            return
        except InputError as error:
            refusal = refusal or error
    if refusal:
        raise refusal


def _resumed(tasks: dict[Key, Task], folder: Path, bar: Progress) -> dict[Key, Outcome]:
    done = {}
    for key, task in tasks.items():
        if outcome := kept(folder, key, task):
            done[key] = outcome
            bar.advance()
    return done


def _fitted(
    tasks: dict[Key, Task], executor: Executor | None, folder: Path | None, bar: Progress
) -> dict[Key, Outcome]:
    done = {}
    with cleaning_up_first(), closing(outcomes(tasks, executor)) as finished:
        for key, outcome in finished:
            if folder is not None and outcome.failure is None:
                keep(folder, key, tasks[key], outcome)
            done[key] = outcome
            bar.advance()
    return done


def _warn_of(fits: Fits) -> None:
    total = len(fits) + len(fits.failures)
    sentences = [
        f"{len(keys):,} of {total:,} groups {what} ({listing([*map(key_text, keys)])}): see {at}."
        for keys, what, at in (
            (fits.failures, "could not be fitted", ".failures"),
            (fits.problems, "have a fit that cannot be trusted", ".problems"),
        )
        if keys
    ]
    if sentences:
        warnings.warn(" ".join(sentences), DiagnosticWarning, stacklevel=3)
