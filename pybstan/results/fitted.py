"""A fit as analysis sees it."""

from dataclasses import dataclass
from typing import Any

import xarray as xr

from pybstan.errors import InputError
from pybstan.model.model import Model
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.model.predictive import Predictive
from pybstan.results.record import ATTRIBUTE, Record, read_record
from pybstan.results.stored_table import restore_model

InferenceData = Any
"""``arviz.InferenceData`` on ArviZ 0.x, and ``xarray.DataTree`` on 1.x."""


@dataclass(frozen=True)
class Fitted(Predictive):
    """A model and its draws, with the record of its priors and its run."""

    record: Record


def with_draws(model: Model, record: Record, posterior: xr.Dataset) -> Fitted:
    return Fitted.of(model, posterior, record.run.seed, record=record)


def group_of(idata: Any, name: str) -> xr.Dataset:
    """One group of an InferenceData or a DataTree, as a Dataset."""
    try:
        group = idata[name]
    except KeyError:
        raise InputError(
            f'The fit lacks its "{name}" group. Pass it as pb.fit returned it.'
        ) from None
    return group.to_dataset() if isinstance(group, xr.DataTree) else group


def attrs_of(idata: Any) -> dict[str, Any]:
    """A fit's attributes. Those of `observed_data` hold its record too, in case they are lost."""
    attrs = getattr(idata, "attrs", None)
    attrs = attrs if isinstance(attrs, dict) else {}
    if ATTRIBUTE not in attrs and (observed := getattr(idata, "observed_data", None)) is not None:
        return dict(getattr(observed, "attrs", {})) | attrs
    return attrs


def record_of(idata: Any) -> Record:
    return read_record(attrs_of(idata))


def open_fit(idata: Any) -> Fitted:
    """The model and the draws that a result of `fit` or `load` holds."""
    record = record_of(idata)
    model = restore_model(
        record, group_of(idata, "observed_data"), group_of(idata, "constant_data")
    )
    posterior = group_of(idata, "posterior")
    missing = [dim for dim in SAMPLE_DIMS if dim not in posterior.dims]
    return with_draws(model, record, posterior.expand_dims(missing))


def groups_of(idata: InferenceData) -> dict[str, xr.Dataset]:
    names = idata.children if isinstance(idata, xr.DataTree) else idata.groups()
    return {name: group_of(idata, name) for name in names}
