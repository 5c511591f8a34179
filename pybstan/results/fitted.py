"""A fit as analysis sees it."""

import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.distributions import Distribution
from pybstan.distributions.conditioned import Conditioned
from pybstan.errors import InputError
from pybstan.model.copula import ScoreEnds, fitted_ends
from pybstan.model.model import Model
from pybstan.model.past import Past, one_step_past
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.model.predictive import Predictive
from pybstan.results.record import ATTRIBUTE, Record, read_record
from pybstan.results.stored_table import restore_model
from pybstan.table.columns import as_factor

InferenceData = xr.DataTree
"""ArviZ's InferenceData is a DataTree with a node for each group, such as `posterior`."""
MOST_KEPT = 4
_MODELS: dict[tuple[Any, ...], Model] = {}


@dataclass(frozen=True)
class Fitted(Predictive):
    """A model and its draws, with the record of its priors and its run."""

    record: Record

    @cached_property
    def one_step(self) -> Past:
        """For a model with ar(): each fitted row's past."""
        return one_step_past(self)

    @cached_property
    def ends(self) -> ScoreEnds:
        return fitted_ends(self.model)

    def given_earlier(self, part: Array) -> Distribution:
        """Each draw's distribution of y in some fitted rows, given the earlier ones of a series."""
        marginal = self.distribution(self.rows(), part)
        if self.model.dependence is None:
            return marginal
        return Conditioned(marginal, *self._one_step_moments[:, :, part])

    @cached_property
    def _one_step_moments(self) -> Array:
        return self.one_step.moments(self, np.arange(len(self.model.table)))

    def levels(self, column: str) -> list[str]:
        """Those of a factor or a column of groups, in the order that the user's table gave them."""
        if levels := self.model.fixed_levels(column):
            return levels
        for term in self.group_terms:
            if term.by == column:
                return list(self.posterior.indexes[f"{term.prefix}_level"])
        return list(as_factor(self.model.table[column]).categories)


def with_draws(model: Model, record: Record, posterior: xr.Dataset) -> Fitted:
    return Fitted.of(model, posterior, record.run.seed, record=record)


def inference_data(groups: dict[str, xr.Dataset], attrs: dict[str, Any]) -> InferenceData:
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def group_of(idata: Any, name: str) -> xr.Dataset:
    """One group of a fit, as a Dataset."""
    try:
        group = idata[name]
    except KeyError:
        raise InputError(
            f'The fit lacks its "{name}" group. Pass it as pb.fit returned it.'
        ) from None
    return group.to_dataset() if isinstance(group, xr.DataTree) else group


def attrs_of(idata: Any) -> dict[str, Any]:
    """A fit's attributes. Anything else has none."""
    attrs = idata.attrs if isinstance(idata, xr.DataTree) else {}
    return {str(name): value for name, value in attrs.items()}


def record_of(idata: Any) -> Record:
    return read_record(attrs_of(idata))


def _restored(idata: Any) -> tuple[Record, Model]:
    """A fit's rows are checked and coded once, and kept for as long as its arrays live."""
    attrs = attrs_of(idata)
    record = read_record(attrs)
    groups = [group_of(idata, name) for name in ("observed_data", "constant_data")]
    arrays = [
        own[name].values for own in (g.variables for g in groups) for name in own if name != "row"
    ]
    key = (attrs[ATTRIBUTE], *map(id, arrays))
    if (model := _MODELS.get(key)) is None:
        model = _MODELS[key] = restore_model(record, *groups)
        for array in arrays:
            weakref.finalize(array, _MODELS.pop, key, None)
        for oldest in list(_MODELS)[:-MOST_KEPT]:
            _MODELS.pop(oldest, None)
    return record, model


def open_fit(idata: Any) -> Fitted:
    """The model and the draws that a result of `fit` or `load` holds."""
    record, model = _restored(idata)
    posterior = group_of(idata, "posterior")
    missing = [dim for dim in SAMPLE_DIMS if dim not in posterior.dims]
    return with_draws(model, record, posterior.expand_dims(missing))


def groups_of(idata: InferenceData) -> dict[str, xr.Dataset]:
    return {name: group_of(idata, name) for name in idata.children}


def thinned(idata: InferenceData, most: int) -> InferenceData:
    """The fit with at most `most` evenly spaced draws, or one a chain, for the analysis calls."""
    posterior = group_of(idata, "posterior")
    chains, draws = (posterior.sizes.get(dim, 1) for dim in ("chain", "draw"))
    if chains * draws <= most or draws == 1:
        return idata
    posterior = posterior.isel(draw=np.linspace(0, draws - 1, max(1, most // chains)).astype(int))
    groups = {name: group_of(idata, name) for name in ("observed_data", "constant_data")}
    return inference_data({"posterior": posterior, **groups}, attrs_of(idata))
