"""The Laplace approximation: a Gaussian at the mode, corrected by importance sampling."""

from pybstan.methods.base import Method, Request, Result
from pybstan.methods.importance import Proposal, corrected
from pybstan.methods.modes import whiten
from pybstan.methods.target import open_target


def run(request: Request) -> Result:
    with open_target(request.layout, request.progress) as target:
        rivals = len(whiten(target, request).rivals)
        return corrected(
            target, Proposal.standard(request.layout.size), request, rival_modes=rivals
        )


LAPLACE = Method("laplace", run)
