"""Labels that are probably one label misspelt, and groupings that are probably measurements."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from pybstan.errors import InputError, listing
from pybstan.table.columns import as_factor, rows_named

_UNSEEN = re.compile(r"[\s\u00ad\u200b\u2060\ufeff]+")
_DIFFER = "differ only in case, spaces, a final full stop or Unicode form"
AS_CATEGORICAL = "make the column a pandas Categorical"


def folded(label: str) -> str:
    """What is left of a label without its case, spaces, final full stops and Unicode form."""
    return _UNSEEN.sub("", unicodedata.normalize("NFKC", label).casefold()).rstrip(".")


def near_matches(labels: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The labels that are not known but fold like one that is, with that one."""
    exact = set(known)
    others = [label for label in labels if label not in exact]
    spelling = {folded(label): label for label in sorted(exact)} if others else {}
    return {label: spelling[folded(label)] for label in others if folded(label) in spelling}


def _quoted(one: str, other: str) -> str:
    """Escapes show a difference that the eye cannot."""
    alike = unicodedata.normalize("NFKC", one) == unicodedata.normalize("NFKC", other)
    return " and ".join(ascii(x[:80]) if alike else f'"{x[:80]}"' for x in (one, other))


def check_spellings(column: pd.Series, way_out: str = AS_CATEGORICAL) -> None:
    """Refuse labels that fold alike. The rows named are those of the rarer spellings."""
    factor = as_factor(column)
    counts = np.bincount(factor.codes, minlength=len(factor.categories))
    usual: dict[str, str] = {}
    rare = {
        label: first
        for label in factor.categories[np.argsort(-counts, kind="stable")]
        if (first := usual.setdefault(folded(label), label)) != label
    }
    if rare:
        pairs = "; ".join(_quoted(*pair) for pair in list(rare.items())[:3])
        raise InputError(
            f'Column "{column.name}" has labels that {_DIFFER}: {pairs}. The rarer spelling is in '
            f"{rows_named(column.index, factor.isin(list(rare)))}. Spell them alike or, if they "
            f"are truly distinct, {way_out}."
        )


def check_against(column: pd.Series, fitted: Iterable[str], way_out: str) -> None:
    """Refuse a new label that folds like a fitted one."""
    factor = as_factor(column)
    if near := near_matches(factor.categories, fitted):
        pairs = "; ".join(_quoted(*pair) for pair in list(near.items())[:3])
        raise InputError(
            f'Column "{column.name}" has labels that are not among the fitted ones, in '
            f"{rows_named(column.index, factor.isin(list(near)))}, but {_DIFFER} from one: "
            f"{pairs}. Spell them as the fit does or, if they are truly new, {way_out}."
        )


def check_grouping(column: pd.Series, way_out: str = AS_CATEGORICAL) -> None:
    """Refuse numbers that look measured: fractions that often occur once, or scattered integers."""
    counts = column.value_counts(sort=False)
    values = pd.to_numeric(counts.index.astype(str), errors="coerce").to_numpy(float)
    if len(values) < 10 or not np.isfinite(values).all():
        return
    if (values % 1).any():
        measured = (counts == 1).mean() > 0.1 or len(values) > 50
    else:
        measured = len(values) > 0.75 * len(column) and np.ptp(values) > 2 * len(values)
    if measured:
        raise InputError(
            f'"{column.name}" stands after a bar, so it would name groups, but it looks like a '
            f"measurement: {len(values):,} values in {len(column):,} rows "
            f"({listing(counts.index, 3)}). To let an effect vary with it, write an interaction, "
            f"such as x * {column.name}. If it truly names groups, {way_out}."
        )
