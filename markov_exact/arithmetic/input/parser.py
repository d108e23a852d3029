"""Read formulas from text through a whitelist over Python's syntax tree. Nothing is run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from flint import fmpq

from markov_exact.arithmetic.decimals import UNSIGNED_DECIMAL, read_rational
from markov_exact.arithmetic.expression import PI, Expression, apply, rational, symbol
from markov_exact.errors import ExpressionError, excerpt, unknown_name

MAX_LENGTH = 20_000  # with each number or name counted as one character
MAX_DEPTH = 200

# The number of arguments of each function; None for two or more.
FUNCTIONS: dict[str, int | None] = {
    **dict.fromkeys(["abs", "ceil", "cos", "exp", "factorial", "floor", "log", "sin", "sqrt"], 1),
    **dict.fromkeys(["digamma", "harmonic"], 1),
    **dict.fromkeys(["binomial", "overlap"], 2),
    "max": None,
    "min": None,
}
_ALIASES = {"ln": "log", "Abs": "abs", "Min": "min", "Max": "max", "ceiling": "ceil"}
_BASES = {"log2": 2, "log10": 10}
_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
RELATIONS = tuple(_RELATIONS.values())
_NOT_FINITE = {"inf", "infinity", "nan", "oo", "zoo"}
_SPELLINGS = str.maketrans(
    {"^": "**", "\N{MINUS SIGN}": "-", "≤": "<=", "≥": ">=", "≠": "!=", "\n": " ", "\r": " "}
)
_WORD = re.compile(rf"(?P<number>{UNSIGNED_DECIMAL})|[^\W\d]\w*")
_PUNCTUATION = re.compile(r"[-+*/(),<>=! \t]*")

_declared: ContextVar[frozenset[str]] = ContextVar("declared", default=frozenset())
_defined: ContextVar[Mapping[str, Callable[..., Expression]]] = ContextVar("defined")


class Relation(NamedTuple):
    """``left <relation> right``, the relation being one of <, <=, >, >=, == and !=."""

    left: Expression
    relation: str
    right: Expression

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


@contextmanager
def declaring(names: Iterable[object]) -> Iterator[None]:
    """Within the block, read the user's own `names` as symbols, and never as pi or a function.

    >>> with declaring(["pi"]):
    ...     parse_expression("1 - pi").symbols
    frozenset({'pi'})
    """
    token = _declared.set(frozenset(map(str, names)))
    try:
        yield
    finally:
        _declared.reset(token)


@contextmanager
def defining(functions: Mapping[str, Callable[..., Expression]]) -> Iterator[None]:
    """Within the block, read a call of one of `functions` as the formula that it returns."""
    token = _defined.set(functions)
    try:
        yield
    finally:
        _defined.reset(token)


def parse_expression(text: str) -> Expression:
    """Return the formula in `text`. Decimals are exact, and names other than pi are symbols.

    >>> parse_expression("0.1 + 2^-2 * lambda")
    Expression('1/10 + 1/4*lambda')
    """
    value = read_rational(text)
    if value is not None:
        return rational(value)
    reader = _Reader(text)
    return reader.expression(reader.tree)


def parse_comparisons(text: str) -> tuple[Relation, ...]:
    """Return the comparisons in `text`, which may be chained or joined by ``and``.

    >>> [str(part) for part in parse_comparisons("0 < mu <= 1/2")]
    ['0 < mu', 'mu <= 1/2']
    """
    reader = _Reader(text)
    return tuple(reader.comparisons(reader.tree))


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.words: dict[str, str | fmpq] = {}
        spelled = text.translate(_SPELLINGS)
        marks = _WORD.sub(" ", spelled)
        if len(marks) > MAX_LENGTH:
            raise self.error(f"it is longer than the limit of {MAX_LENGTH:,} terms and signs")
        if stray := _PUNCTUATION.sub("", marks):
            raise self.error(f"{stray[0]!r} is not part of arithmetic")
        # Python sees placeholders only: it neither rounds a number nor trips on a keyword.
        try:
            with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
                self.tree = ast.parse(_WORD.sub(self._stand_in, spelled).strip(), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise self.error(
                "it is not a number or a formula such as '1/3', '0.25' or '2*log(3)'"
            ) from None

    def _stand_in(self, match: re.Match[str]) -> str:
        if match[0] == "and":
            return " and "
        key = f"w{len(self.words)}"
        self.words[key] = read_rational(match[0]) if match["number"] else match[0]
        return f" {key} "

    def error(self, cause: str) -> ExpressionError:
        return ExpressionError(f"Cannot read {excerpt(self.text)}: {cause}.")

    def comparisons(self, node: ast.expr) -> list[Relation]:
        if isinstance(node, ast.BoolOp):
            return [part for value in node.values for part in self.comparisons(value)]
        if not isinstance(node, ast.Compare):
            raise self.error("a statement needs one of <, <=, >, >=, == and !=")
        sides = [self.expression(side) for side in (node.left, *node.comparators)]
        return [
            Relation(left, _RELATIONS[type(relation)], right)
            for left, relation, right in zip(sides, node.ops, sides[1:], strict=False)
        ]

    def expression(self, node: ast.expr, depth: int = 0) -> Expression:
        if depth > MAX_DEPTH:
            raise self.error(f"it nests more than {MAX_DEPTH} operations")
        match node:
            case ast.Name(id=key):
                return self._leaf(self.words[key])
            case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
                inner = self.expression(operand, depth + 1)
                return -inner if isinstance(sign, ast.USub) else inner
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                sides = (self.expression(side, depth + 1) for side in (left, right))
                return apply(_OPERATORS[type(op)], *sides)
            case ast.Call(func=ast.Name(id=key), args=args, keywords=[]):
                return self._call(self.words[key], [self.expression(x, depth + 1) for x in args])
        raise self.error("only numbers, names, + - * / ** and functions such as log are allowed")

    def _leaf(self, word: str | fmpq) -> Expression:
        if not isinstance(word, str):
            return rational(word)
        if word.lower() in _NOT_FINITE:
            raise self.error(f"{word} is not a finite number")
        return PI if word == "pi" and word not in _declared.get() else symbol(word)

    def _call(self, word: str | fmpq, args: list[Expression]) -> Expression:
        if not isinstance(word, str):
            raise self.error("a product needs its *, as in 2*(1 - mu)")
        if word in _declared.get():
            raise self.error(
                f"{word} is declared as a name, so it is no function; write a product as "
                f"{word}*(...), or choose another name"
            )
        name = _ALIASES.get(word, word)
        defined = _defined.get({})
        if name not in FUNCTIONS and name in defined:
            try:
                return defined[name](*args)
            except TypeError as error:
                raise self.error(f"in the call of {name}, {error}") from None
        if name in _BASES and len(args) == 1:
            return apply("log", *args) / apply("log", rational(_BASES[name]))
        if name == "lg" or (name == "log" and len(args) == 2):
            raise self.error(
                "for a logarithm to a base b, write log2(x), log10(x) or log(x)/log(b)"
            )
        if name not in FUNCTIONS:
            known = [*FUNCTIONS, *defined]
            raise self.error(str(unknown_name("function", word, known)).rstrip(".?"))
        count = FUNCTIONS[name]
        if len(args) != count if count else len(args) < 2:
            raise self.error(f"{name} takes {count or 'two or more'} argument(s), not {len(args)}")
        return args[0] ** fmpq(1, 2) if name == "sqrt" else apply(name, *args)
