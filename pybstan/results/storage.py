"""`save` and `load`: a fit as one netCDF file."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from pybstan.errors import InputError
from pybstan.results.fitted import InferenceData, attrs_of, groups_of, inference_data, open_fit
from pybstan.results.pointwise import POINTWISE_GROUPS
from pybstan.results.record import read_record
from pybstan.results.result import completed
from pybstan.signals import scratch_folder

FilePath = str | os.PathLike[str]
DERIVED = (*POINTWISE_GROUPS, "prior")
"""The groups that `load` makes anew."""


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A scratch file to write, which replaces `path` only if the writing finishes."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        reason = "it is not a file" if target.exists() else "its folder does not exist"
        raise InputError(f'Cannot write "{path}": {reason}. Choose another path.')
    try:
        with scratch_folder(".pybstan-", target.parent) as folder:
            scratch = folder / f"new{target.suffix}"
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
    except OSError as error:
        reason = f"{error.strerror or error}. Any earlier file there is unchanged"
        raise OSError(error.errno, f'Cannot write "{path}": {reason}.') from error


def save(idata: InferenceData, path: FilePath, *, pointwise: bool = False) -> None:
    """Write a fit to a netCDF file, which is replaced whole or not at all.

    The file holds the draws, the model and the columns that the model uses.

    Parameters
    ----------
    pointwise
        Also write `log_likelihood` and `posterior_predictive`, for tools that read the file
        without pybstan. They take 16 bytes per draw and row; `load` does not need them.
    """
    attrs = attrs_of(idata)
    read_record(attrs)
    groups = {
        name: group.drop_encoding()
        for name, group in groups_of(idata).items()
        if pointwise or name not in DERIVED
    }
    if not pointwise:
        groups = {name: group.drop_vars("row", errors="ignore") for name, group in groups.items()}
    tree = inference_data(groups, attrs)
    # Checksums make a damaged file an error, not a wrong number.
    encoding = {
        f"/{name}": {
            key: {"fletcher32": True}
            for key, v in group.data_vars.items()
            if v.dtype.kind == "f" and v.ndim
        }
        for name, group in groups.items()
    }
    # HDF5 can crash when a disk fills, so the file is made in memory. It is copied, since Python
    # 3.12 crashes when it collects xarray's memoryview from a reference cycle, such as a traceback.
    content = _undisturbed(lambda: bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding)))
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load(path: FilePath) -> InferenceData:
    """Read a fit that `save` wrote. It needs neither CmdStan nor the original table.

    Examples
    --------
    >>> import pybstan as pb, tempfile
    >>> idata = pb.fit("food_share ~ 1", pb.datasets.load("engel"), seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pb.save(idata, f"{folder}/fit.nc")
    ...     pb.summary(pb.load(f"{folder}/fit.nc")).equals(pb.summary(idata))
    True
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f'There is no file "{path}". Check the path.')
    try:
        groups, attrs = _undisturbed(lambda: _read(file))
        fit = open_fit(inference_data(groups, attrs))
        # This reads every formula, so one that calls something off the list is refused now.
        fit.distribution(fit.rows(), slice(1))
    except InputError as error:
        raise InputError(f'Cannot load "{path}": {error}') from None
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError) as error:
        raise InputError(
            f'Cannot load "{path}": it is cut short, damaged or not a fit that pb.save wrote '
            f"({error}). Restore it from a copy, or fit again."
        ) from error
    return completed(fit, groups, attrs)


def _read(file: Path) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    # Microseconds, unless the file has finer times, reach dates before 1678 too.
    times = xr.coders.CFDatetimeCoder(time_unit="us")
    with xr.open_datatree(
        file.resolve(), engine="h5netcdf", phony_dims="sort", decode_times=times
    ) as tree:
        attrs = attrs_of(tree)
        read_record(attrs)
        groups = groups_of(tree)
        return {name: groups[name].load() for name in groups if name not in DERIVED}, attrs


def _undisturbed[T](work: Callable[[], T]) -> T:
    """Run in a thread, which no signal reaches: h5py's clean-up callbacks can swallow Ctrl-C."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()
