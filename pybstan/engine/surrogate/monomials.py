"""Monomials, each written as the sorted tuple of its variables: (0, 0, 2) is x0^2 x2."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from pybstan.arrays import Array

Monomial = tuple[int, ...]


def monomials(size: int, degree: int) -> list[Monomial]:
    """All in `size` variables up to a degree, in the order of Stan's `surrogate`."""
    return [m for d in range(degree + 1) for m in combinations_with_replacement(range(size), d)]


def basis(points: Array, terms: Sequence[Monomial]) -> Array:
    """The monomials' values, with a row for each point."""
    return np.column_stack([points[:, list(term)].prod(axis=1) for term in terms])


def derivative(term: Monomial, variable: int) -> tuple[int, Monomial]:
    """Its factor and its monomial."""
    if variable not in term:
        return 0, ()
    place = term.index(variable)
    return term.count(variable), term[:place] + term[place + 1 :]


def horner(coefficients: Mapping[Monomial, Array], x: Array, prefix: Monomial = ()) -> Array:
    """A polynomial at x, whose first axis runs over the variables. No lower term may be absent."""
    longer = [(*prefix, k) for k in range(prefix[-1] if prefix else 0, len(x))]
    products = [
        horner(coefficients, x, term) * x[term[-1]] for term in longer if term in coefficients
    ]
    if not products:
        return coefficients[prefix]
    total = products[0]
    for other in (*products[1:], coefficients[prefix]):
        total += other
    return total


def partial(coefficients: Mapping[Monomial, Array], variable: int) -> dict[Monomial, Array]:
    """The coefficients of a polynomial's partial derivative."""
    found = ((derivative(term, variable), c) for term, c in coefficients.items())
    return {lower: factor * c for (factor, lower), c in found if factor}


def normal_mean(coefficients: Mapping[Monomial, Array]) -> Array:
    """A polynomial's mean at independent standard normals."""
    moments = {
        term: prod(prod(range(n - 1, 0, -2)) * (n % 2 == 0) for n in Counter(term).values())
        for term in coefficients
    }
    return np.asarray(
        sum(moment * coefficients[term] for term, moment in moments.items() if moment)
    )
