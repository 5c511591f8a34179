"""From a formula's text to syntax trees, with R's precedence. The trees are never executed.

The nodes are Python's, whose `ast.unparse` gives the labels. ":" is `MatMult` and "||" `BitXor`.
"""

import ast
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from pybstan import spellings
from pybstan.errors import InputError, advice
from pybstan.limits import MAX_FORMULA_DEPTH, MAX_FORMULA_LENGTH, MAX_TERMS

_TOKEN = re.compile(
    r"""(?P<text>"[^"\\]*"|'[^'\\]*')
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
      | `(?P<quoted>[^`]+)`
      | (?:np\.|numpy\.|\w+::)?(?P<called>[^\W\d][\w.]*)(?=\s*\()
      | (?P<name>[^\W\d][\w.\u0300-\u1aff]*|\.)
      | (?P<operator>\|\||&&|\*\*|[<>=!]=|%(?:/|in)?%|[-+*/:^|~(),<>=%&!\[\]])
      | (?P<space>\s+)
      | (?P<other>\w+|.)""",
    re.VERBOSE | re.DOTALL,
)
_LITERALS = {"True": True, "TRUE": True, "False": False, "FALSE": False}
_PRECEDENCE: tuple[dict[str, Any], ...] = (
    {"|": ast.BitOr, "||": ast.BitXor},
    {"&": ast.BitAnd},
    {"!": ast.Not},
    {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq},
    {"+": ast.Add, "-": ast.Sub},
    {"*": ast.Mult, "/": ast.Div, "%": ast.Mod},
    {"%%": ast.Mod, "%/%": ast.FloorDiv},
    {":": ast.MatMult},
    {"unary +": ast.UAdd, "unary -": ast.USub},
    {"^": ast.Pow, "**": ast.Pow},
)
"""From the loosest to the tightest. Only powers group from the right."""
_RANK = {mark: (rank, op) for rank, level in enumerate(_PRECEDENCE) for mark, op in level.items()}
_PREFIX = {"!": "!", "+": "unary +", "-": "unary -"}


class Token(NamedTuple):
    kind: str
    text: str


def tokens_of(text: str) -> list[Token]:
    """A formula's tokens, once its size is within the limits."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters; the limit is {MAX_FORMULA_LENGTH:,}. "
            'Use shorter column names, or "." for all other columns.'
        )
    found = (Token(str(m.lastgroup), m[str(m.lastgroup)]) for m in _TOKEN.finditer(text))
    tokens, depth, operators = [token for token in found if token.kind != "space"], 0, 0
    for kind, mark in tokens:
        if kind == "other" or (kind == "operator" and mark in spellings.MARKS):
            raise InputError(
                f'Cannot read "{mark}" in the formula "{text}". '
                + spellings.MARKS.get(mark, spellings.BACKTICKS)
            )
        if kind == "operator":
            depth += (mark in "([") - (mark in ")]")
            operators += mark in _RANK
        if depth > MAX_FORMULA_DEPTH or operators > MAX_TERMS:
            raise _too_complex()
    return tokens


def _too_complex() -> InputError:
    return InputError(
        f"The formula is too complex: the limits are {MAX_FORMULA_DEPTH} levels of brackets "
        f"and {MAX_TERMS} operators. Compute part of it as a column first."
    )


def parse_sides(text: str) -> tuple[str, ast.expr]:
    """The name on the left of a formula's "~", and the tree on its right."""
    tokens, tilde = tokens_of(text), Token("operator", "~")
    if tokens.count(tilde) != 1 or tokens[0] == tilde:
        raise InputError(
            f'The formula "{text}" needs exactly one "~" with a name on its left, as in "y ~ x". '
            'Give each parameter a formula of its own, as in ["y ~ x", "phi ~ z"]. Write "not" '
            'as "!".'
        )
    split = tokens.index(tilde)
    left = _Parser(tokens[:split], text).whole()
    if not isinstance(left, ast.Name):
        called = [token.text for token in tokens[:split] if token.kind == "called"]
        ways = [spellings.RESPONSES[name] for name in called if name in spellings.RESPONSES]
        message = f'The left side of "{text}" must be a plain name.'
        for way in dict.fromkeys(ways or [spellings.TRANSFORMED]):
            message += " " + advice(way)
        raise InputError(message)
    parser = _Parser(tokens[split + 1 :], text)
    right = parser.whole()
    if is_bar(right) and right is not parser.bracketed:
        raise InputError(
            f'In "{text}", "|" stands outside brackets. Write a group term in brackets of its own, '
            'as in "y ~ x + (1 | g)". For the precision, as after betareg\'s bar, add a formula: '
            '["y ~ x", "phi ~ b"].'
        )
    return left.id, right


