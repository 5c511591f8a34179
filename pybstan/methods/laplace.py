"""The Laplace approximation: a Gaussian at the mode, corrected by importance sampling."""

from pybstan.engine.modes import whiten
from pybstan.engine.target import open_target
from pybstan.methods.base import Method, Request, Result
from pybstan.methods.importance import Proposal, corrected, refusal


def run(request: Request) -> Result:
    with open_target(request.layout, request.progress) as target:
        rivals, proposal = whiten(target, request.rng).rivals, Proposal.standard(target.layout.size)
        return corrected(target, proposal, request, rival_modes=len(rivals))


LAPLACE = Method("laplace", run, refusal=refusal)
