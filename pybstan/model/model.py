"""A model: a spec joined to its checked rows."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pybstan.arrays import Array
from pybstan.errors import InputError, advice
from pybstan.families import family_named, pooled_ln3
from pybstan.families.base import Family, Observations
from pybstan.families.links import Link
from pybstan.formula.algebra import Formula, Variable, parse_formula
from pybstan.formula.autoregression import Dependence
from pybstan.formula.design import Design, GroupDesign, build_design
from pybstan.formula.expressions import Scope, column_names, factor_column
from pybstan.formula.syntax import parse_sides
from pybstan.model.assignment import assign_formulas, assign_links
from pybstan.model.spec import Spec
from pybstan.model.timeline import STEP, Timeline, learned_step, timeline_of
from pybstan.table.censoring import censoring_columns, optional_response, stored_columns, with_ends
from pybstan.table.columns import ColumnType, as_frame, checked_table, column_of, type_of
from pybstan.table.labels import check_grouping, check_spellings
from pybstan.table.response import observe
from pybstan.table.times import Step

LEAST_DISCOUNT = 0.001
"""A row that counts less than this is forgotten."""
FILL_OR_DROP = advice("Fill them in, or pass {missing:drop} to leave these rows out.")
GIVE_ROWS = "Give the rows that you want an answer for."
FIT_IN_MEMORY = "For that, fit as many of the rows as your memory holds, as one table."
Part = slice | Array


@dataclass(frozen=True)
class Rows:
    """Checked rows with every sub-model's design."""

    table: pd.DataFrame
    designs: dict[str, Design]
    lower: Array
    upper: Array

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Array) -> Rows:
        designs = {name: design.take(rows) for name, design in self.designs.items()}
        return Rows(self.table.iloc[rows], designs, self.lower[rows], self.upper[rows])

    def with_levels(self, levels: Callable[[GroupDesign], pd.Categorical | None]) -> Rows:
        """The rows with other levels in each group term."""
        designs = {
            name: replace(design, groups=tuple(replace(g, levels=levels(g)) for g in design.groups))
            for name, design in self.designs.items()
        }
        return replace(self, designs=designs)


