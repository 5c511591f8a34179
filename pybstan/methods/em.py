"""EM for the mixtures: the posterior mode, with corrected Laplace draws for the uncertainty."""

from dataclasses import replace

import numpy as np
import xarray as xr

from pybstan.engine.draws import posterior_dataset
from pybstan.engine.modes import whiten
from pybstan.engine.target import open_target
from pybstan.errors import advice
from pybstan.methods.base import Method, Option, Request, Result
from pybstan.methods.importance import Proposal, corrected
from pybstan.model.model import Model
from pybstan.model.posterior import SAMPLE_DIMS


def run(request: Request) -> Result:
    layout, options = request.layout, request.options
    with open_target(layout, request.progress) as target:
        laplace = whiten(target, request.rng, options["starts"], options["iterations"])
        proposal = Proposal.standard(layout.size)
        result = corrected(target, proposal, request, rival_modes=len(laplace.rivals))
    assert laplace.climb is not None
    trace = xr.Dataset(
        {
            "objective": ("iteration", laplace.climb.objective),
            "membership": (("row", "component"), laplace.climb.memberships),
        },
        {"component": np.array(layout.model.family.components, object)},
    )
    mode = posterior_dataset(layout, laplace.climb.mode.draw[None]).squeeze(SAMPLE_DIMS, drop=True)
    return replace(result, groups=result.groups | {"em": trace, "mode": mode})


def refusal(model: Model) -> str | None:
    if not model.family.components:
        return 'it is for the mixture families "beta_rectangular" and "beta_mixture"'
    if model.dependence:
        return "its E-step takes the rows as independent, and ar() does not"
    no_rows = advice("it has no rows to assign with {prior_only}", prior_only=True)
    return no_rows if model.spec.prior_only else None


EM = Method("em", run, {"starts": Option(5, limits=(1, 1000)), "iterations": Option(100)}, refusal)
