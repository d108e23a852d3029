"""Read a statement and its domain, with what sympy's symbols are declared to be."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from markov_exact.arithmetic.expression import PI, ZERO, Expression, rational, symbol
from markov_exact.arithmetic.input.parser import RELATIONS, Relation, declaring, parse_comparisons
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import InputError, excerpt
from markov_exact.proof.kernel.domains import Span, read_domain
from markov_exact.proof.kernel.sequents import integers_in
from markov_exact.proof.verdict import point_text


class Conjecture(NamedTuple):
    """Comparisons in plain variables, their ranges, and the sympy `symbols` behind them."""

    comparisons: list[Relation]
    hypotheses: list[Relation]
    spans: dict[str, Span]
    symbols: list[Any]

    def require_admissible(self, counterexample: Mapping[str, Any]) -> None:
        """Refuse a counterexample that the assumptions on a symbol may rule out."""
        for each in self.symbols:
            import sympy

            value = sympy.sympify(counterexample[str(each)], strict=True)
            if any(getattr(value, f"is_{fact}") != x for fact, x in each.assumptions0.items()):
                raise InputError(
                    f"The statement fails at {point_text(dict(counterexample))}, which "
                    f"{sympy.srepr(each)} rules out, but prove heeds only a sign and integer=True; "
                    "say the rest in the statement, as by writing 2*k for an even number."
                )


def read_conjecture(statement: Any, domain: Any, hypotheses: Any = ()) -> Conjecture:
    """Return what `prove` is asked. A name in the domain is a variable, even if it is pi."""
    parts = list(_parts(statement))
    is_none = hypotheses is None or (isinstance(hypotheses, list | tuple) and not hypotheses)
    assumed = [] if is_none else list(_parts(hypotheses))
    spans = {} if domain is None else read_domain(domain)
    written = _variables([part for part in (*parts, *assumed) if isinstance(part, Relation)])
    with declaring([*written, *spans]):
        comparisons, given = _comparisons(parts), _comparisons(assumed)
    for name in sorted(_variables(comparisons + given).keys() - spans.keys()):
        if domain is not None:
            raise InputError(
                f"The domain gives no interval for {excerpt(name)}; add one, such as '(0, 1]', "
                "'(-inf, inf)', or '1..inf' for integers."
                + " For Euler's number write exp(1)."
                * (name in ("e", "E"))
            )
        spans[name] = Span()
    ends = [end for span in spans.values() for end in span[:2] if end is not None]
    sides = [side for x in comparisons + given for side in (x.left, x.right)]
    if "pi" in spans and any(PI in formula.walk() for formula in (*sides, *ends)):
        raise InputError("pi is both a variable and the constant; rename the variable.")
    symbols = [x for x in (*written.values(), *(domain or ())) if hasattr(x, "assumptions0")]
    for each in symbols:
        name = str(each)
        _require_real(each)
        if spans[name].is_plain:
            spans[name] = _narrowed(spans[name], each)
        else:
            given += _ends(name, _narrowed(Span(), each))
        if each.is_integer and not spans[name].is_integer:
            spans[name], ends_left = _as_integers(name, spans[name])
            given += ends_left
    return Conjecture(comparisons, list(dict.fromkeys(given)), spans, symbols)


def _comparisons(parts: list[str | Relation]) -> list[Relation]:
    read = [x for p in parts for x in (parse_comparisons(p) if isinstance(p, str) else [p])]
    return [Relation(_plain(x.left), x.relation, _plain(x.right)) for x in read]


def _ends(name: str, span: Span) -> list[Relation]:
    """Return the comparisons that keep a variable in a range."""
    sides = (span.low, ">=" if span.has_low else ">"), (span.high, "<=" if span.has_high else "<")
    return [Relation(symbol(name), relation, end) for end, relation in sides if end is not None]


def _as_integers(name: str, span: Span) -> tuple[Span, list[Relation]]:
    """Return the run of integers in an interval; or all integers, and its ends as hypotheses."""
    if not span.is_rational:
        return Span(is_integer=True), _ends(name, span)
    low, high, has_low, has_high = integers_in(span.rounded(outward=True))
    ends = (None if end is None else rational(end) for end in (low, high))
    run = Span(next(ends), next(ends), has_low, has_high, is_integer=True)
    if run.is_empty:
        raise InputError(f"The symbol {name} is an integer, and {span} holds none; widen it.")
    return run, []


def _parts(statement: Any) -> Iterator[str | Relation]:
    parts = statement.args if type(statement).__name__ == "And" else statement
    if isinstance(statement, str) or (
        isinstance(statement, Relation) and statement.relation in RELATIONS
    ):
        yield statement
    elif hasattr(statement, "rel_op"):
        from markov_exact.arithmetic.sympy_bridge import from_sympy

        left, right = map(from_sympy, statement.args)
        yield Relation(left, statement.rel_op, right)
    elif type(parts) in (list, tuple) and parts:
        for part in parts:
            yield from _parts(part)
    else:
        raise InputError(
            f"{excerpt(statement)} is not a comparison; give text such as 'x**2 >= 0', or a sympy "
            "relation that sympy has not already reduced to True or False."
        )


def _variables(comparisons: list[Relation]) -> dict[str, Any]:
    """Return each variable by its name. To sympy, two symbols of one name may differ."""
    found: dict[str, Any] = {}
    nodes = (node for x in comparisons for side in (x.left, x.right) for node in side.walk())
    for variable in (node.args[0] for node in nodes if node.op == "symbol"):
        if found.setdefault(str(variable), variable) != variable:
            raise InputError(f"Two different symbols are called {variable}; rename one.")
    return found


def _plain(formula: Expression) -> Expression:
    """Make floats exact, and drop sympy's assumptions: a proof rests on the domain alone."""
    return formula.exact().substitute({name: symbol(name) for name in formula.symbols})


def _require_real(variable: Any) -> None:
    if variable.is_real is False or (variable.is_complex and not variable.is_real):
        raise InputError(f"The symbol {variable} may not be real; declare it with real=True.")


def _narrowed(span: Span, variable: Any) -> Span:
    """Return as much of an interval as the sign of a sympy symbol allows."""
    low, high, has_low, has_high, _ = span
    if variable.is_nonnegative and (low is None or sign(low) < 0):
        low, has_low = ZERO, True
    if variable.is_nonpositive and (high is None or sign(high) > 0):
        high, has_high = ZERO, True
    if variable.is_zero is False:
        has_low, has_high = has_low and sign(low) != 0, has_high and sign(high) != 0
    narrowed = Span(low, high, has_low, has_high)
    if narrowed.is_empty:
        raise InputError(
            f"No point of {span} has the sign that the symbol {variable} is declared to have; "
            "change the interval or the symbol."
        )
    return narrowed
