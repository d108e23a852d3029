"""`Expression`: the exact form of every number that a user gives."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from flint import fmpq, fmpz

from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.kinds import Kind, combined_kind
from markov_exact.errors import ExpressionError

MAX_POWER_BITS = 2**22
MAX_FACTORIAL = 100_000
_MAX_WRITTEN_OVERLAP = 200  # on more bits it stays a function, which balls evaluate

T = TypeVar("T")

LEAVES = ("rational", "float", "symbol")
BRANCHES = ("abs", "ceil", "floor", "max", "min")
OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
}
_INFIX = {"add": (" + ", 1), "sub": (" - ", 1), "mul": ("*", 2), "div": ("/", 2), "pow": ("**", 4)}


def _binary(op: str, reflected: bool = False) -> Callable[[Expression, Any], Expression]:
    def method(self: Expression, other: Any) -> Any:
        if isinstance(other, int | fmpz | fmpq):
            other = rational(other)
        if not isinstance(other, Expression):
            return NotImplemented
        return apply(op, other, self) if reflected else apply(op, self, other)

    return method


@dataclass(frozen=True, slots=True, repr=False)
class Expression:
    """An immutable formula. Build one with `read_number`, `apply` or Python's operators.

    A leaf (`op` in `LEAVES`) holds an `fmpq`, a float, or a name (a string or a sympy `Symbol`).
    Any other `op` is one of `OPERATORS`, ``"pow"``, ``"pi"`` or a function, with expressions as
    `args`. Rational parts are folded as it is built. ``==`` compares forms, not values.
    """

    op: str
    args: tuple[Any, ...]

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", reflected=True)

    def __neg__(self) -> Expression:
        return apply("neg", self)

    @property
    def value(self) -> fmpq | None:
        """The rational number that the expression has folded to, if it has."""
        return self.args[0] if self.op == "rational" else None

    @property
    def is_whole(self) -> bool:
        """Whether it has folded to a whole number."""
        return self.op == "rational" and bool(self.args[0].q == 1)

    @property
    def is_field_operation(self) -> bool:
        """Whether its outermost part is a leaf, one of + - * /, or a whole power."""
        return self.args[1].is_whole if self.op == "pow" else self.op in (*LEAVES, *OPERATORS)

    @property
    def kind(self) -> Kind:
        """The kind of number that it is."""
        if self.op == "rational":
            return Kind.RATIONAL
        kinds = {"float": Kind.FLOAT, "symbol": Kind.SYMBOLIC}
        return combined_kind(*{kinds.get(node.op, Kind.IRRATIONAL) for node in self.walk()})

    @property
    def symbols(self) -> frozenset[str]:
        """The names of its symbols."""
        return frozenset(str(node.args[0]) for node in self.walk() if node.op == "symbol")

    def walk(self) -> Iterator[Expression]:
        """Yield the expression and all its parts."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            if node.op not in LEAVES:
                pending.extend(node.args)

    def fold(self, leaf: Callable[[Expression], T], call: Callable[..., T]) -> T:
        """Evaluate bottom-up: ``leaf(node)`` at the leaves, ``call(op, *values)`` elsewhere."""
        if self.op in LEAVES:
            return leaf(self)
        return call(self.op, *[part.fold(leaf, call) for part in self.args])

    def substitute(self, values: Mapping[str, Expression]) -> Expression:
        """Return the expression with symbols replaced, by name."""

        def leaf(node: Expression) -> Expression:
            return values.get(str(node.args[0]), node) if node.op == "symbol" else node

        return self.fold(leaf, apply)

    def replace(self, part: Expression, value: Expression) -> Expression:
        """Return the expression with `value` wherever it has `part`."""
        if self == part:
            return value
        if self.op in LEAVES:
            return self
        return apply(self.op, *(x.replace(part, value) for x in self.args))

    def exact(self) -> Expression:
        """Return the expression with each float replaced by its exact binary value."""
        return self.fold(lambda node: rational(node.args[0]) if node.op == "float" else node, apply)

    def __str__(self) -> str:
        return self.fold(_leaf_text, _call_text)[0]

    def __repr__(self) -> str:
        return f"Expression({str(self)!r})"


