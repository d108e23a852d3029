"""The prover, statements about models, claim files and their reports."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import markov_exact as mx
from markov_exact.claims import tables
from surveys.case import Case

HALF = "(0, 1/2]"
Problem = tuple[str, dict[str, str]]


def _planted(degree: int, rng: np.random.Generator) -> Problem:
    """A square with many real roots, lifted a little."""
    roots = "*".join(f"(997*x - {k})" for k in rng.integers(1, 997, degree // 2))
    return f"({roots})**2 + 1 > 0", {"x": "[0, 1]"}


def _in_unit_cube(write: Callable[[list[str]], str]) -> Callable[[int, Any], Problem]:
    def build(count: int, _rng: Any) -> Problem:
        names = [f"x{k}" for k in range(count)]
        return write(names), dict.fromkeys(names, "[0, 1]")

    return build


def _in_one_variable(text: str, span: str) -> Callable[[int, Any], Problem]:
    return lambda n, _: (text.format(n=n), {"x": span})


def _taylor(order: int, _rng: Any) -> Problem:
    terms = " + ".join(f"x**{k}/factorial({k})" for k in range(order + 1))
    return f"exp(x) >= {terms}", {"x": "[0, 3]"}


PROBLEMS: dict[str, tuple[tuple[int, ...], Callable[[int, Any], Problem]]] = {
    "degree, close roots": ((4, 14, 140), _planted),
    "degree, dense": ((10, 200, 2000), _in_one_variable("(1 - x)**{n} >= 1 - {n}*x", "[0, 1]")),
    "degree, false": ((10, 300, 3000), _in_one_variable("x**{n} + x**7 > 9 + x", "[-1, 1]")),
    "degree, sparse": ((10, 500, 5000), _in_one_variable("x**{n} - 3*x + 3 > 0", "(-inf, inf)")),
    "digits": ((30, 1000, 10_000), _in_one_variable("(x**2 - 2)**2 >= 1e-{n}", "[1, 2]")),
    "variables, product": (
        (2, 4, 12),
        _in_unit_cube(lambda xs: f"(1 - {')*(1 - '.join(xs)}) >= 1 - {' - '.join(xs)}"),
    ),
    "variables, squares": (
        (2, 4, 12),
        _in_unit_cube(lambda xs: f"({'+'.join(xs)})**2 <= {len(xs)}*({'**2 + '.join(xs)}**2)"),
    ),
    "maxima": ((2, 4, 40), _in_unit_cube(lambda xs: f"max({', '.join(xs)}) <= {' + '.join(xs)}")),
    "Taylor's bound": ((2, 5, 50), _taylor),
    "waves": ((1, 10, 100), _in_one_variable("sin({n}*x) + cos(x*x) < 2 + x/9", "[1, 9]")),
    "undecided": ((2, 20, 200), _in_one_variable("exp(x) != {n}", "[0, 9]")),
}
STATEMENTS: dict[str, tuple[tuple[int, ...], str, dict[str, Any]]] = {
    "gap, L = 1": ((2, 6, 60), "gap >= eps_d", {"landscape": [1, 0]}),
    "strict gap, L = 1": ((2, 4, 8), "gap < 3*mu + 1/2", {"landscape": [1, 0]}),
    "pi, L = 1": ((2, 8, 24), "pi_no_optimum <= failure_bound", {"landscape": [1, 0]}),
    "pi, L = 2": ((2, 4, 8), "pi_has_optimum >= 1/5", {"landscape": [3, 0, 2, 1]}),
    "overlap": ((2, 4, 12), "overlap >= eps_d", {"landscape": [3, 0, 2, 1]}),
    "kappa": ((2, 4, 12), "kappa <= kappa_bound", {"landscape": [3, 0, 2, 1]}),
    "hitting": ((2, 4, 12), "max_hitting_time <= 1/entry_bound", {"landscape": [3, 0, 2, 1]}),
    "two intervals": ((2, 4, 9), "pi_has_optimum >= 1/2", {"landscape": [1, 0], "w": "(0, 1]"}),
    "irrational w": ((2, 4, 40), "pi_has_optimum >= 1/2", {"landscape": [1, 0], "w": "exp(-1)"}),
}


def _claim_file(count: int, _rng: Any) -> Path:
    claims = (
        f'[[claim]]\nid = "c{k}"\nstatement = "gap >= mu/{k + 1}"\n[claim.over]\nmodel = "ga"\n'
        f'landscape = [1, 0]\nM = 2\nw = "1/{k + 2}"\nmu = "{HALF}"\n'
        for k in range(count)
    )
    path = Path("many.claims.toml")
    path.write_text("version = 1\n" + "".join(claims), encoding="utf-8")
    return path


def _report(count: int, rng: Any) -> Any:
    one = mx.verify(_claim_file(3, rng))
    return type(one)(one.outcomes * (count // 3))


def _write_all(report: Any) -> object:
    writers = (tables.junit_xml, tables.markdown_table, tables.latex_table)
    return json.dumps(report.to_json()), [write(report) for write in writers]


def _check(statement: str, ranges: dict[str, Any], M: int) -> object:
    return mx.check(statement, **{"model": "ga", "w": "1/2", "mu": HALF, "M": M} | ranges)


def _size(size: Any, _rng: Any) -> Any:
    return size


def cases() -> Iterator[Case]:
    for kind, (sizes, build) in PROBLEMS.items():
        yield Case(f"prove, {kind}", sizes, build, lambda problem: mx.prove(*problem))
    yield Case(
        "check_certificate, degree",
        (4, 14, 140),
        lambda degree, rng: mx.prove(*_planted(degree, rng)).certificate,
        mx.check_certificate,
    )
    for kind, (sizes, statement, ranges) in STATEMENTS.items():
        yield Case(f"check, {kind}, by M", sizes, _size, partial(_check, statement, ranges))
    yield Case(
        "check, instances",
        (10, 300, 3000),
        _size,
        lambda count: _check(
            "pi_has_optimum > 0", {"landscape": [1, 0], "mu": f"0.1..0.5:{count}"}, 2
        ),
    )
    yield Case("verify, claims in a file", (3, 30, 300), _claim_file, mx.verify)
    yield Case(
        "verify, cross_check", (3, 30, 300), _claim_file, partial(mx.verify, cross_check=True)
    )
    yield Case("verify, catalogue", ("Kernel", "Spectrum"), _size, mx.verify)
    yield Case("reports, claims", (3, 90, 900), _report, _write_all)
