"""Metropolis-Hastings (eq. 12 of Dedecius and Ettler) with a heavy-tailed independence proposal.

No proposal depends on the chain's state, so Stan scores them all in one batch.
"""

import numpy as np

from pybstan.engine.modes import whiten
from pybstan.engine.target import open_target
from pybstan.methods.base import Method, Option, Request, Result, result_of
from pybstan.methods.importance import Proposal, refusal, weigh_adaptively

BURN_IN = 50


def run(request: Request) -> Result:
    thin = request.options["thin"]
    steps = BURN_IN + request.draws * thin
    with open_target(request.layout, request.progress) as target:
        rivals = len(whiten(target, request.rng).rivals)
        proposal = Proposal.standard(request.layout.size)
        found = weigh_adaptively(target, proposal, max(steps * request.chains, 1000), request)
    offered = np.arange(steps * request.chains).reshape(steps, request.chains)
    hurdle = found.log_ratio[offered] + request.rng.exponential(size=offered.shape)
    state = offered.copy()
    for step in range(1, steps):
        stays = hurdle[step] <= found.log_ratio[state[step - 1]]
        state[step, stays] = state[step - 1, stays]
    kept = state[BURN_IN + thin - 1 :: thin].T.ravel()
    accepted = (state == offered)[BURN_IN:]
    per_draw = accepted.reshape(request.draws, thin, -1).mean(axis=1).T.ravel()
    stats = {"lp": found.log_density[kept], "acceptance_rate": per_draw}
    details = {"acceptance_rate": float(accepted.mean()), "k_hat": found.k_hat}
    return result_of(request, found.draws[kept], stats, **details, rival_modes=rivals)


METROPOLIS = Method("metropolis", run, {"thin": Option(2, limits=(1, 100))}, refusal)
