"""The inference methods. Each takes a `Request` and gives a `Result`."""

from collections.abc import Iterable
from typing import Literal, TypedDict

from pybstan import spellings
from pybstan.errors import InputError, listing, unknown
from pybstan.methods.base import Method
from pybstan.methods.em import EM
from pybstan.methods.ep import EP
from pybstan.methods.gibbs import GIBBS
from pybstan.methods.laplace import LAPLACE
from pybstan.methods.metropolis import METROPOLIS
from pybstan.methods.nuts import NUTS
from pybstan.methods.variational import ADVI, PATHFINDER
from pybstan.model.model import Model

MethodName = Literal["nuts", "advi", "laplace", "pathfinder", "metropolis", "gibbs", "em", "ep"]
"""What `method=` takes."""
METHODS = {m.name: m for m in (NUTS, ADVI, LAPLACE, PATHFINDER, METROPOLIS, GIBBS, EM, EP)}


class MethodOptions(TypedDict, total=False):
    """The methods' own options, for type checkers. None stands for the default."""

    warmup: int | None
    adapt_delta: float | None
    max_depth: int | None
    surrogate: bool | None
    algorithm: Literal["meanfield", "fullrank"] | None
    iterations: int | None
    thin: int | None
    starts: int | None
    shards: int | None


def method_named(name: object) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise unknown("method", name, METHODS, spellings.METHODS)
    return METHODS[name]


def check_serves(method: Method, model: Model, others: Iterable[Method] = METHODS.values()) -> None:
    if reason := method.refusal(model):
        able = [f'"{other.name}"' for other in others if not other.refusal(model)]
        raise InputError(
            f'Method "{method.name}" cannot fit this model: '
            + reason
            + f". These can: {listing(able, 10)}."
        )


def check_serves_unread(model: Model) -> None:
    """Whether EP serves a model that has no rows yet. Only those could tell if some others do."""
    others = [NUTS] if model.dependence else [m for m in METHODS.values() if m is not GIBBS]
    check_serves(EP, model, others)
