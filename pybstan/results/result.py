"""Putting a fit's groups together as ArviZ's InferenceData."""

from typing import Any

import xarray as xr

from pybstan.model.model import Model
from pybstan.model.priors.in_force import PriorInForce
from pybstan.results.fitted import Fitted, InferenceData, inference_data, with_draws
from pybstan.results.log_prior import log_prior_group
from pybstan.results.pointwise import pointwise_groups
from pybstan.results.record import ATTRIBUTE, Run
from pybstan.results.stored_table import row_labels, store_table


def assemble(
    model: Model, priors: list[PriorInForce], run: Run, groups: dict[str, xr.Dataset]
) -> InferenceData:
    """The whole result, from a method's `posterior`, `sample_stats` and any groups of its own."""
    record, observed, constant = store_table(model, priors, run)
    fit = with_draws(model, record, groups["posterior"])
    groups = groups | {"observed_data": observed, "constant_data": constant}
    groups["log_prior"] = log_prior_group(fit)
    attrs = {
        ATTRIBUTE: record.to_json(),
        "inference_library": "pybstan",
        "priors": "\n".join(map(str, priors)),
        "counted_rows": model.counted_rows,
        "unstored_rows": model.spec.unstored,
        "dropped_rows": model.spec.dropped,
        "forgotten_rows": model.spec.forgotten,
        **({"ar_step": str(model.step)} if model.dependence else {}),
    }
    return completed(fit, groups, attrs | {k: v for k, v in run.details.items() if v is not None})


def completed(fit: Fitted, groups: dict[str, xr.Dataset], attrs: dict[str, Any]) -> InferenceData:
    """The result with all that follows from the stored groups, and that ArviZ looks for."""
    groups, stats = groups | pointwise_groups(fit), groups.get("sample_stats", xr.Dataset())
    if fit.model.spec.prior_only:
        groups["prior"] = groups["posterior"]
    if "tree_depth" in stats:
        reached = stats["tree_depth"] >= fit.record.run.details["max_depth"]
        groups["sample_stats"] = stats.assign(reached_max_treedepth=reached)
    row = xr.Coordinates({"row": row_labels(fit.model.table.index)})
    groups = {k: v.assign_coords(row) if "row" in v.dims else v for k, v in groups.items()}
    return inference_data(groups, attrs)
