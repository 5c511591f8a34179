"""The blocks of an exported Stan program, to which each term adds its own lines and data."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pybstan.arrays import Array, StanData
from pybstan.families.base import Parameter
from pybstan.model.model import Model
from pybstan.model.priors.in_force import Follows, PriorFactor, PriorInForce

RESERVED = ("lower", "upper")
"""Parameters whose names are words of the Stan language."""
MOST_STATEMENTS = 6
"""A longer vector's like priors share one statement."""
MOST_CONDITION = 100.0
"""Of the posterior's widest direction over its narrowest, for Stan's diagonal metric to cope."""
LINKS = {
    "identity": ("{0}", "{0}", "0"),
    "log": ("exp({0})", "log({0})", "-log({0})"),
    "logit": ("inv_logit({0})", "logit({0})", "-log({0}) - log1m({0})"),
    "probit": ("Phi({0})", "inv_Phi({0})", "0.5 * square(inv_Phi({0}))"),
    "cloglog": ("inv_cloglog({0})", "log(-log1m({0}))", "-log1m({0}) - log(-log1m({0}))"),
    "loglog": ("exp(-exp(-({0})))", "-log(-log({0}))", "-log({0}) - log(-log({0}))"),
    "cauchit": ("0.5 + atan({0}) / pi()", "-inv(tan(pi() * {0}))", "-2 * log(sin(pi() * {0}))"),
}
"""Each link's inverse, the link itself, and the log of its slope up to a constant."""


def literal(value: Any) -> str:
    """A number, row vector or matrix in Stan, with all its digits."""
    if np.ndim(value):
        return f"[{', '.join(map(literal, value))}]"
    if np.isinf(value):
        return f"{'positive' if value > 0 else 'negative'}_infinity()"
    # Stan's integers have 32 bits.
    return repr(float(value) + 0.0).removesuffix(".0" if abs(value) < 1e9 else "")


def _alike(values: Sequence[float], suffix: str = "") -> str:
    return literal(values[0]) if len(set(values)) == 1 else literal(values) + suffix


def _bounds(priors: Sequence[PriorInForce], above: str = "") -> str:
    """A declaration's constraints. The value may also have to lie `above` another."""
    ends = zip(RESERVED, zip(*(prior.range for prior in priors), strict=True), strict=True)
    sides = {side: _alike(values, "'") for side, values in ends if np.isfinite(values).any()}
    if above:
        sides |= {"lower": f"fmax({sides['lower']}, {above})" if "lower" in sides else above}
    return f"<{', '.join(f'{side}={sides[side]}' for side in sorted(sides))}>" if sides else ""


def _constant(prior: PriorInForce) -> str | None:
    return literal(prior.range[0]) if prior.distribution.name == "constant" else None