def rational(value: Any) -> Expression:
    """Return the expression for a rational number."""
    return Expression("rational", (to_fmpq(value),))


def binary_number(value: fmpq) -> Expression:
    """Return the expression for a float of any precision, with none of its digits lost."""
    with suppress(OverflowError):
        if to_fmpq(double := int(value.p) / int(value.q)) == value:
            return Expression("float", (double,))
    return Expression("mul", (rational(value), Expression("float", (1.0,))))


def symbol(name: Any) -> Expression:
    """Return the expression for a name or a sympy `Symbol`."""
    return Expression("symbol", (name,))


ZERO, ONE, PI = rational(0), rational(1), Expression("pi", ())


def apply(op: str, *args: Expression) -> Expression:
    """Return ``op(*args)``, folded to a rational where that is plain.

    >>> apply("exp", -3 * apply("log", rational(2)))
    Expression('1/8')
    """
    values = [part.value for part in args]
    if op == "div" and values[1] == 0:
        raise ExpressionError(f"The expression divides {args[0]} by zero.")
    if op == "overlap" and (bits := values[0]) is not None:
        if bits.q != 1 or bits < 1:
            raise ExpressionError(f"overlap takes a whole number of bits from 1, not {bits}.")
        is_short = bits <= _MAX_WRITTEN_OVERLAP
        return overlap_polynomial(int(bits.p), args[1]) if is_short else Expression(op, args)
    if args and all(value is not None for value in values):
        folded = _fold_rationals(op, *values)
        if folded is not None:
            return Expression("rational", (folded,))
    if op == "exp":
        return _exponential(args[0])
    # No rule may drop a part: 0 * log(x) is undefined where x is negative.
    if (op in ("mul", "div", "pow") and values[1] == 1) or (
        op in ("add", "sub") and values[1] == 0
    ):
        return args[0]
    if (op == "mul" and values[0] == 1) or (op == "add" and values[0] == 0):
        return args[1]
    return Expression(op, args)


