"""The posterior probability of a statement about a fit's parameters."""

import ast
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pybstan.analysis.blocks import summarise
from pybstan.analysis.options import interval_ends, known_options
from pybstan.arrays import Array
from pybstan.errors import InputError, unknown
from pybstan.formula.expressions import (
    COLUMN_FUNCTIONS,
    Scope,
    check_expression,
    column_names,
    function_name,
)
from pybstan.formula.syntax import parse_expression
from pybstan.limits import MAX_FORMULA_LENGTH
from pybstan.model.posterior import labelled_draws
from pybstan.results.fitted import InferenceData, open_fit

COLUMNS = ("estimate", "lower", "upper", "probability", "odds")
_EXAMPLE = 'Write it like "mu_coef[a] > 2 * mu_coef[b]", with the labels of summary.'


@known_options
def hypothesis(
    idata: InferenceData, statement: str | Sequence[str], *, prob: float = 0.95
) -> pd.DataFrame:
    """How probable a statement is, such as ``"mu_coef[a] > 2 * mu_coef[b]"``.

    It may hold the labels of `summary`, numbers, arithmetic and a formula's functions, such as
    exp and abs. Comparisons can be joined by & and |. A list gives a row for each statement.

    Returns
    -------
    pandas.DataFrame
        `estimate`, `lower` and `upper` of the left side minus the right, which joined comparisons
        lack; the statement's `probability`; and its `odds`, infinite if it holds in every draw. An
        expression without a comparison is taken against "> 0".

    Examples
    --------
    >>> import pybstan as pb
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> float(pb.hypothesis(idata, "mu_coef[log(income)] < 0")["probability"].iloc[0])
    1.0
    """
    ends = interval_ends(prob)
    statements = list(statement) if isinstance(statement, list | tuple) else [statement]
    labels, draws = labelled_draws(open_fit(idata).posterior)
    named = dict(zip(labels, draws.reshape(len(labels), -1), strict=True))
    rows = [_judged(text, named, ends) for text in statements]
    return pd.DataFrame(rows, pd.Index(statements, name="hypothesis"), list(COLUMNS))


def _judged(text: object, draws: dict[str, Array], ends: tuple[float, float]) -> list[float]:
    if not isinstance(text, str) or len(text) > MAX_FORMULA_LENGTH:
        raise InputError(
            f"A hypothesis is text of up to {MAX_FORMULA_LENGTH:,} characters, not {text!r:.80}. "
            + _EXAMPLE
        )
    tree = _parsed(text, draws)
    table = pd.DataFrame({name: draws[name] for name in column_names(tree) if name in draws})
    scope, difference = Scope(table.rename_axis("draw"), {}), tree
    if isinstance(tree, ast.Compare):
        difference = ast.BinOp(tree.left, ast.Sub(), tree.comparators[0])
    try:
        for comparison in (node for node in ast.walk(tree) if isinstance(node, ast.Compare)):
            scope.evaluate(ast.BinOp(comparison.left, ast.Sub(), comparison.comparators[0]))
        values, truth = scope.evaluate(difference), scope.evaluate(tree)
    except InputError as error:
        reason = str(error).partition(", where column")[0].replace(" rows (", " draws (")
        raise InputError(f'Cannot judge "{text}": {reason.rstrip(".")}.') from None
    probability = float(
        np.mean(truth == "True" if isinstance(truth, pd.Categorical) else truth > 0)
    )
    summary = [np.nan] * 3 if isinstance(values, pd.Categorical) else summarise(values, ends)
    return [
        *map(float, summary),
        probability,
        probability / (1 - probability) if probability < 1 else np.inf,
    ]


def _parsed(text: str, draws: dict[str, Array]) -> ast.expr:
    """Labels may hold any character, so stand-ins take their places while the rest is parsed."""
    found = sorted((label for label in draws if label in text), key=len, reverse=True)
    whole = (re.escape(label) + r"(?![\w\[])" for label in found)
    pattern = rf"(?<![\w.])(?:{'|'.join(whole) or '(?!)'})"
    plain = re.sub(pattern, lambda match: f"`{found.index(match[0])}`", text)
    if stray := re.search(r"[^\W\d][\w:]*\[[^\]]*\]", plain):
        raise unknown("label", re.sub(r"`(\d+)`", lambda m: found[int(m[1])], stray[0]), draws)
    if re.search("(?<![<>])=", plain):
        raise InputError(
            f'In "{text}", an equality has probability 0. Use < or >, or give a margin, as in '
            '"abs(mu_coef[a] - mu_coef[b]) < 0.1".'
        )
    try:
        tree = parse_expression(plain)
    except InputError:
        raise InputError(
            f'Cannot read the hypothesis "{text}". {_EXAMPLE} Join comparisons with & or |.'
        ) from None
    check_expression(tree)
    places = {str(place): label for place, label in enumerate(found)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and function_name(node) in COLUMN_FUNCTIONS:
            raise InputError(f'"{text}" has a function that takes a column, not a parameter.')
        if isinstance(node, ast.Name):
            node.id = places.get(node.id, node.id)
    names = [name for name in column_names(tree) if name != "pi"]
    if missing := [name for name in names if name not in draws]:
        raise unknown("label", missing[0], draws)
    if not names:
        raise InputError(f'"{text}" names no parameter. {_EXAMPLE}')
    return tree
