"""The commands and sweeps, run in this process so that CPU time counts their work."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import markov_exact as mx
from markov_exact.cli import main
from surveys.case import Case
from surveys.inputs import dense_floats, dense_fractions, sparse_floats

_GA = "--beta log(2) --landscape nk:K=1,seed=7"
_SWEEP = "sweep ga --workers 1 --landscape onemax -L 2 -M 2 --set w=1/2"
_CLAIM = """version = 1
[[claim]]
id = "overlap"
statement = "gap >= eps_d"
over = {{ model = "ga", landscape = "onemax", L = 1, M = "1..{}", w = "1/2", mu = "(0, 1/2]" }}
"""


def _run(line: str) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(errors := io.StringIO()):
        status = main(line.split())
    if status == 2 and " about " in errors.getvalue():
        raise mx.TooLargeError(errors.getvalue())
    if status:
        raise RuntimeError(f"{line}: status {status}; {errors.getvalue()}")


def _case(
    line: str,
    sizes: Sequence[Any],
    prepare: Callable[[Any, np.random.Generator], Any] | None = None,
) -> Case:
    """The size takes the place of "{}" in the `line`, or goes to `prepare`, which writes files."""

    def build(size: Any, rng: np.random.Generator) -> str:
        if prepare:
            prepare(size, rng)
        return line.format(size)

    return Case(line.replace("{}", "N"), sizes, build, _run)


def _save(draw: Any, name: str, n: int, rng: np.random.Generator) -> None:
    mx.write_chain(mx.MarkovChain(draw(n, rng), labels={"goal": [0]}), name)


def _walk(n: int, rng: np.random.Generator) -> dict[int, dict[int, str]]:
    """A gambler's ruin, as a model checker's files describe."""
    steps = {x: {x - 1: "2/5", x + 1: "3/5"} for x in range(1, n - 1)}
    return {0: {0: "1"}} | steps | {n - 1: {n - 1: "1"}}


def _swept(line: str, points: int, rng: np.random.Generator) -> None:
    _run(line.format(points))


def cases() -> Iterator[Case]:
    populations = ["-L 2 -M 2", "-L 3 -M 3", "-L 3 -M 4"]
    yield _case(f"analyze ga {_GA} --mu 1/10 {{}}", populations)
    yield _case(f"analyze ga {_GA} --mu 1/10 --float {{}}", [*populations[:2], "-L 3 -M 5"])
    yield _case(f"analyze ga {_GA} --mu 1/10 --states -q gap -L 2 -M {{}}", (2, 5, 7))
    yield _case("analyze sa --landscape trap --beta 1 -L {}", (2, 5, 8))
    for kind, draw, sizes in [
        ("fractions.csv", dense_fractions, (3, 50, 160)),
        ("floats.csv", dense_floats, (3, 160, 500)),
        ("sparse.tra", sparse_floats, (10, 200, 1000)),
        ("walk.drn", _walk, (10, 200, 2000)),
    ]:
        yield _case(f"analyze {kind} --target goal --json", sizes, partial(_save, draw, kind))
    yield _case("anneal trap --steps 1000 -L {}", (4, 13, 16))
    yield _case("anneal trap -L 8 --steps {}", (10, 5000, 50_000))
    yield _case("anneal trap -L 16 --steps 1000 --sample {}", (10, 5000, 50_000))
    yield _case("plan -L 20 --delta 1 --epsilon 0.01 --alpha 1/1000 -b 1 -M {}", (30, 1000, 10**4))
    yield _case("plan --landscape onemax -L 2 --epsilon 0.1 -M {}", (3, 5, 10))
    for options in ("-q pi_has_optimum", "-q eps_d --out out.csv"):
        yield _case(f"{_SWEEP} {options} --grid mu=1/100..1/2:{{}}", (5, 200, 2000))
    resumed = f"{_SWEEP} -q eps_d --out out.jsonl --grid mu=1e-9..0.1:{{}}:log"
    yield _case(resumed, (5, 200, 2000), partial(_swept, resumed))
    write_claim = lambda M, _: Path("a.claims.toml").write_text(_CLAIM.format(M))  # noqa: E731
    yield _case("verify a.claims.toml --workers 1 --latex a.tex", (1, 3, 6), write_claim)
    yield _case("figures {}", ("guarantees", "gap-bounds", "tracking"))
