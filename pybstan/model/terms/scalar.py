"""A parameter without a formula: one value for all rows."""

from pybstan.families.links import Scale
from pybstan.model.least_squares import RoughFit
from pybstan.model.m_estimate import has_wild_values
from pybstan.model.priors.distributions import parse_prior, student
from pybstan.model.priors.in_force import NATURAL, PriorFactor, PriorInForce, in_force
from pybstan.model.readable import Readable
from pybstan.model.terms.base import Term


class Scalar(Term):
    def prior_keys(self) -> dict[str, list[str]]:
        keys = [self.name] * self.parameter.takes_prior
        if self.model.links[self.name].name == "log":
            keys += [label for label, name, _ in self.model.family.priors_on if name == self.name]
        alias = {self.parameter.alias: [self.name]} if self.parameter.alias else {}
        return alias | {key: [key] for key in keys}

    def default_priors(self, rough: RoughFit, factor: PriorFactor | None) -> list[PriorInForce]:
        name, guess, link = self.name, rough.guesses[self.name], self.model.links[self.name].name
        if guess.prior is None:
            about, prior = f"{link}({name})", student(guess.centre, guess.spread)
            scales = (Scale(link), Scale())
            return [
                in_force(name, prior, about=name if scales == NATURAL else about, scales=scales)
            ]
        prior, (low, high), about = parse_prior(guess.prior, name), self.parameter.support, name
        if not self.parameter.takes_prior:
            about += " as a share of the weight that is left"
            return [in_force(name, prior, low, high, about=about, scales=None)]
        floor = self.parameter.floor_if_wild
        if floor and name not in self.stated and has_wild_values(self.model, rough):
            low, about = floor, f"{name}, at least {floor:g} beside wild values of y,"
        return [in_force(name, prior, low, high, about=about)]

    def readable(self, program: Readable) -> None:
        program.scalar(self.parameter)
