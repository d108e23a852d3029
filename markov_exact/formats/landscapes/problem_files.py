"""The line formats of binary problems: QUBO files and DIMACS CNF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from markov_exact.arithmetic.expression import ONE, Expression
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import FormatError, TooLargeError, excerpt
from markov_exact.formats.files import at_line
from markov_exact.formats.numbers import read_formulas
from markov_exact.landscapes.landscape import MAX_BITS

_COUNT = "([0-9]{1,18})"
_QUBO_HEADER = re.compile(rf"p qubo \S+ {_COUNT} {_COUNT} {_COUNT}")
_QUBO_TERM = re.compile(rf"{_COUNT} {_COUNT} (\S+)")
_VARTYPE = re.compile(r"^[ \t]*#[ \t]*vartype[ \t]*[=:][ \t]*(\S*)", re.MULTILINE | re.IGNORECASE)
_CNF_HEADER = re.compile(rf"p (w?)cnf {_COUNT} {_COUNT}(?: \S+)?")
_LITERAL = re.compile("[-+]?[0-9]{1,18}")

QUADRATIC_FORMATS = ("qubo", "ising", "coo")


class QuadraticFile(NamedTuple):
    """Coefficients by pair of variables; a pair of one variable twice is its linear term."""

    terms: dict[tuple[int, int], Any]
    variables: list[int]
    is_spins: bool

    def build(self, problem_type: Any) -> Any:
        """Return it as a `Landscape` or as a `LargeProblem`."""
        if not self.is_spins:
            return problem_type.from_qubo(self.terms, variables=self.variables)
        fields = {i: value for (i, j), value in self.terms.items() if i == j}
        couplings = {(i, j): value for (i, j), value in self.terms.items() if i != j}
        return problem_type.from_ising(fields, couplings, variables=self.variables)


class WeightedClauses(NamedTuple):
    """Clauses of DIMACS literals, and what it costs to fail each."""

    clauses: list[list[int]]
    weights: list[Expression]
    n_variables: int | None


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that are neither blank nor comments, with single spaces."""
    for number, line in enumerate(text.split("\n"), start=1):
        if (words := line.split()) and not words[0].startswith(("c", "#")):
            yield number, " ".join(words)


def _variable_count(line: int, digits: str, most_bits: int = MAX_BITS) -> int:
    if int(digits) > most_bits:
        raise TooLargeError(
            f"line {line}: {int(digits):,} variables are past the limit of {most_bits:,} for a "
            "landscape; fix some of them first."
        )
    return int(digits)


def _require_count(line: int, declared: int, found: int, what: str) -> None:
    if declared != found:
        raise at_line(
            line, f"it declares {declared:,} {what} but {found:,} follow; correct the count."
        )


def read_qubo_terms(text: str, format: str, most_bits: int = MAX_BITS) -> QuadraticFile:
    """Read lines "i j value", after qbsolv's "p qubo" line or, as dimod writes them, none."""
    lines = list(_lines(text))
    header = _QUBO_HEADER.fullmatch(lines[0][1]) if lines else None
    entries = lines[1:] if header else lines
    values: dict[tuple[int, int], str] = {}
    for number, line in entries:
        if (term := _QUBO_TERM.fullmatch(line)) is None:
            raise at_line(
                number,
                f"expected 'i j value', not {excerpt(line)}; for a full table, pass "
                'format="qubo-matrix".',
            )
        if (pair := (int(term[1]), int(term[2]))) in values:
            raise at_line(number, f"the pair {pair} is given twice; keep one value for it.")
        if header and max(pair) >= int(header[1]):
            raise at_line(number, f"variables must be below the {header[1]} declared; correct it.")
        values[pair] = term[3]
    variables = sorted({variable for pair in values for variable in pair})
    if header:
        variables = list(range(_variable_count(lines[0][0], header[1], most_bits)))
        _require_count(lines[0][0], int(header[2]) + int(header[3]), len(values), "terms")
    if not variables:
        raise FormatError("There are no terms in it; check that it is the right file.")
    numbers = read_formulas(list(values.values()), lambda i: f"line {entries[i][0]}")
    terms = dict(zip(values, numbers, strict=True))
    return QuadraticFile(terms, variables, _holds_spins(text, format, header is not None))


def _holds_spins(text: str, format: str, is_qbsolv: bool) -> bool:
    """Tell spins from bits by the file's own word, or else by the `format`: qubo, ising or coo."""
    stated = {word.upper() for word in _VARTYPE.findall(text)}
    if is_qbsolv and not stated:
        stated = {"BINARY"}
    if len(stated) > 1 or not stated <= {"SPIN", "BINARY"}:
        raise FormatError("Its vartype must be SPIN or BINARY, and given once; correct it.")
    if format == "ising" and "BINARY" in stated:
        raise FormatError('The file says that its variables are bits; pass format="qubo".')
    if format == "coo" and not stated:
        raise FormatError(
            'The file does not give its vartype; pass format="qubo" for bits or format="ising" '
            "for spins, or save it from dimod with vartype_header=True."
        )
    return format == "ising" or "SPIN" in stated


def read_formula_file(text: str, is_weighted: bool) -> WeightedClauses:
    """Read DIMACS CNF or weighted CNF. A file that `is_weighted` needs no "p" line.

    A hard clause costs its stated weight or, if it is marked "h", 1 more than all the others.
    """
    lines = list(_lines(text))
    start, line = lines[0] if lines else (1, "")
    if header := _CNF_HEADER.fullmatch(line):
        is_weighted, count, lines = bool(header[1]), _variable_count(start, header[2]), lines[1:]
    elif lines and line[0] != "p" and (is_weighted or any(x[:2] == "h " for _, x in lines)):
        is_weighted, count = True, None
    else:
        raise at_line(start, f"expected 'p cnf VARIABLES CLAUSES', not {excerpt(line)}.")
    clauses: list[list[int]] = []
    weights: list[tuple[int, str]] = []
    is_open = False
    for number, line in lines:
        if line == "%":  # SATLIB ends its files with this and a stray 0
            break
        for word in line.split():
            if not is_open:
                clauses.append([])
                weights.append((number, word if is_weighted else "1"))
                is_open = True
                if is_weighted:
                    continue
            most = MAX_BITS if count is None else count
            if not _LITERAL.fullmatch(word) or abs(int(word)) > most:
                raise at_line(
                    number, f"expected a literal from {-most} to {most}, not {excerpt(word)}."
                )
            if is_open := int(word) != 0:
                clauses[-1].append(int(word))
    if header:
        _require_count(start, int(header[3]), len(clauses), "clauses")
    if is_open:
        raise at_line(weights[-1][0], "the last clause may be cut short; end it with 0.")
    return WeightedClauses(clauses, _costs(weights), count)


def _costs(weights: list[tuple[int, str]]) -> list[Expression]:
    texts = ["0" if text == "h" else text for _, text in weights]
    costs = read_formulas(texts, lambda i: f"line {weights[i][0]}")
    if all(text != "h" for _, text in weights):
        return costs
    hard = sum((cost * sign(cost) for cost in costs), ONE)
    return [hard if text == "h" else cost for (_, text), cost in zip(weights, costs, strict=True)]
