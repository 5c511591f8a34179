"""Group effects, ``(x | g)``: each level's effects are drawn from one normal distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.families.base import POSITIVE
from pybstan.families.guesses import LARGE_EFFECT
from pybstan.formula.design import INTERCEPT, GroupDesign
from pybstan.limits import MAX_GROUP_COLUMNS, MAX_GROUP_EFFECTS
from pybstan.model.least_squares import GroupColumns, RandomColumns, RoughFit
from pybstan.model.leverage import spreads_and_weights
from pybstan.model.model import Part, Rows
from pybstan.model.orthogonal import check_rank, standardise
from pybstan.model.posterior import Posterior, storable
from pybstan.model.priors.distributions import Prior, student
from pybstan.model.priors.in_force import AT_MEANS, PriorFactor, PriorInForce, in_force
from pybstan.model.readable import Readable, literal
from pybstan.model.terms.base import Term, term_keys
from pybstan.model.terms.threshold import ridge_columns


@dataclass(frozen=True, eq=False)
class GroupEffects(Term):
    """The group term at `index` in its parameter's formula."""

    index: int

    @property
    def design(self) -> GroupDesign:
        return self.model.designs[self.name].groups[self.index]

    @property
    def by(self) -> str:
        return self.model.formulas[self.name].groups[self.index].name

    @property
    def prefix(self) -> str:
        """Of the posterior's variables."""
        return storable(f"{self.name}_{self.by}")

    @property
    def variable(self) -> str:
        return f"{self.prefix}_sd"

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.name}_{self.by}_sd[{column}]" for column in self.design.columns]

    @property
    def correlation(self) -> str | None:
        """The label of the correlations' prior, if there are any."""
        correlated = self.design.term.correlated and len(self.labels) > 1
        return f"{self.name}_{self.by}_corr" if correlated else None

    def prior_keys(self) -> dict[str, list[str]]:
        single = filter(None, [*self.labels, self.correlation])
        sd = f"{self.name}_{self.by}_sd"
        wide = {sd: self.labels} | term_keys(sd, self.design.terms, self.labels)
        return wide | {label: [label] for label in single}

    @cached_property
    def standardised(self) -> GroupColumns:
        design, weight = self.design, self.model.reference_weight
        levels, width = len(design.level_names), len(design.columns)
        where = f'The grouping "{self.by}"'
        if levels < 2:
            raise InputError(f"{where} is constant: it has one level. Remove its term.")
        if width > MAX_GROUP_COLUMNS or levels * width > MAX_GROUP_EFFECTS:
            raise InputError(
                f"{where} has {levels:,} levels with {width} effects each; the limits are "
                f"{MAX_GROUP_COLUMNS} effects a level and {MAX_GROUP_EFFECTS:,} in all. If it is "
                "an ID, remove its term; otherwise use fewer effects or coarser groups."
            )
        check_rank(design, weight, self.name)
        # A default prior is about the effects at the mean predictors, so that shifting x changes
        # nothing. A stated one is about the effects at x = 0.
        about_zero = {self.labels[0], self.correlation} & set(self.stated)
        centred = design.columns[0] == INTERCEPT and bool(self.correlation) and not about_zero
        weight = weight * spreads_and_weights(design, weight)[1]
        to_user = standardise(design.matrix, weight, centred)
        return GroupColumns(design.codes.astype(int), levels, design.matrix @ to_user, to_user)

    @property
    def random_columns(self) -> list[RandomColumns]:
        return [self.standardised]

    def default_priors(self, rough: RoughFit, factor: PriorFactor | None) -> list[PriorInForce]:
        """A location's sds have a scale of one sd of y: groups cannot vary more than y does."""
        design, weight, to_user = (
            self.design,
            self.model.reference_weight,
            self.standardised.to_user,
        )
        spread, mallows = spreads_and_weights(design, weight)
        if design.columns[0] != INTERCEPT:
            mean = np.average(design.matrix[: len(weight)], axis=0, weights=weight * mallows)
            spread = np.maximum(spread, np.abs(mean))
        on_ridge, priors = ridge_columns(self.model, design.matrix, design.codes), []
        for j, label in enumerate(self.labels):
            # The intercept's sd is that of the effects combined with these weights.
            means = -to_user[j] / np.diag(to_user)
            others = [(self.labels[k], float(means[k])) for k in np.flatnonzero(means) if k > j]
            about, terms = (label + AT_MEANS, ((label, 1.0), *others)) if others else (label, ())
            prior = student(0, rough.guesses[self.name].spread / LARGE_EFFECT / spread[j])
            own = factor if on_ridge[j] else None
            priors.append(in_force(label, prior, *POSITIVE, about=about, terms=terms, factor=own))
        if self.correlation:
            priors.append(in_force(self.correlation, Prior("lkj", (2,)), scales=None))
        return priors

    def root(self, posterior: Posterior) -> Array:
        """A square root of the effects' covariance, as (draws, effects, effects)."""
        sd = posterior.draws[self.variable]
        if f"{self.prefix}_corr" not in posterior.draws:
            return np.asarray(sd[:, :, None] * np.eye(sd.shape[1]))
        correlation = np.tile(np.eye(sd.shape[1]), (len(sd), 1, 1))
        a, b = np.triu_indices(sd.shape[1], 1)
        correlation[:, a, b] = correlation[:, b, a] = posterior.draws[f"{self.prefix}_corr"]
        strength, axes = np.linalg.eigh(correlation)
        root = (axes * np.sqrt(np.maximum(strength, 0))[:, None]) @ axes.swapaxes(1, 2)
        return np.asarray(sd[:, :, None] * root)

    def prior_weights(self, priors: dict[str, PriorInForce]) -> Array:
        """The matrix from a level's effects to those whose sds and correlations have the priors."""
        terms = {label: dict(priors[label].terms) for label in self.labels}
        return np.array([[terms[a].get(b, float(a == b)) for b in terms] for a in terms])

    def predictor(self, posterior: Posterior, rows: Rows, part: Part) -> Array:
        """A new level's effects are simulated, and its name seeds them."""
        design = rows.designs[self.name].groups[self.index]
        if design.levels is None or not (named := design.codes[part] >= 0).any():
            return np.zeros(1)
        present, of_row = np.unique(design.codes[part], return_inverse=True)
        labels = design.levels.categories[present]
        known = posterior.posterior.indexes[f"{self.prefix}_level"].get_indexer(labels)
        effects = posterior.draws[f"{self.prefix}_effect"][:, known]
        if (known < 0).any():
            root = self.root(posterior)
            for i in np.flatnonzero(known < 0):
                noise = posterior.generator(self.prefix, labels[i]).standard_normal(root.shape[:2])
                effects[:, i] = np.einsum("sab,sb->sa", root, noise)
        matrix = design.matrix[part] * named[:, None]
        return np.asarray(np.einsum("srq,rq->sr", effects[:, of_row], matrix))

    def variance(self, posterior: Posterior, rows: Rows, part: Part) -> Array:
        """That of the summand over the population of groups, in the rows that have no level."""
        design = rows.designs[self.name].groups[self.index]
        matrix = design.matrix[part] * (design.codes[part] < 0)[:, None]
        matrix = matrix[:1] if (matrix == matrix[:1]).all() else matrix
        return np.asarray(np.square(matrix @ self.root(posterior)).sum(axis=2))

    def readable(self, program: Readable) -> None:
        design, name, width = self.design, program.identifier(self.prefix), len(self.labels)
        weights = self.prior_weights(program.priors)
        combined = not np.array_equal(weights, np.eye(width))
        sd, shape = f"{name}_sd{'_at_means' * combined}", f"{len(design.level_names)}, {width}"
        program.vector(sd, self.labels)
        program.state_priors(self.labels, combine=False)
        program.add("parameters", f"matrix[{shape}] {name}_z;", "The standardised effects.")
        program.add("priors", f"to_vector({name}_z) ~ std_normal();")
        effects = f"diag_post_multiply({name}_z, {sd})"
        if self.correlation:
            eta = literal(program.priors[self.correlation].distribution.arguments[0])
            program.add("parameters", f"cholesky_factor_corr[{width}] {name}_cholesky;")
            program.add("priors", f"{name}_cholesky ~ lkj_corr_cholesky({eta});")
            root = f"diag_pre_multiply({sd}, {name}_cholesky)"
            if combined:
                root = f"{literal(np.linalg.inv(weights))} * {root}"
                program.add(
                    "generated", f"vector[{width}] {name}_sd = sqrt(rows_dot_self({name}_root));"
                )
            program.add("transformed", f"matrix[{width}, {width}] {name}_root = {root};")
            effects, sd = f"{name}_z * {name}_root'", f"{name}_sd"
            pairs = [
                f"{name}_root[{a}] * {name}_root[{b}]' / ({sd}[{a}] * {sd}[{b}])"
                for a, b in np.transpose(np.triu_indices(width, 1)) + 1
            ]
            program.add("generated", f"vector[{len(pairs)}] {name}_corr = [{', '.join(pairs)}]';")
        program.add("transformed", f"matrix[{shape}] {name}_effect = {effects};")
        level = program.per_row(f"{name}_level", design.codes + 1, f"Of {self.by}.")
        summand = f"{name}_effect[{level}, 1]"
        if design.columns != (INTERCEPT,):
            matrix = program.per_row(f"{name}_X", design.matrix)
            summand = f"rows_dot_product({matrix}, {name}_effect[{level}])"
        program.summands[self.name].append(summand)

    def equations(self) -> tuple[list[str], list[str]]:
        effect, spread = f"{self.prefix}_effect[{self.by}", f"sd = {self.variable}"
        summands = [f"{effect}, {c}]" + f" * {c}" * (c != INTERCEPT) for c in self.design.columns]
        spread += f", correlation = {self.prefix}_corr" if self.correlation else ""
        return summands, [f"{effect}] ~ Normal(0, {spread})"]
