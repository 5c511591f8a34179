"""What defines a model apart from its rows. It is plain data, and is stored with the fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from pybstan.errors import InputError, advice, unknown
from pybstan.families import family_named
from pybstan.families.base import Family
from pybstan.table.censoring import checked_censoring
from pybstan.table.columns import ColumnType
from pybstan.table.response import Bound, Measurement


@dataclass(frozen=True)
class Spec(Measurement):
    """The arguments of `fit` that define the model, and what was learned from the first rows."""

    formulas: tuple[str, ...]
    family: str
    components: int | None
    links: dict[str, str]
    priors: dict[str, str]
    missing: str
    prior_only: bool
    # The columns in use, with their types.
    types: dict[str, ColumnType] = field(default_factory=dict)
    # The columns that "." stands for.
    others: tuple[str, ...] = ()
    # Factor levels, spline knots and scalings.
    learned: dict[str, dict[str, Any]] = field(default_factory=dict)
    # How many of the first rows set the default priors. `update` adds rows after them, unless it
    # forgets.
    reference_rows: int = 0
    # How many rows ``missing="drop"`` removed.
    dropped: int = 0
    # How many rows ``update(forget=...)`` has forgotten.
    forgotten: int = 0
    # How many rows of a partitioned table were fitted but are not in its sample, and their weight.
    unstored: int = 0
    unstored_weight: float = 0.0


def checked_spec(
    formula: Any,
    *,
    family: Any = "beta",
    components: Any = None,
    bounds: Any = None,
    links: Any = None,
    priors: Any = None,
    weights: Any = None,
    censored: Any = None,
    resolution: Any = None,
    missing: Any = "raise",
    prior_only: Any = False,
) -> Spec:
    """A spec from the user's arguments, checked as far as they can be without the table."""
    formulas = tuple(formula) if isinstance(formula, list | tuple) else (formula,)
    if not formulas or not all(isinstance(text, str) for text in formulas):
        raise InputError('The first argument must be a formula such as "y ~ x", or a list of them.')
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        raise unknown(advice("value of {missing}"), missing, ("raise", "drop"))
    if not isinstance(prior_only, bool | np.bool_):
        raise InputError(f"prior_only must be True or False, not {prior_only!r}.")
    if weights is not None and not isinstance(weights, str):
        raise InputError("weights= takes a column's name. Put the values in the table.")
    if resolution is not None and not isinstance(resolution, str):
        if not isinstance(resolution, Real) or not 0 < float(resolution) < np.inf:
            raise InputError(
                advice(
                    "{resolution} must be the positive step that y was rounded to, such as 0.1, "
                )
                + f"or a column's name, not {resolution!r}."
            )
        resolution = float(resolution)
    known = family_named(family, components)
    measurement = (checked_bounds(bounds, known), weights, checked_censoring(censored), resolution)
    count = None if components is None else len(known.components)
    links = _texts(links, "links", '{"mu": "probit"}')
    priors = _texts(priors, "priors", '{"mu_coef": "normal(0, 1)"}')
    return Spec(*measurement, formulas, family, count, links, priors, missing, bool(prior_only))


def _texts(given: Any, argument: str, example: str) -> dict[str, str]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(
        isinstance(v, str) for v in (*given, *given.values())
    ):
        raise InputError(f"{argument}= must map names to text, as in {example}, not {given!r}.")
    return dict(given)


def checked_bounds(given: Any, family: Family) -> tuple[Bound, Bound]:
    name = f'Family "{family.name}"'
    if given is None:
        if family.bounds == "required":
            raise InputError(
                name
                + advice(" needs {bounds:(lower, upper)}. Write None for an open side, as in ")
                + advice("{bounds}.", bounds=(0, None))
            )
        return (0.0, 1.0) if family.bounds == "range" else (None, None)
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray) or len(given) != 2:
        raise InputError(f"bounds= must be a pair such as (0, 100), not {given!r}.")
    lower, upper = _bound(given[0], -np.inf), _bound(given[1], np.inf)
    if family.bounds == "none" and (lower, upper) != (None, None):
        raise InputError(name + advice(" estimates its own ends. Remove {bounds}."))
    if family.bounds == "floor" and (upper is not None or isinstance(lower, str)):
        raise InputError(
            name + advice(" takes only {bounds:(floor, None)}, a number below its threshold.")
        )
    if family.bounds == "range" and None in (lower, upper):
        raise InputError(
            f"{name} needs two finite bounds. For an open side use "
            + advice('{family:truncated_normal}, "truncated_t" or "ln3".')
        )
    if isinstance(lower, float) and isinstance(upper, float) and lower >= upper:
        raise InputError(
            advice("{bounds} must have the lower one first, and smaller.", bounds=(lower, upper))
        )
    return lower, upper


def _bound(given: Any, open_side: float) -> Bound:
    if given is None or isinstance(given, str):
        return given
    if not isinstance(given, Real) or not (np.isfinite(float(given)) or given == open_side):
        raise InputError(
            f"Each of the bounds must be a number, a column's name or None, not {given!r}."
        )
    return None if given == open_side else float(given)
