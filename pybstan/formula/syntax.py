"""From a formula's text to Python syntax trees, which are inspected and never executed."""

import ast
import re
from itertools import accumulate

from pybstan.errors import InputError
from pybstan.limits import MAX_FORMULA_DEPTH, MAX_FORMULA_LENGTH, MAX_TERMS

_TOKEN = re.compile(
    r"""(?P<text>"[^"\\]*"|'[^'\\]*')
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
      | `(?P<quoted>[^`]+)`
      | (?:np\.|numpy\.)?(?P<called>[^\W\d][\w.]*)(?=\s*(?:\(|=(?!=)))
      | (?P<name>[^\W\d][\w.\u0300-\u1aff]*|\.)
      | (?P<operator>\|\||\*\*|[<>=!]=|[-+*/:^|~(),<>=%&\[\]])
      | (?P<space>\s+)
      | (?P<other>\w+|.)""",
    re.VERBOSE | re.DOTALL,
)
# Python's ** binds as tightly as a formula's ":", and its ^ as loosely as "||".
_OPERATORS = {":": "**", "^": "**", "||": "^"}
_LITERALS = {"True": "True", "TRUE": "True", "False": "False", "FALSE": "False"}


def parse_sides(text: str) -> tuple[ast.expr, ast.expr]:
    """The trees on either side of a formula's "~". A Name's id is the column's own name."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters; the limit is {MAX_FORMULA_LENGTH:,}. "
            'Use shorter column names, or "." for all other columns.'
        )
    names: dict[str, str] = {}
    tokens = [_translate(match, names, text) for match in _TOKEN.finditer(text)]
    if tokens.count("~") != 1:
        raise InputError(f'The formula "{text}" needs exactly one "~", as in "y ~ x".')
    depth = max(accumulate((token in "([") - (token in ")]") for token in tokens))
    if depth > MAX_FORMULA_DEPTH or sum(t in "+-**/%&|^" for t in tokens) > MAX_TERMS:
        raise InputError(
            f"The formula is too complex: the limits are {MAX_FORMULA_DEPTH} levels of brackets "
            f"and {MAX_TERMS} operators. Compute part of it as a column first."
        )
    tilde = tokens.index("~")
    return _tree(tokens[:tilde], names, text), _tree(tokens[tilde + 1 :], names, text)


def _translate(match: re.Match[str], names: dict[str, str], text: str) -> str:
    kind = str(match.lastgroup)
    token = match[kind]
    if kind == "other":
        raise InputError(
            f'Cannot read "{token}" in the formula "{text}". Put a column name that has spaces or '
            "symbols, or starts with a digit, in backticks: `flow (m³/s)`."
        )
    if kind == "name" and token in _LITERALS:
        return _LITERALS[token]
    if kind in ("name", "quoted", "called"):
        # Stand-ins let a column be called `lambda`, and keep Python from normalising Unicode.
        names[stand_in := f"_{len(names)}"] = token
        return stand_in
    return " " if kind == "space" else _OPERATORS.get(token, token)


def _tree(tokens: list[str], names: dict[str, str], text: str) -> ast.expr:
    try:
        tree = ast.parse(" ".join(tokens).strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f'Cannot read the formula "{text}". Write it like "y ~ x + log(z) + (1 | g)", with '
            "backticks around a column name that has spaces or symbols."
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names[node.id]
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names[node.arg]
    return tree
