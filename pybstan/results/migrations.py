"""The formulas of format versions 1 and 2, rewritten so that they still mean what they meant.

Those versions gave operators Python's precedence, and took the intercept for a term like any other.
"""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce

from pybstan.errors import InputError
from pybstan.formula.algebra import parse_formula
from pybstan.formula.expressions import check_expression
from pybstan.formula.syntax import is_bar, tokens_of
from pybstan.limits import MAX_FACTORS_IN_TERM, MAX_TERMS

Terms = list[tuple[str, ...]]
_AS_PYTHON = {":": "**", "^": "**", "||": "^", "TRUE": "True", "FALSE": "False"}
_MARKS: dict[type, str] = {ast.UAdd: "+", ast.USub: "-", ast.BitAnd: "&", ast.BitOr: "|"}
_MARKS |= {ast.BitXor: "||", ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}
_MARKS |= {ast.Pow: "**", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_MARKS |= {ast.Eq: "==", ast.NotEq: "!="}


@lru_cache(maxsize=256)
def migrated_formula(text: str, others: tuple[str, ...]) -> str:
    """The text as it is if it is read alike today, or else with each term written out."""
    target, right = _python_trees(text)
    bars: list[ast.BinOp] = []
    fixed, groups = _sum(right, others, bars, [()]), ""
    for bar in bars:
        effects, mark = _written(_sum(bar.left, (), [], [()])), _MARKS[type(bar.op)]
        groups += "".join(f" + ({effects} {mark} {':'.join(g)})" for g in _product(bar.right, ()))
    with suppress(InputError):
        today = parse_formula(text, others)
        terms = [tuple(_text(v.node) for v in t) for t in (*today.terms, *zip(today.offsets))]
        is_offset = {term: "".join(term).startswith("offset(") for term in fixed}
        alike = terms == sorted(fixed, key=lambda term: (is_offset[term], len(term)))
        if alike and today.groups == parse_formula("y ~ 1" + groups).groups:
            return text
    return f"{_text(target)} ~ {_written(fixed)}{groups}"


def _python_trees(text: str) -> list[ast.expr]:
    names: list[str] = []
    words = []
    for kind, word in tokens_of(text):
        word = _AS_PYTHON.get(word, word) if kind in ("operator", "name") else word
        if kind in ("quoted", "called") or (kind == "name" and word not in ("True", "False")):
            names.append(word)
            word = f"_{len(names) - 1}"
        words.append(word)
    split = words.index("~")
    trees = [ast.parse(" ".join(w), mode="eval").body for w in (words[:split], words[split + 1 :])]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Name):
            node.id = names[int(node.id[1:])]
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names[int(node.arg[1:])]
    return trees


def _sum(node: ast.expr, others: Sequence[str], bars: list[ast.BinOp], terms: Terms) -> Terms:
    steps = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        steps.append((isinstance(node.op, ast.Add), node.right))
        node = node.left
    for adds, part in reversed([*steps, (True, node)]):
        while isinstance(part, ast.UnaryOp):
            adds, part = adds == isinstance(part.op, ast.UAdd), part.operand
        if isinstance(part, ast.Constant) and part.value == 0:
            adds, part = not adds, ast.Constant(1)
        if isinstance(part, ast.BinOp) and is_bar(part):
            bars.append(part)
        elif adds:
            terms = _once(terms + _product(part, others))
        else:
            removed = set(map(frozenset, _product(part, others)))
            terms = [term for term in terms if frozenset(term) not in removed]
    return terms


def _product(node: ast.expr, others: Sequence[str]) -> Terms:
    match node:
        case ast.Constant(value=1):
            return [()]
        case ast.Name(id="."):
            return [(_text(ast.Name(name)),) for name in others]
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return _sum(node, others, [], [])
        case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(power))):
            copies = [_product(left, others)] * min(power, MAX_FACTORS_IN_TERM + 1)
            return reduce(lambda terms, base: _once(terms + _cross(terms, base)), copies)
        case ast.BinOp(left, op, right):
            first, second = _product(left, others), _product(right, others)
            if isinstance(op, ast.Div):
                return _once(first + _cross([sum(first, ())], second))
            return _once((first + second) * isinstance(op, ast.Mult) + _cross(first, second))
    check_expression(node)
    return [(_text(node),)]


def _cross(first: Terms, second: Terms) -> Terms:
    return _once([tuple(dict.fromkeys(a + b)) for a in first for b in second])


def _once(terms: Terms) -> Terms:
    kept: dict[frozenset[str], tuple[str, ...]] = {}
    for term in terms:
        kept.setdefault(frozenset(term), term)
    if len(kept) > MAX_TERMS:
        raise ValueError("too many terms")
    return list(kept.values())


def _written(terms: Terms) -> str:
    return " + ".join([str(int(() in terms)), *(":".join(term) for term in terms if term)])


def _text(node: ast.expr, inner: bool = False) -> str:
    """An expression with brackets that leave nothing to precedence."""
    match node:
        case ast.Name(id=name):
            plain = re.fullmatch(r"(?!(?i:true|false)$)[A-Za-z]\w*", name, re.ASCII)
            return name if plain else f"`{name}`"
        case ast.Constant(value=str(value)):
            return f"'{value}'" if '"' in value else f'"{value}"'
        case ast.List(elts=items):
            return f"[{', '.join(map(_text, items))}]"
        case ast.Call(func, given, named):
            arguments = [*map(_text, given), *(f"{key.arg}={_text(key.value)}" for key in named)]
            return f"{_text(func)}({', '.join(arguments)})"
        case ast.UnaryOp(op, operand):
            text = _MARKS[type(op)] + _text(operand, True)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            text = f"{_text(left, True)} {_MARKS[type(sign)]} {_text(right, True)}"
        case _:
            return ast.unparse(node)
    return f"({text})" if inner else text
