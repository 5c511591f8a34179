"""Stan's two variational methods, ADVI and Pathfinder, corrected by importance sampling.

Both run in the whitened coordinates, where even a mean-field Gaussian keeps the correlations.
"""

import numpy as np

from pybstan.errors import StanError
from pybstan.methods.base import Method, Option, Request, Result
from pybstan.methods.importance import Proposal, corrected
from pybstan.methods.modes import whiten
from pybstan.methods.target import open_target


def _variational(request: Request, method: list[str], spread: float, diagonal: bool) -> Result:
    with open_target(request.layout, request.progress) as target:
        rivals = len(whiten(target, request).rivals)
        request.progress.stage("Fitting the approximation")
        for attempt in range(3):
            start = spread / (1 + attempt) * request.rng.standard_normal(request.layout.size)
            found = target.program.approximate(method, start, request.stan_seed())
            if found is not None and len(found.z) > 1 and np.ptp(found.z, axis=0).all():
                proposal = Proposal.matching(found.z[1:], diagonal=diagonal)
                return corrected(target, proposal, request, rival_modes=rivals)
    raise StanError(f'Stan\'s {method[0]} algorithm gave up on this posterior. Use method="nuts".')


def run_advi(request: Request) -> Result:
    algorithm, iterations = request.options["algorithm"], request.options["iterations"]
    # The start is already close, so small steps on steady gradients beat Stan's own search.
    method = [
        *("variational", f"algorithm={algorithm}", f"iter={iterations}", "grad_samples=8"),
        *("eta=0.1", "adapt", "engaged=0", "tol_rel_obj=1e-12", "elbo_samples=50"),
        *(f"eval_elbo={iterations}", "output_samples=1000"),
    ]
    return _variational(request, method, 0.0, algorithm == "meanfield")


def run_pathfinder(request: Request) -> Result:
    method = ["pathfinder", "num_paths=1", "num_draws=2000", "calculate_lp=0", "psis_resample=0"]
    return _variational(request, method, 1.0, False)


ADVI = Method(
    "advi",
    run_advi,
    {
        "algorithm": Option("meanfield", "ADVI's Gaussian", str, choices=("meanfield", "fullrank")),
        "iterations": Option(200, "most iterations of ADVI or EM"),
    },
)
PATHFINDER = Method("pathfinder", run_pathfinder)