def parse_expression(text: str) -> ast.expr:
    return _Parser(tokens_of(text), text).whole()


def is_bar(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr | ast.BitXor)


@dataclass
class _Parser:
    """Precedence climbing. `bracketed` is the last tree that stood in round brackets."""

    tokens: list[Token]
    text: str
    place: int = 0
    bracketed: ast.expr | None = None

    def whole(self) -> ast.expr:
        try:
            tree = self._expression()
        except RecursionError:
            raise _too_complex() from None
        if self.place < len(self.tokens):
            raise self._unreadable()
        return tree

    def _unreadable(self) -> InputError:
        words = {text for kind, text in self.tokens if kind in ("name", "called")}
        logic = ' Write "and", "or" and "not" as &, | and !.' * bool(words & {"and", "or", "not"})
        return InputError(
            f'Cannot read the formula "{self.text}". Write it like "y ~ x + log(z) + (1 | g)", '
            f"with backticks around a column name that has spaces or symbols.{logic}"
        )

    def _mark(self, ahead: int = 0) -> str:
        """The operator that comes next, if one does."""
        found = self.tokens[self.place + ahead : self.place + ahead + 1]
        return found[0].text if found and found[0].kind == "operator" else ""

    def _takes(self, mark: str) -> bool:
        found = self._mark() == mark
        self.place += found
        return found

    def _expression(self, least: int = 0) -> ast.expr:
        if (mark := self._mark()) in _PREFIX:
            self.place += 1
            rank, op = _RANK[_PREFIX[mark]]
            tree: ast.expr = ast.UnaryOp(op(), self._expression(rank))
        else:
            tree = self._operand()
        while (mark := self._mark()) in _RANK and mark != "!" and _RANK[mark][0] >= least:
            self.place += 1
            rank, op = _RANK[mark]
            chained = isinstance(tree, ast.Compare) and tree is not self.bracketed
            right = self._expression(rank + (op is not ast.Pow))
            if issubclass(op, ast.operator):
                tree = ast.BinOp(tree, op(), right)
            elif chained:
                raise InputError(
                    f'In "{self.text}", make one comparison at a time, as in I(1 < x & x < 3).'
                )
            else:
                tree = ast.Compare(tree, [op()], [right])
        return tree

    def _operand(self) -> ast.expr:
        if self.place == len(self.tokens):
            raise self._unreadable()
        token, self.place = self.tokens[self.place], self.place + 1
        match token:
            case Token("number", digits):
                return ast.Constant(
                    int(digits) if re.fullmatch(r"\d{,300}", digits) else float(digits)
                )
            case Token("text", quoted):
                return ast.Constant(quoted[1:-1])
            case Token("name", name) if name in _LITERALS:
                return ast.Constant(_LITERALS[name])
            case Token("name" | "quoted", name):
                return ast.Name(name, ast.Load())
            case Token("called", name):
                self._takes("(")
                given, named = self._arguments(")")
                if name == "c" and not named:
                    return ast.List(given, ast.Load())
                return ast.Call(ast.Name(name, ast.Load()), given, named)
            case Token("operator", "["):
                given, named = self._arguments("]")
                if not named:
                    return ast.List(given, ast.Load())
            case Token("operator", "("):
                self.bracketed = self._expression()
                if self._takes(")"):
                    return self.bracketed
        raise self._unreadable()

    def _arguments(self, closer: str) -> tuple[list[ast.expr], list[ast.keyword]]:
        given: list[ast.expr] = []
        named: dict[str, ast.expr] = {}
        while not self._takes(closer):
            if self._mark(1) == "=" and (key := self.tokens[self.place]).kind == "name":
                self.place += 2
                if key.text in named:
                    raise self._unreadable()
                named[key.text] = self._expression()
            else:
                given.append(self._expression())
            if not self._takes(",") and self._mark() != closer:
                raise self._unreadable()
        return given, [ast.keyword(key, value) for key, value in named.items()]
