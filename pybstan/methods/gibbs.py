"""Gibbs sampling for LN3, after Ismartini's full conditionals (her eqs. 8 to 10).

One sweep draws the threshold and the scales with the coefficients integrated out, then the
coefficients and group intercepts as one normal block, then the precision from its gamma. A prior
that is not conjugate is replaced by one that is, and a Metropolis step makes up the difference.
All chains advance together, along the first axis of every array.
"""

from dataclasses import dataclass, fields

import numpy as np

from pybstan.arrays import Array
from pybstan.families.base import Kind
from pybstan.formula.design import INTERCEPT
from pybstan.methods.base import Method, Request, Result, result_of
from pybstan.methods.importance import Proposal
from pybstan.methods.lognormal_conditionals import Conditionals
from pybstan.model.model import Model
from pybstan.model.terms import FixedEffects, GroupEffects, Scalar, Term, Threshold, terms_of

WARMUP_ROUNDS = (40, 40, 60, 100)
_LINEAR = (FixedEffects, GroupEffects)


@dataclass
class State:
    """The free thresholds and scales, every value, and the two parts of the log density."""

    hyper: Array
    values: Array
    log_marginal: Array
    log_correction: Array

    def step_to(self, other: State, log_ratio: Array, rng: np.random.Generator) -> Array:
        accept = np.nan_to_num(log_ratio, nan=-np.inf) > -rng.exponential(size=len(self.hyper))
        for field in fields(self):
            getattr(self, field.name)[accept] = getattr(other, field.name)[accept]
        return accept

    @property
    def log_density(self) -> Array:
        return self.log_marginal + self.log_correction


def run(request: Request) -> Result:
    rng, model = request.rng, Conditionals(request.layout)

    def state_at(hyper: Array) -> State:
        return State(hyper, *model.draw_block(hyper, rng))

    def jump(state: State, hyper: Array, log_hastings: Array | float = 0.0) -> Array:
        other = state_at(hyper)
        return state.step_to(other, other.log_density - state.log_density + log_hastings, rng)

    def sweep(state: State, proposal: Proposal) -> Array:
        count, size = state.hyper.shape
        standard, log_proposal = proposal.draw(count, rng)
        here = np.linalg.solve(proposal.root, (state.hyper - proposal.mean).T).T
        accepted = jump(state, proposal.place(standard), proposal.log_density(here) - log_proposal)
        walk = 2.4 / np.sqrt(size) * rng.standard_normal((count, size))
        jump(state, state.hyper + walk @ proposal.root.T)
        hyper, values, log_ratio = model.draw_precision(state.hyper, state.values, rng)
        other = State(hyper, values, model.log_marginal(hyper), state.log_correction.copy())
        state.step_to(other, log_ratio, rng)
        return accepted

    request.progress.stage("Gibbs sampling", sum(WARMUP_ROUNDS) + request.draws)
    # Warm-up runs at least eight chains, so that it can learn the proposal's shape.
    count = max(8, request.chains)
    proposal = Proposal(model.start, np.diag(model.step))
    with np.errstate(all="ignore"):
        state = state_at(np.tile(model.start, (count, 1)))
        for length in WARMUP_ROUNDS:
            visited = []
            for _ in range(length):
                sweep(state, proposal)
                visited.append(state.hyper.copy())
                request.progress.advance()
            points = np.concatenate(visited[length // 4 :])
            jitter = 0.05 * rng.standard_normal(points.shape) @ proposal.root.T
            proposal = Proposal.matching(points + jitter)
        state = State(*(getattr(state, field.name)[: request.chains] for field in fields(state)))
        values, accepted = [], []
        for _ in range(request.draws):
            accepted.append(sweep(state, proposal))
            values.append(state.values.copy())
            request.progress.advance()
    draws = np.stack(values, axis=1).reshape(-1, request.layout.size)
    factors = [np.exp(draws[:, group.sds]) for group in request.layout.groups]
    rate = np.stack(accepted, axis=1).astype(float)
    stats = {"acceptance_rate": rate}
    return result_of(
        request, np.hstack([draws, *factors]), stats, acceptance_rate=float(rate.mean())
    )


def refusal(model: Model) -> str | None:
    if model.dependence:
        return "its conditionals take the rows as independent, and ar() does not"
    if not model.family.log_excess:
        return 'its full conditionals are those of family "ln3", with unpooled thresholds'
    if model.spec.prior_only:
        return "its conditionals need the data, so it cannot sample the prior alone"
    if (model.observations.kind != Kind.EXACT).any():
        return "its conditionals do not hold for censored or rounded rows"
    return next(filter(None, map(_unserved, terms_of(model))), None)


def _unserved(term: Term) -> str | None:
    """The conditionals serve the terms that are listed here, and no other."""
    model, kind = term.model, type(term)
    if term.name == model.family.dispersion:
        alike = kind is Scalar or (kind is FixedEffects and model.designs[term.name].is_constant)
        served = alike and model.links[term.name].name == "log"
        return None if served else f'it needs one "{term.name}" for all rows, with the log link'
    if isinstance(term, GroupEffects) and term.design.columns != (INTERCEPT,):
        return "it takes group intercepts, but not group slopes"
    served = kind is Threshold or (term.parameter == model.family.location and kind in _LINEAR)
    return None if served else f'it has no conditional for the term of "{term.variable}"'


GIBBS = Method("gibbs", run, refusal=refusal)
