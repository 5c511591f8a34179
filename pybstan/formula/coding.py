"""Which columns a formula's terms get: treatment contrasts, with none redundant."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations

from pybstan.errors import InputError
from pybstan.formula.algebra import Term, Variable

Block = list[tuple[Variable, bool]]
"""Some columns, as their variables and whether a factor keeps its first level."""


def blocks_of(terms: tuple[Term, ...], factors: set[Variable]) -> Iterator[tuple[Term, Block]]:
    """Each block of columns, with the term that it belongs to.

    A term spans every subset of its factors, times its numbers. Subsets that earlier terms span
    are left out, and the rest are joined into as few blocks as can be, so no column is redundant.
    """
    spanned: set[frozenset[Variable]] = set()
    for term in terms:
        numbers, own = frozenset(term) - factors, [v for v in term if v in factors]
        blocks = [dict.fromkeys(s, False) for s in _subsets(own) if numbers | s not in spanned]
        spanned.update(numbers | s for s in _subsets(own))
        for block in reduce(_join, own, blocks):
            yield term, [(v, block.get(v, True)) for v in term if v in numbers or v in block]


def _subsets(factors: list[Variable]) -> list[set[Variable]]:
    return [set(s) for size in range(len(factors) + 1) for s in combinations(factors, size)]


def _join(blocks: list[dict[Variable, bool]], factor: Variable) -> list[dict[Variable, bool]]:
    """A block, and the same block times a factor's contrasts, make that block times all levels."""
    lacking = [b for b in blocks if factor not in b and b | {factor: False} in blocks]
    partners = [block | {factor: False} for block in lacking]
    return [b | {factor: True} if b in partners else b for b in blocks if b not in lacking]


def check_as_in_r(terms: tuple[Term, ...], factors: set[Variable]) -> None:
    """Refuse terms to which R gives fewer columns than they span.

    R drops a factor's first level where the rest of its term lies within any earlier term. In
    ``x:z + x:a`` it so takes x:z for x, and fixes the slope in a's first level at zero.
    """
    in_r: set[frozenset[Variable]] = set()
    spanned: dict[frozenset[Variable], Term] = {}
    # Without an intercept, R's first factor keeps all its levels.
    keeps_first = () not in terms
    for i, term in enumerate(terms):
        numbers, own = frozenset(term) - factors, [v for v in term if v in factors]
        earlier = [set(), *map(set, terms[:i])] if own else []
        contrasted = {v for v in own if any(set(term) - {v} <= other for other in earlier)}
        if keeps_first and own:
            contrasted, keeps_first = contrasted - {own[0]}, False
        for subset in _subsets(own):
            spanned.setdefault(numbers | subset, term)
            if contrasted <= subset:
                in_r.add(numbers | subset)
    for lacking, term in spanned.items():
        if lacking not in in_r:
            whole, part = (":".join(v.label for v in term if v in s) for s in (term, lacking))
            raise InputError(
                f'R would fit "{whole}" without "{part or 1}" here, so that the model changes with '
                f"the reference level. Add it to the formula: + {part or 1}."
            )
