"""What every kind of term answers for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pybstan.arrays import Array
from pybstan.families.base import Parameter
from pybstan.formula import algebra
from pybstan.formula.design import INTERCEPT
from pybstan.formula.expressions import factor_column
from pybstan.model.least_squares import RandomColumns, RoughFit
from pybstan.model.model import Model, Part, Rows
from pybstan.model.posterior import Posterior
from pybstan.model.priors.distributions import Prior
from pybstan.model.priors.in_force import PriorFactor, PriorInForce
from pybstan.model.readable import Readable


@dataclass(frozen=True, eq=False)
class Term:
    """Some of the model's unknowns, which are a parameter or a summand of its linear predictor."""

    model: Model
    parameter: Parameter
    stated: Mapping[str, Prior]

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def variable(self) -> str:
        """The posterior's variable that holds the quantities with priors."""
        return f"{self.name}_coef" if self.name in self.model.formulas else self.name

    @cached_property
    def labels(self) -> list[str]:
        """Those of `variable`'s elements."""
        design = self.model.designs.get(self.name)
        return [f"{self.variable}[{c}]" for c in design.columns] if design else [self.name]

    def prior_keys(self) -> dict[str, list[str]]:
        """The keys that `priors=` takes, with the labels that each stands for."""
        slopes = [x for x in self.labels if x not in (self.name, f"{self.variable}[{INTERCEPT}]")]
        keys = {self.variable: slopes} if slopes else {}
        if design := self.model.designs.get(self.name):
            keys |= term_keys(self.variable, design.terms, self.labels)
        return keys | {x: [x] for x in self.labels}

    def default_priors(self, rough: RoughFit, factor: PriorFactor | None) -> list[PriorInForce]:
        """One for each label, scaled to the reference rows."""
        raise NotImplementedError

    def predictor(self, posterior: Posterior, rows: Rows, part: Part) -> Array:
        """The summand, as (draws, rows) or (draws, 1)."""
        design, eta = rows.designs[self.name], posterior.draws[self.variable]
        if not design.is_constant:
            # Each row's draws lie together in memory, which speeds up all later steps.
            eta = (design.matrix[part] @ eta.T).T
        return eta if design.offset is None else eta + design.offset[part]

    @property
    def random_columns(self) -> list[RandomColumns]:
        """One entry for each set of effects that share a normal distribution."""
        return []

    def readable(self, program: Readable) -> None:
        """Add the term's data, parameters, priors and summand to an exported program."""
        raise NotImplementedError

    def equations(self) -> tuple[list[str], list[str]]:
        """For the export and the report: the summands in words, and any further equations."""
        design = self.model.designs.get(self.name)
        if design is None:
            return [], []
        pairs = zip(self.labels, design.columns, strict=True)
        summands = [label + f" * {column}" * (column != INTERCEPT) for label, column in pairs]
        return summands + [offset.label for offset in self.model.formulas[self.name].offsets], []


def term_keys(
    variable: str, terms: Sequence[algebra.Term], labels: Sequence[str]
) -> dict[str, list[str]]:
    """The keys, such as ``mu_coef[g]``, that stand for all the columns of a formula's term."""
    keys: dict[str, list[str]] = {}
    for term, label in zip(terms, labels, strict=True):
        written = ":".join(v.label for v in term)
        bare = ":".join(factor_column(v.node) or v.label for v in term)
        for name in filter(None, dict.fromkeys([written, bare])):
            keys.setdefault(f"{variable}[{name}]", []).append(label)
    return {key: own for key, own in keys.items() if key not in labels}
