"""Putting a fit's groups together as the installed ArviZ's own InferenceData."""

import warnings
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

import xarray as xr

from pybstan.model.model import Model
from pybstan.model.priors.in_force import PriorInForce
from pybstan.results.fitted import InferenceData, with_draws
from pybstan.results.log_prior import log_prior_group
from pybstan.results.pointwise import pointwise_groups
from pybstan.results.record import ATTRIBUTE, Run
from pybstan.results.stored_table import store_table
from pybstan.threads import warnings_lock


def inference_data(groups: dict[str, xr.Dataset], attrs: dict[str, Any]) -> InferenceData:
    with warnings_lock:
        container = _old_container()
    if container is None:
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    return container(attrs=attrs, **groups)


@cache
def _old_container() -> Any:
    """ArviZ 0.x's class, or None. Warning filters are global, so they change only this once."""
    if not version("arviz").startswith("0."):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # It announces its successor.
        return import_module("arviz").InferenceData


def assemble(
    model: Model, priors: list[PriorInForce], run: Run, groups: dict[str, xr.Dataset]
) -> InferenceData:
    """The whole result, from a method's `posterior`, `sample_stats` and any groups of its own."""
    record, observed, constant = store_table(model, priors, run)
    fit = with_draws(model, record, groups["posterior"])
    groups = groups | {"observed_data": observed, "constant_data": constant} | pointwise_groups(fit)
    groups["log_prior"] = log_prior_group(fit)
    attrs = {
        ATTRIBUTE: record.to_json(),
        "inference_library": "pybstan",
        "priors": "\n".join(map(str, priors)),
        "dropped_rows": model.spec.dropped,
        "forgotten_rows": model.spec.forgotten,
    }
    return inference_data(groups, attrs | {k: v for k, v in run.details.items() if v is not None})
