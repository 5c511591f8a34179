"""Polynomials in several variables: least squares by forward selection, and evaluation."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pybstan.arrays import Array

Powers = tuple[int, ...]
_MOST_TERMS = 160


def forward_selection(
    x: Array, y: Array, weight: Array, used: Array, limit: float, allowed: float
) -> tuple[dict[Powers, float], bool]:
    """The coefficient of each product of powers of x's columns, and whether they are good enough.

    They are fitted to the `used` points, until the root mean square error is `allowed` on those and
    on the others. Values beyond plus or minus `limit` count as that limit.
    """
    weight, newest = weight / np.sqrt(np.mean(weight**2)), [(0,) * x.shape[1]]
    columns, weighted = {newest[0]: weight}, (weight * y)[used]
    candidates: dict[Powers, Array] = {}
    terms = {newest[0]: 0.0}
    while newest and len(columns) <= min(used.sum() / 2, _MOST_TERMS):
        basis = np.column_stack(list(columns.values()))
        q, r = np.linalg.qr(basis[used])
        coefficients = np.linalg.lstsq(r, q.T @ weighted, rcond=1e-12)[0]
        terms, fitted = dict(zip(columns, coefficients, strict=True)), basis @ coefficients
        error = weight * (np.clip(fitted / weight, -limit, limit) - np.clip(y, -limit, limit))
        if max(np.mean(error[own] ** 2) for own in (used, ~used)) <= allowed**2:
            return terms, True
        for powers in newest:
            # A step of two in one variable gets past the vanishing terms of an even function.
            for j in range(len(powers)):
                for rise in (1, 2)[: 1 + (powers[j] == sum(powers))]:
                    higher = (*powers[:j], powers[j] + rise, *powers[j + 1 :])
                    if higher not in columns and higher not in candidates:
                        candidates[higher] = columns[powers] * x[:, j] ** rise
        offered = np.column_stack(list(candidates.values()))[used]
        apart = offered - q @ (q.T @ offered)
        size = np.square(apart).sum(axis=0)
        is_new = size > 1e-14 * np.square(offered).sum(axis=0)
        gain = np.square((weighted - fitted[used]) @ apart) / np.where(is_new, size, np.inf)
        best, names = np.argsort(-gain)[: 3 + len(columns) // 5], list(candidates)
        newest = [names[j] for j in best if gain[j] > gain.max() / 30]
        columns |= {powers: candidates.pop(powers) for powers in newest}
    return terms, False


def horner(terms: dict[Powers, float], x: Sequence[Array]) -> Array | float:
    """The polynomial's value. It costs least if the later variables are the smaller arrays."""
    if not x:
        return terms[()]
    by_power: dict[int, dict[Powers, float]] = defaultdict(dict)
    for powers, coefficient in terms.items():
        by_power[powers[0]][powers[1:]] = coefficient
    total = horner(by_power[max(by_power)], x[1:])
    for power in reversed(range(max(by_power))):
        total = total * x[0]
        if power in by_power:
            total = total + horner(by_power[power], x[1:])
    return total