@dataclass(frozen=True)
class Model:
    """A spec and its rows."""

    spec: Spec
    # The columns in use, checked, under the user's index.
    table: pd.DataFrame
    # How much each row still counts after ``update(forget=...)``, or None.
    discount: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.spec, self.table, self.discount)

    def take(self, rows: Part) -> Model:
        """The same spec on some of the rows."""
        discount = None if self.discount is None else self.discount[rows]
        return Model(self.spec, self.table.iloc[rows], discount)

    @cached_property
    def family(self) -> Family:
        family = family_named(self.spec.family, self.spec.components)
        grouped = {formula.target for formula in self._parsed[1:] if formula.groups}
        if family.log_excess and "threshold" in grouped:
            return pooled_ln3.pooled(floored=self.spec.bounds[0] is not None)
        return family

    @cached_property
    def _parsed(self) -> list[Formula]:
        return [parse_formula(text, self.spec.others) for text in self.spec.formulas]

    @property
    def response(self) -> str:
        return self._parsed[0].target

    @property
    def dependence(self) -> Dependence | None:
        return self._parsed[0].dependence

    @property
    def step(self) -> Step:
        """Of the time in ar()."""
        return Step(**self.spec.learned[STEP])

    @cached_property
    def timeline(self) -> Timeline:
        assert self.dependence is not None
        return timeline_of(self.dependence, self.step, self.table)

    @cached_property
    def counted_timeline(self) -> Timeline:
        """That of the rows which have a part in the likelihood."""
        return self.timeline.only(self.likelihood_weight > 0)

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The formula of each parameter that has one."""
        return assign_formulas(self._parsed, self.family)

    @cached_property
    def links(self) -> dict[str, Link]:
        return assign_links(self.spec, self.family)

    @cached_property
    def observations(self) -> Observations:
        return observe(self.spec, self.family, self.table, self.response)

    @cached_property
    def designs(self) -> dict[str, Design]:
        """The design of each parameter that has a formula."""
        scope = Scope(self.table, self.spec.learned)
        return {name: build_design(formula, scope) for name, formula in self.formulas.items()}

    @property
    def row_weight(self) -> Array:
        """How often each row counts: its weight, less what has been forgotten of it."""
        weight = self.observations.weight
        return weight if self.discount is None else weight * self.discount

    @property
    def likelihood_weight(self) -> Array:
        """The power of each row's likelihood in the posterior."""
        return self.row_weight * (not self.spec.prior_only)

    @property
    def design_weight(self) -> Array:
        """Each row's weight in measuring the designs, where a forgotten one has the least."""
        weight = self.observations.weight
        return (
            weight if self.discount is None else weight * np.maximum(self.discount, LEAST_DISCOUNT)
        )

    @property
    def reference_weight(self) -> Array:
        """That of the rows that set the default priors."""
        return self.design_weight[: self.spec.reference_rows]

    @property
    def fitted_rows(self) -> int:
        """The table's rows, with those of which it is only a sample."""
        return len(self.table) + self.spec.unstored

    @property
    def counted_rows(self) -> float:
        """The sum of their weights."""
        return float(self.row_weight.sum() + self.spec.unstored_weight)

    @property
    def counted_per_stored(self) -> float:
        """1, or for a sample how many fitted rows each of its own stands for."""
        return self.counted_rows / float(self.row_weight.sum()) if self.spec.unstored else 1.0

    def check_whole(self, call: str, way_out: str) -> None:
        """Refuse a call that needs all the fitted rows, if the table is only a sample of them."""
        if self.spec.unstored:
            raise InputError(
                f"{call} needs all the {self.fitted_rows:,} fitted rows, and this fit holds only a "
                f"sample of {len(self.table):,}, since they came in partitions. " + way_out
            )

    @property
    def rows_seen(self) -> int:
        """The rows that have been fitted, with those that are forgotten."""
        if self.discount is None or not self.spec.forgotten:
            return self.fitted_rows
        return self.spec.forgotten + int(np.count_nonzero(self.discount))

    def predictors(self, grouping: bool = True) -> list[str]:
        """The columns that the formulas read, with or without those that only name groups."""
        variables = _variables(self.formulas.values())
        if grouping:
            variables += _groupings(self.formulas.values())
        names = (name for variable in variables for name in column_names(variable.node))
        return [name for name in dict.fromkeys(names) if name in self.spec.types]

    @property
    def series_columns(self) -> list[str]:
        """Those of ar(): the time, and then any that names the series."""
        return self.dependence.columns if self.dependence else []

    @property
    def labelled(self) -> list[str]:
        """The columns that may hold labels."""
        return list(dict.fromkeys([*self.predictors(), *self.series_columns[1:]]))

    @cached_property
    def groupings(self) -> list[str]:
        """The columns that name groups."""
        return list(dict.fromkeys(v.label for v in _groupings(self.formulas.values())))

    @cached_property
    def group_columns(self) -> dict[str, list[str]]:
        """The columns that name the levels of each grouping, such as "lot:wafer"."""
        terms = (term for formula in self.formulas.values() for term in formula.groups)
        return {term.name: [variable.label for variable in term.by] for term in terms}

    def fixed_levels(self, column: str) -> list[str]:
        """A column's levels, the reference first, if a formula takes it as a factor."""
        for variable in _variables(self.formulas.values()):
            own = factor_column(variable.node) if variable.is_call else variable.label
            if own == column and (learned := self.spec.learned.get(f"levels of {variable.label}")):
                return list(learned["levels"])
        return []

    def needed(self, left_out: Container[str] = ()) -> list[str]:
        """The columns that y's distribution depends on: predictors, groupings, then bounds."""
        groups = (
            x for name, own in self.group_columns.items() if name not in left_out for x in own
        )
        return list(dict.fromkeys([*self.predictors(False), *groups, *self.spec.bound_columns]))

    def new_types(
        self, columns: Iterable[object], left_out: Container[str] = ()
    ) -> dict[str, ColumnType]:
        """What new rows with these columns must supply. Lacking only groups has a way out."""
        names = self.needed(left_out)
        absent = set(names) - set(map(str, columns))
        if absent and absent.isdisjoint(self.needed(self.group_columns)):
            raise InputError(
                f'The new rows lack the group column "{min(absent)}". Add it, or pass '
                + advice("{groups:average} to average over groups, ")
                + advice("or {groups:typical} for a typical one.")
            )
        return {name: self.spec.types[name] for name in names}


def prepare(
    spec: Spec, data: Any, learned: Mapping[str, Any] | None = None, dropped: int = 0
) -> Model:
    """Check the user's table against a spec, and learn the levels and bases of its formulas.

    A sample comes with what its whole table has `learned`, and how many rows that has `dropped`.
    """
    data = as_frame(data)
    spec, response = with_others(spec, data.columns), response_of(spec)
    bare = Model(spec, data)
    family, formulas, types = bare.family, bare.formulas, column_types(bare, data)
    if response in types:
        raise InputError(f'"{response}" is the response, so it cannot be a predictor. Remove it.')
    types |= measured_columns(spec)
    table = read_rows(replace(spec, types=types), data)
    spec = replace(
        spec,
        types=types,
        others=tuple(name for name in spec.others if name in types),
        learned=dict(learned or {}),
        reference_rows=len(table),
        dropped=dropped + len(data) - len(table),
    )
    model = Model(spec, table)
    rows = model.observations
    _check_count(model, len(family.parameters))
    _check_factors(model, [name for name in model.labelled if not is_stated_factor(data, name)])
    if model.dependence:
        spec.learned[STEP] = asdict(learned_step(model.dependence, table))
    if np.ptp(rows.y[rows.weight > 0]) == 0:
        raise InputError(
            f'The response "{response}" is constant: every row is {rows.y[rows.weight > 0][0]:g}. '
            "Its spread cannot be estimated; check that this is the right column."
        )
    scope = Scope(table, spec.learned, rows.weight)
    designs = {name: build_design(formula, scope) for name, formula in formulas.items()}
    vars(model)["designs"] = designs
    _check_count(model, len(family.parameters) + sum(len(d.columns) - 1 for d in designs.values()))
    return model


