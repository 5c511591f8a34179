"""A parameter's smooths, ``s(x)``: each curve's basis weights share one normal distribution."""

from functools import cached_property

import numpy as np

from pybstan.arrays import Array
from pybstan.families.base import POSITIVE
from pybstan.formula.smooths import SmoothDesign
from pybstan.model.least_squares import BasisColumns, RandomColumns, RoughFit
from pybstan.model.model import Part, Rows
from pybstan.model.posterior import Posterior
from pybstan.model.priors.distributions import student
from pybstan.model.priors.in_force import PriorFactor, PriorInForce, in_force
from pybstan.model.readable import Readable
from pybstan.model.terms.base import Term
from pybstan.model.terms.threshold import ridge_columns

WEIGHTS = "_basis"
"""The end of the name of a variable that holds basis weights."""
WIDER = 2.0
"""Of an sd's prior scale over an effect's. A curve with several turns needs a large sd."""


class Smooths(Term):
    """An sd is the prior root mean square of a curve's distance from its straight line."""

    @property
    def curves(self) -> tuple[SmoothDesign, ...]:
        return self.model.designs[self.name].smooths

    @property
    def variable(self) -> str:
        return f"{self.name}_sds"

    @property
    def weights(self) -> str:
        return self.name + WEIGHTS

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.variable}[{curve.label}]" for curve in self.curves]

    @property
    def weight_names(self) -> list[str]:
        return [f"{c.label}[{j + 1}]" for c in self.curves for j in range(c.matrix.shape[1])]

    @property
    def random_columns(self) -> list[RandomColumns]:
        return [BasisColumns(curve.matrix) for curve in self.curves]

    def prior_keys(self) -> dict[str, list[str]]:
        return {self.variable: self.labels} | {label: [label] for label in self.labels}

    def default_priors(self, rough: RoughFit, factor: PriorFactor | None) -> list[PriorInForce]:
        prior = student(0, WIDER * rough.guesses[self.name].spread)
        on_ridge = (ridge_columns(self.model, curve.matrix).any() for curve in self.curves)
        return [
            in_force(label, prior, *POSITIVE, factor=factor if grows else None)
            for label, grows in zip(self.labels, on_ridge, strict=True)
        ]

    def predictor(self, posterior: Posterior, rows: Rows, part: Part) -> Array:
        basis = np.hstack([curve.matrix[part] for curve in rows.designs[self.name].smooths])
        return np.asarray((basis @ posterior.draws[self.weights].T).T)

    def readable(self, program: Readable) -> None:
        program.vector(self.variable, self.labels)
        program.state_priors(self.labels)
        sizes, name = [curve.matrix.shape[1] for curve in self.curves], self.weights
        of_weight = np.repeat(np.arange(len(sizes)) + 1, sizes)
        kind, size = f"array[{sum(sizes)}] int<lower=1>", f"vector[{sum(sizes)}]"
        curve = program.given(kind, f"{name}_curve", of_weight, "The smooth of each weight.")
        program.add("parameters", f"{size} {name}_z;", "The standardised basis weights.")
        program.add("priors", f"{name}_z ~ std_normal();")
        program.add("transformed", f"{size} {name} = {self.variable}[{curve}] .* {name}_z;")
        basis = np.hstack([curve.matrix for curve in self.curves])
        matrix = program.per_row(f"{name}_X", basis, "The splines' basis functions.")
        program.summands[self.name].append(f"{matrix} * {name}")

    def equations(self) -> tuple[list[str], list[str]]:
        """A smooth's straight part stands among the coefficients."""
        spread = f"{self.weights} ~ Normal(0, sd = {self.variable}), the weights of each spline"
        return [curve.label for curve in self.curves], [spread]