class Readable:
    """A program in the making.

    Attributes
    ----------
    rows
        Those that have a part in the likelihood.
    blocks
        Lines, with their comments, for "data", "parameters", "transformed", "locals", "priors",
        "likelihood" and "generated".
    summands
        Of each parameter's linear predictor.
    names
        Each label's expression in Stan.
    """

    def __init__(
        self, model: Model, priors: dict[str, PriorInForce], draws: Mapping[str, Array]
    ) -> None:
        self.model, self.priors, self._draws = model, priors, draws
        self.rows = np.flatnonzero(model.likelihood_weight)
        self.blocks: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self.data: StanData = {}
        self.summands: dict[str, list[str]] = defaultdict(list)
        self.names: dict[str, str] = {}
        self.renamed: dict[str, str] = {}
        self._levels: dict[str, str] = {}
        self._taken = {f"{name}_coef" for name in model.formulas}

    def add(self, block: str, line: str, comment: str = "") -> None:
        self.blocks[block].append((line, comment))

    def given(self, kind: str, name: str, value: Any, comment: str = "") -> str:
        self.add("data", f"{kind} {name};", comment)
        self.data[name] = value
        return name

    def per_row(self, name: str, values: Array, comment: str = "") -> str:
        """Data with one entry or line a row. With no likelihood, there are none."""
        if not len(self.rows):
            return name
        kind = "array[N] int<lower=1>" if values.dtype.kind == "i" else "vector[N]"
        kind = f"matrix[N, {values.shape[1]}]" if values.ndim == 2 else kind
        return self.given(kind, name, values[self.rows], comment)

    def identifier(self, prefix: str) -> str:
        """A prefix that Stan takes, and that no other variables have."""
        name = re.sub(r"[^A-Za-z0-9_]", "_", prefix)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        if name != prefix:
            self.renamed[f"{prefix}_*"] = f"{name}_*"
        return name

    def scalar(self, parameter: Parameter) -> None:
        """Declare a parameter without a formula, with its prior."""
        name, prior = parameter.name, self.priors[parameter.name]
        if name in RESERVED:
            name = self.renamed[name] = f"y_{name}"
        name = self.names[parameter.name] = name if parameter.takes_prior else f"{name}_share"
        level = LINKS[self.model.links[parameter.name].name][1].format(name)
        earlier = self.priors.get(parameter.exceeds or "")
        apart = earlier is not None and earlier.range[1] <= prior.range[0]
        if (value := _constant(prior)) is not None:
            self.add("transformed", f"real {name} = {value};")
        elif earlier and not apart and _constant(earlier) is None:
            self.add("parameters", f"real{_bounds([prior], self.names[earlier.label])} {name};")
            apart = True
        else:
            comment = "Beyond every y." if parameter.edge and len(self.rows) else ""
            self.add("parameters", f"real{_bounds([prior])} {name};", comment)
        self.ordered(parameter, level, apart)
        self.state_priors([parameter.name])

    def ordered(self, parameter: Parameter, level: str, already: bool = False) -> None:
        """Hold a parameter's level, on the link's scale, above that of the one it exceeds."""
        self._levels[parameter.name] = level
        if parameter.exceeds and not already:
            message = f'"{parameter.name} must exceed {parameter.exceeds}."'
            self.add("priors", f"if ({level} <= {self._levels[parameter.exceeds]}) {{")
            self.add("priors", f"  reject({message});")
            self.add("priors", "}")

    def vector(self, name: str, labels: Sequence[str]) -> None:
        """Declare a variable of the posterior."""
        self.names |= {label: f"{name}[{j}]" for j, label in enumerate(labels, 1)}
        self.declare(name, [self.priors[label] for label in labels])

    def declare(self, name: str, priors: Sequence[PriorInForce]) -> None:
        """Its unbounded elements are sampled on the scale of the fit's draws."""
        size = len(priors)
        free = [j for j, prior in enumerate(priors) if np.isinf(prior.range).all()]
        constant = {j: value for j, prior in enumerate(priors) if (value := _constant(prior))}
        bounded = [j for j in range(size) if j not in free and j not in constant]
        if len(bounded) == size:
            return self.add("parameters", f"vector{_bounds(priors)}[{size}] {name};")
        value = f"rep_vector(0, {size})"
        if free:
            draws, helps = self._draws[name], "For the sampler: no effect on the posterior."
            centre = self.given(f"vector[{size}]", f"{name}_centre", draws.mean(axis=0), helps)
            sd, root = _spread(draws[:, free])
            if len(free) == size and np.linalg.cond(root) < MOST_CONDITION:
                scale = self.given(f"vector[{size}]", f"{name}_scale", sd)
                kind = f"vector<offset={centre}, multiplier={scale}>[{size}]"
                return self.add("parameters", f"{kind} {name};")
            mix = np.eye(size)[:, free] @ (sd[:, None] * root)
            scale = self.given(f"matrix[{size}, {len(free)}]", f"{name}_scale", mix)
            self.add("parameters", f"vector[{len(free)}] {name}_z;")
            value = f"{centre} + {scale} * {name}_z"
        self.add("transformed", f"vector[{size}] {name} = {value};")
        if bounded:
            kind = f"vector{_bounds([priors[j] for j in bounded])}[{len(bounded)}]"
            self.add("parameters", f"{kind} {name}_bounded;")
            self.add("transformed", f"{_elements(name, bounded)} = {name}_bounded;")
        for j, value in constant.items():
            self.add("transformed", f"{name}[{j + 1}] = {value};")
        return None

    def combination(self, weights: Mapping[str, float]) -> str:
        parts = [
            f"{'-' if weight < 0 else '+'} {f'{literal(abs(weight))} * ' * (abs(weight) != 1)}"
            + self.names[label]
            for label, weight in weights.items()
            if weight
        ]
        if len(parts) <= MOST_STATEMENTS:
            return " ".join(parts).removeprefix("+ ")
        elements = ", ".join(self.names[label] for label in weights)
        return f"dot_product({literal(list(weights.values()))}, [{elements}])"

    def state_priors(self, labels: Sequence[str], combine: bool = True) -> None:
        """State the priors of a variable. Without `combine`, it holds the priors' sums itself."""
        like: dict[object, list[int]] = defaultdict(list)
        for j, prior in enumerate(self.priors[label] for label in labels):
            plain = not (prior.terms or prior.transform or prior.distribution.name == "triangular")
            shares = plain and len(labels) > MOST_STATEMENTS
            if _constant(prior) is None:
                like[(prior.distribution.name, prior.factor) if shares else j].append(j)
        for places in like.values():
            priors = [self.priors[labels[j]] for j in places]
            subject = self.names[priors[0].label]
            if len(places) > 1:
                subject = _elements(subject.partition("[")[0], places)
            elif combine and priors[0].terms:
                subject = self.combination(dict(priors[0].terms))
            self._state(subject, priors)

    def _state(self, subject: str, priors: Sequence[PriorInForce]) -> None:
        prior, jacobian = priors[0], ""
        comment = prior.about.rstrip(",") if len(priors) == 1 and prior.about != subject else ""
        if prior.scales and (own := prior.transform):
            if own.power != 1:
                jacobian = f"{literal(own.power - 1)} * log({subject})"
                subject = f"pow({subject}, {literal(own.power)})"
            elif own.link == "log":
                factor = f"{literal(own.slope)} * " * (own.slope != 1)
                subject, jacobian = f"{factor}exp({subject})", subject
            elif own.link == "logit":
                jacobian = f"log_inv_logit({subject}) + log1m_inv_logit({subject})"
                subject = f"inv_logit({subject})"
            else:
                subject, jacobian = (x.format(subject) for x in LINKS[prior.scales[0].link][1:])
        by_argument = zip(*(one.distribution.arguments for one in priors), strict=True)
        arguments = ", ".join(map(_alike, by_argument)) + " * prior_factor" * bool(prior.factor)
        statement = f"{subject} ~ {prior.distribution.name}({arguments});"
        if prior.distribution.name == "triangular":
            low, mode, high = prior.distribution.arguments
            ends = [end for end in (low, high) if end != mode]
            slopes = [f"({subject} - {literal(end)}) / {literal(mode - end)}" for end in ends]
            statement, comment = f"target += log(min([{', '.join(slopes)}]));", str(prior)
        self.add("priors", statement, comment)
        if jacobian:
            self.add("priors", f"target += {jacobian};", "Its log Jacobian.")

    def factor(self, factor: PriorFactor) -> str:
        """The expression of the factor that widens default priors."""
        names = [self.names[label] for label in factor.labels]
        if factor.follows == Follows.SIGMA:
            weights = dict(zip(factor.labels, factor.weights, strict=True))
            sigma = f"exp({self.combination(weights)})" if factor.logged else names[0]
            return f"sqrt(1 + ({sigma} / {literal(factor.limit)})^4)"
        if len(names) == 1:
            return f"log1p({literal(factor.sds[0])} / ({literal(factor.medians[0])} - {names[0]}))"
        gaps = f"({literal(factor.medians)}' - {names[0].partition('[')[0]})"
        return f"{literal(factor.weights)} * log1p({literal(factor.sds)}' ./ {gaps})"


def _elements(name: str, places: Sequence[int]) -> str:
    if places[-1] - places[0] == len(places) - 1:
        return f"{name}[{places[0] + 1}:{places[-1] + 1}]"
    return f"{name}[{{{', '.join(str(j + 1) for j in places)}}}]"


def _spread(draws: Array) -> tuple[Array, Array]:
    """The draws' sds, and a root of their correlation matrix if they are enough to give one."""
    sd = np.where(np.ptp(draws, axis=0) > 0, draws.std(axis=0), 1)
    if len(np.unique(draws[:, 0])) <= 2 * len(sd):
        return sd, np.eye(len(sd))
    _, sizes, axes = np.linalg.svd((draws - draws.mean(axis=0)) / sd, full_matrices=False)
    return sd, (axes.T * sizes) @ axes / np.sqrt(len(draws))