def overlap_polynomial(bits: int, mu: Expression) -> Expression:
    """Return twice the chance that most of some bits flip, with a tie counted as half."""

    def flips(j: int) -> Expression:
        term = apply("binomial", rational(bits), rational(j)) * mu**j
        return term * (1 - mu) ** (bits - j) if j < bits else term

    majority = 2 * balanced("add", [flips(j) for j in range(bits // 2 + 1, bits + 1)])
    return majority if bits % 2 else majority + flips(bits // 2)


def balanced(op: str, parts: list[Expression]) -> Expression:
    """Return the sum or product of `parts` as a tree of logarithmic depth."""
    if len(parts) <= 1:
        return parts[0] if parts else {"add": ZERO, "mul": ONE}[op]
    half = len(parts) // 2
    return apply(op, balanced(op, parts[:half]), balanced(op, parts[half:]))


def options_of(node: Expression) -> tuple[Expression, ...]:
    """Return the values among which an abs, a min or a max chooses."""
    return (node.args[0], -node.args[0]) if node.op == "abs" else node.args


def symbols_of(formulas: Iterable[Expression]) -> dict[str, Any]:
    """Return each symbol, which may be sympy's with a declared sign, by name."""
    leaves = (node.args[0] for x in formulas for node in x.walk() if node.op == "symbol")
    return {str(leaf): leaf for leaf in sorted(set(leaves), key=str)}


def linear_terms(expression: Expression, factor: fmpq | int = 1) -> list[tuple[fmpq, Expression]]:
    """Write ``factor * expression`` as a sum of rational multiples of simpler expressions."""
    op, args = expression.op, expression.args
    if op == "rational":
        return [(factor * args[0], ONE)]
    if op == "neg":
        return linear_terms(args[0], -factor)
    if op in ("add", "sub"):
        second = factor if op == "add" else -factor
        return linear_terms(args[0], factor) + linear_terms(args[1], second)
    if op == "mul" and args[0].value is not None:
        return linear_terms(args[1], factor * args[0].value)
    if op in ("mul", "div") and args[1].value is not None:
        return linear_terms(args[0], OPERATORS[op](fmpq(factor), args[1].value))
    return [(fmpq(factor), expression)]


def _exponential(exponent: Expression) -> Expression:
    """exp(c log(b) + ...) is a product of powers when each b is a positive rational."""
    product = ONE
    for factor, term in linear_terms(exponent):
        base = term.args[0].value if term.op == "log" else None
        if base is None or base <= 0:
            return Expression("exp", (exponent,))
        product *= rational(base) ** factor
    return product


def _fold_rationals(op: str, *values: Any) -> fmpq | None:
    """Return ``op(*values)`` if it is rational."""
    if op in OPERATORS:
        result = OPERATORS[op](*values)
        _require_short(result.height_bits() - max(value.height_bits() for value in values))
        return result
    if op == "pow":
        return _rational_power(*values)
    if op in ("factorial", "binomial"):
        if not all(value.q == 1 and 0 <= value <= MAX_FACTORIAL for value in values):
            raise ExpressionError(f"{op} takes whole numbers from 0 to {MAX_FACTORIAL:,}.")
        counting = fmpz.fac_ui if op == "factorial" else fmpz.bin_uiui
        return fmpq(counting(*(int(value.p) for value in values)))
    if op in ("min", "max"):
        return {"min": min, "max": max}[op](values)
    (value,) = values
    if op in ("abs", "floor", "ceil"):
        return abs(value) if op == "abs" else fmpq(getattr(value, op)())
    if op in ("harmonic", "digamma") and value <= -(op == "harmonic"):
        raise ExpressionError(f"{op}({value}) is at or below the last pole of {op}.")
    if op == "harmonic" and value.q == 1 and value <= MAX_FACTORIAL:
        return fmpq.harmonic(int(value.p))
    if op == "log" and value <= 0:
        raise ExpressionError(f"log({value}) is not a real number.")
    return _SPECIAL_VALUES.get((op, value))


_SPECIAL_VALUES = {
    (op, fmpq(at)): fmpq(value)
    for op, at, value in [("exp", 0, 1), ("log", 1, 0), ("sin", 0, 0), ("cos", 0, 1)]
}


def _rational_power(base: fmpq, exponent: fmpq) -> fmpq | None:
    if base == 0 and exponent < 0:
        raise ExpressionError("The expression raises zero to a negative power.")
    if base == 0 or base == 1:
        return fmpq(1) if exponent == 0 else base
    if exponent.q != 1:
        if base < 0:
            raise ExpressionError(f"({base})**({exponent}) is not a real number.")
        if exponent.q > base.height_bits():  # the root lies strictly between 1 and 2
            return None
        root = fmpq(base.p.root(int(exponent.q)), base.q.root(int(exponent.q)))
        if root ** int(exponent.q) != base:
            return None
        base = root
    _require_short(base.height_bits() * abs(exponent.p))
    return base ** int(exponent.p)


def _require_short(bits: int) -> None:
    if bits > MAX_POWER_BITS:
        raise ExpressionError(
            "A power or product is past the limit of about a million digits; "
            "use smaller exponents, or floats."
        )


def _leaf_text(node: Expression) -> tuple[str, int]:
    """Return the text and how tightly it binds."""
    text = str(node.args[0])
    return text, 1 if text.startswith("-") else 2 if "/" in text else 5


def _call_text(op: str, *parts: tuple[str, int]) -> tuple[str, int]:
    def bound(part: tuple[str, int], least: int) -> str:
        return part[0] if part[1] >= least else f"({part[0]})"

    if op == "neg":
        return "-" + bound(parts[0], 3), 1
    if op in _INFIX:
        sign, binding = _INFIX[op]
        left = bound(parts[0], binding + (op == "pow"))
        return left + sign + bound(parts[1], binding + 1), binding
    return (f"{op}({', '.join(text for text, _ in parts)})" if parts else op), 5