def with_others(spec: Spec, columns: Collection[object]) -> Spec:
    """With the columns that "." stands for."""
    special = special_columns(spec, columns)
    return replace(spec, others=tuple(str(name) for name in columns if str(name) not in special))


def response_of(spec: Spec) -> str:
    return parse_sides(spec.formulas[0])[0]


def _numeric_columns(spec: Spec) -> dict[str, ColumnType]:
    numbers = (response_of(spec), *spec.bound_columns, spec.weights, spec.resolution)
    return {name: "number" for name in numbers if isinstance(name, str)}


def special_columns(spec: Spec, present: Iterable[object]) -> dict[str, ColumnType]:
    """The user's columns of the response, bounds, weights, resolution and censoring."""
    types, censoring = _numeric_columns(spec), censoring_columns(spec.censored)
    if optional_response(spec.censored, response_of(spec), present):
        del types[response_of(spec)]
    elif not isinstance(spec.censored, tuple) and (both := types.keys() & censoring.keys()):
        raise InputError(
            advice("{censored} needs a column that marks the censored rows, ")
            + f'not "{min(both)}".'
        )
    return censoring | types if isinstance(spec.censored, tuple) else types | censoring


def measured_columns(spec: Spec) -> dict[str, ColumnType]:
    """Those columns as the checked table holds them."""
    return _numeric_columns(spec) | stored_columns(spec.censored, response_of(spec))


def read_rows(spec: Spec, data: pd.DataFrame) -> pd.DataFrame:
    """The checked columns of rows that have a response."""
    data = with_ends(spec.censored, response_of(spec), data)
    return checked_table(data, spec.types, spec.missing == "drop", FILL_OR_DROP)


def is_stated_factor(data: pd.DataFrame, name: str) -> bool:
    """A Categorical's levels are taken as meant, however they look."""
    return isinstance(column_of(data, name).dtype, pd.CategoricalDtype)


def _check_factors(model: Model, names: Iterable[str]) -> None:
    """Refuse misspelt labels in these columns, and measurements that would name groups."""
    for name in names:
        if name in model.groupings:
            check_grouping(model.table[name])
        if model.spec.types[name] == "label":
            check_spellings(model.table[name])


def _check_count(model: Model, parameters: int) -> None:
    spec, count = model.spec, model.observations.weight.sum()
    if count <= parameters:
        counted = f' (the sum of "{spec.weights}": weights count repeats)' if spec.weights else ""
        dropped = f", after {spec.dropped:,} with missing values were dropped" * (spec.dropped > 0)
        raise InputError(
            f'Too few rows: "{model.response}" has {count:g}{counted}{dropped}, and the model has '
            f"{parameters} parameters or more. Add rows or remove terms; if a factor is an ID, "
            "remove it, and if it marks groups, write (1 | g)."
        )


def _variables(formulas: Iterable[Formula]) -> list[Variable]:
    return [variable for formula in formulas for variable in formula.variables()]


def _groupings(formulas: Iterable[Formula]) -> list[Variable]:
    return [v for formula in formulas for group in formula.groups for v in group.by]


def column_types(model: Model, data: pd.DataFrame) -> dict[str, ColumnType]:
    """Columns that only name groups or series or sit in C() are labels, whatever they hold.

    This also checks the formulas and links against the family.
    """
    formulas, _ = model.formulas.values(), model.links
    if model.dependence and model.spec.weights:
        raise InputError(
            advice("{weights} counts repeats of a row, and a series in ar() has one row at a ")
            + "time. Remove one of the two. To give rows unequal noise, model the dispersion."
        )
    for column in (name for formula in formulas for name in formula.names):
        column_of(data, column)
    labels = [variable.label for variable in _groupings(formulas)] + model.series_columns[1:]
    values = model.series_columns[:1]
    for variable in _variables(formulas):
        if name := factor_column(variable.node):
            labels.append(name)
        else:
            known = "pi" in data.columns or not variable.is_call
            values += [name for name in column_names(variable.node) if known or name != "pi"]
    types: dict[str, ColumnType] = {name: type_of(column_of(data, name)) for name in values}
    return types | {name: "label" for name in labels if name not in types}
