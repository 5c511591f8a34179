"""Stan's two variational methods, ADVI and Pathfinder, corrected by importance sampling.

Both run in the whitened coordinates, where even a mean-field Gaussian keeps the correlations.
"""

from typing import Any

import numpy as np

from pybstan.engine.modes import whiten
from pybstan.engine.target import open_target
from pybstan.errors import StanError, advice
from pybstan.methods.base import Method, Option, Request, Result
from pybstan.methods.importance import Proposal, corrected, refusal


def _variational(
    request: Request, method: str, spread: float, diagonal: bool, **options: Any
) -> Result:
    with open_target(request.layout, request.progress) as target:
        rivals = len(whiten(target, request.rng).rivals)
        request.progress.stage("Fitting the approximation")
        for attempt in range(3):
            start = spread / (1 + attempt) * request.rng.standard_normal(request.layout.size)
            found = target.program.approximate(method, start, seed=request.stan_seed(), **options)
            if found is not None and len(found.z) > 1 and np.ptp(found.z, axis=0).all():
                proposal = Proposal.matching(found.z[1:], diagonal=diagonal)
                return corrected(target, proposal, request, rival_modes=rivals)
    way_out = advice("Use {method:nuts}.")
    raise StanError(f"Stan's {method} algorithm gave up on this posterior. " + way_out)


def run_advi(request: Request) -> Result:
    algorithm, most = request.options["algorithm"], request.options["iterations"]
    # The start is already close, so small steps on steady gradients beat Stan's own search.
    options = {"algorithm": algorithm, "iter": most, "eval_elbo": most, "require_converged": False}
    options |= {"grad_samples": 8, "eta": 0.1, "adapt_engaged": False, "tol_rel_obj": 1e-12}
    diagonal = algorithm == "meanfield"
    return _variational(request, "variational", 0, diagonal, elbo_samples=50, draws=1000, **options)


def run_pathfinder(request: Request) -> Result:
    options = {"num_paths": 1, "draws": 2000, "calculate_lp": False, "psis_resample": False}
    return _variational(request, "pathfinder", 1, False, **options)


ADVI = Method(
    "advi",
    run_advi,
    {
        "algorithm": Option("meanfield", str, choices=("meanfield", "fullrank")),
        "iterations": Option(200),
    },
    refusal,
)
PATHFINDER = Method("pathfinder", run_pathfinder, refusal=refusal)
