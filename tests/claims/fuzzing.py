"""Feed mutated claim files and statements to the library, within caps on memory and time.

python fuzzing.py files|statements FIRST_SEED STOP_SEED, in an empty folder. Each input is printed
before it is tried, so the last line names the one on which a cap ended the process.
"""

import json
import random
import re
import resource
import signal
import sys
from pathlib import Path

import markov_exact as mx
from markov_exact.claims import tables

MEMORY, CPU_SECONDS = 3 * 2**30, 60
CANARY = "ran"

STATEMENTS = [
    ("6*x**2 - 4*x**3 >= 2*x**3 / ((1 - x)**3 + x**3)", "(0, 1/2]"),
    ("0 < x*(1 - x) <= 1/4 and x != 2", "(0, 1)"),
    ("x/(1 + x) <= log(1 + x) <= x", "(-1, inf)"),
    ("max(x, y) + min(x, 1) >= abs(x - y)", "[0, 2]"),
    ("(1 - x)**y <= exp(-y*x)", "[0, 1)"),
    ("sqrt(x) * sin(x) < floor(x) + 3", "[0, pi/2]"),
    ("sqrt(x**2) == x", "[0, sqrt(2)]"),
]
FILES = [
    """version = 1
[[claim]]
id = "a"
statement = "gap >= g and pi_target < 1"
let = { g = "2*mu" }
hypotheses = ["M > 1", "mu < 1/3"]
[[claim.over]]
model = "ga"
landscape = [1, 0]
M = "1..2"
w = 0.5
mu = "(0, 1/2]"
""",
    """version = 1
[[claim]]
id = "b"
statement = ["hitting_time <= 2/x", "p_target >= 0"]
expect = "proved"
[claim.over]
model = "chain"
chain = [["1 - x", "x"], ["1/2", "1/2"]]
target = [1]
steps = 3
x = "(0, 1]"
""",
    """version = 1
[[claim]]
id = "c"
statement = "k == r_d and overlap <= eps_d"
order = { k = "overlap" }
over = { model = "selection", selection = "majority", M = [1, 3], mu = "(0, 1/2]" }
[[claim]]
id = "d"
statement = "slem < 1"
over = { model = "sa", landscape = "random:count=1,seed=2", L = 2, beta = "0..1:2" }
""",
]
NUMBERS = "0 -1 7 40 999 10**9 1000000000 1e400 1e-400 1e99999999 2**2**20 9**9**9 1/3 pi"
WRAPPERS = "exp(@) log(@) sqrt(@) floor(@) factorial(@) sin(@) (@)**9999 (@)**(1/999) 2**(@) 1/(@)"
WRAPPERS += " exp(exp(exp(@))) binomial(@,x) abs(@) (@)**x (-@)"
PIECES = [
    *"()[]{},.=<>*/-+^'\"\\#\n\0\ud800é",
    *[
        "**",
        "..",
        "inf",
        "nan",
        "x",
        " and ",
        " or ",
        "(" * 300,
        "-" * 5000,
        "9" * 5000,
        "+x" * 150,
    ],
    f"__import__('pathlib').Path('{CANARY}').touch()",
    f"open('{CANARY}', 'w')",
]


def mutated(rng, text):
    for _ in range(rng.choice([1, 1, 2, 3])):
        words = list(re.finditer(r"\d+(\.\d+)?|\b(x|y|mu|gap)\b(?! = )", text))
        start = rng.randrange(len(text) + 1)
        end, kind = start + rng.randrange(4), rng.random()
        if words and kind < 0.7:
            word = rng.choice(words[len(words) > 5 :])
            start, end = word.span()
            new = rng.choice(rng.choice([NUMBERS, WRAPPERS]).split()).replace("@", word[0])
        else:
            new = rng.choice([*PIECES, "", "", text[start:end] * 2])
        text = text[:start] + new + text[end:]
    return text


def try_statement(rng):
    statement, span = rng.choice(STATEMENTS)
    if rng.random() < 0.8:
        statement = mutated(rng, statement)
    else:
        span = mutated(rng, span)
    yield statement, span
    verdict = mx.prove(statement, {"x": span, "y": "[1, 2]"}, budget=300)
    json.dumps([str(verdict), verdict.to_json()])
    assert verdict.status != "proved" or mx.check_certificate(verdict.certificate)


def try_file(rng):
    path, text = Path("my.claims.toml"), mutated(rng, rng.choice(FILES))
    yield text
    path.write_bytes(text.encode(errors="surrogatepass"))
    report = mx.verify(path)
    json.dumps([report.to_json(), tables.junit_xml(report), tables.latex_table(report)])
    # verify turns any exception into an outcome, and names the type of one that is not ours.
    assert not any(re.match(r"\w+(Error|Exception|Iteration): ", x.error) for x in report), [
        x.error for x in report
    ]


def main(kind, first, stop):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for seed in range(int(first), int(stop)):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
        try:
            with mx.time_limit(2):
                for given in {"files": try_file, "statements": try_statement}[kind](
                    random.Random(seed)
                ):
                    print(seed, ascii(given)[:600], flush=True)
        except mx.MarkovError:
            pass
        assert not Path(CANARY).exists()


if __name__ == "__main__":
    main(*sys.argv[1:])
