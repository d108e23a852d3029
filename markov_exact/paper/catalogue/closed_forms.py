"""The steps in closed form behind the claims, proved for all sizes.

A claim's own check builds real matrices, which it can do for small sizes alone. These steps are the
part of the report's argument that needs no matrix. They never raise a claim's verdict.
Their proofs are kept in `PROOFS`, which scripts/write_claims_page.py writes, since the checker
replays them fifty times as fast as the search finds them.
"""

from __future__ import annotations

import json
import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from markov_exact.arithmetic.input.parser import defining
from markov_exact.claims.claim import Check, Claim
from markov_exact.claims.evidence import Evidence, Result
from markov_exact.proof.search.statements import replay
from markov_exact.proof.verdict import Status, Verdict
from markov_exact.theory.proving import FUNCTIONS, prove

PROOFS = Path(__file__).with_suffix(".json")


class Step(NamedTuple):
    """A statement, the range of each variable that `_RANGES` lacks or has otherwise, hypotheses."""

    statement: str
    ranges: str = ""
    hypotheses: tuple[str, ...] = ()

    @property
    def domain(self) -> dict[str, str]:
        """The range of each variable."""
        own = dict(part.split(" = ") for part in self.ranges.split("; ") if part)
        words = set(re.findall(r"\w+", " ".join([self.statement, self.ranges, *self.hypotheses])))
        return {name: span for name, span in _RANGES.items() if name in words} | own

    def search(self) -> Verdict:
        """Decide it afresh."""
        return prove(self.statement, self.domain, hypotheses=self.hypotheses)

    def __str__(self) -> str:
        ranges = (f"{name} in {span}" for name, span in self.domain.items())
        return f"{self.statement}, for {', '.join([*ranges, *self.hypotheses])}"


_RANGES = {
    **dict.fromkeys(["d", "L", "M", "J", "r"], "1..inf"),
    **dict.fromkeys(["alpha", "b", "delta", "tau", "V", "n0"], "(0, inf)"),
    **dict.fromkeys(["p", "q", "loss"], "[0, 1]"),
    **dict.fromkeys(["a", "eps"], "(0, 1)"),
    "n": "0..inf",
    "mu": "(0, 1/2]",
}

_ENTRIES = Step("mu**d <= mu**h*(1 - mu)**(d - h) <= (1 - mu)**d", "h = 0..d")
# Term by term, a weighted sum S stays between the bounds on its terms times the total weight W.
_AVERAGE = Step(
    "low*(W + p) <= S + p*x <= high*(W + p)",
    "W = [0, inf); S = (-inf, inf); x = (-inf, inf); low = (-inf, inf); high = (-inf, inf)",
    ("low*W <= S", "S <= high*W", "low <= x", "x <= high"),
)
_CONTRACTS = Step("0 < overlap(d, mu) <= 1")
_FAILURE_ORDER = Step("(J*mu**c + L*mu)**M <= (J + L)**M*mu**(M*min(1, c))", "c = (0, inf)")
_FAILURE_STEP = Step("q*(1 - p) + (1 - q)*loss <= (1 - a)*q + loss", hypotheses=("p >= a",))
# Termwise, mu_n**r is at least a multiple of the harmonic series, whose sums outgrow log(n).
_POWERS_DIVERGE = (
    Step("((1 + n/n0)**-alpha)**r >= n0/(n0 + n)", hypotheses=("alpha*r <= 1",)),
    Step("n0/(n0 + n) >= n0/(n0 + 1)/(n + 1)"),
    Step("harmonic(n + 1) > log(n + 1)"),
)
_OVERLAPS_DIVERGE = (
    Step("overlap(2*r - 1, mu) == overlap(2*r, mu) >= binomial(2*r, r)*(mu*(1 - mu))**r"),
    Step("binomial(2*r, r) >= 2**r and 2**r*(mu*(1 - mu))**r >= mu**r"),
    *_POWERS_DIVERGE,
)

STEPS: dict[str, tuple[Step, ...]] = {
    # A Kronecker product with one more bit multiplies an entry by that bit's chance.
    "mutation-tensor": (
        Step("mu**h*(1 - mu)**(d - h)*mu == mu**(h + 1)*(1 - mu)**((d + 1) - (h + 1))", "h = 0..d"),
        Step("mu**h*(1 - mu)**(d - h)*(1 - mu) == mu**h*(1 - mu)**((d + 1) - h)", "h = 0..d"),
    ),
    "entrywise-bounds": (_ENTRIES, _AVERAGE),
    "kappa-bound": (
        _ENTRIES,
        _AVERAGE,
        Step("x/y <= high/low", "low = (0, inf); y = [low, inf); x = (0, inf); high = [x, inf)"),
        Step("(1 - mu)**d/mu**d == kappa(d, mu)"),
    ),
    "hopf-gap-bound": (
        Step("1 - (kappa(d, mu) - 1)/(kappa(d, mu) + 1) == hopf_gap(d, mu)"),
        Step("(k - 1)/(k + 1) <= (K - 1)/(K + 1)", "k = [1, inf); K = [k, inf)"),
        Step("2*mu**d <= hopf_gap(d, mu) <= 2*mu**d/(1 - mu)**d"),
    ),
    "mutation-overlap": (Step("mu**h*(1 - mu)**j <= mu**j*(1 - mu)**h", "j = 0..inf; h = j..inf"),),
    "overlap-small-d": (_OVERLAPS_DIVERGE[0],),
    "overlap-asymptotic": (
        Step("c_d(d)*(mu*(1 - mu))**r_d(d) <= overlap(d, mu) <= c_d(d)*mu**r_d(d)"),
        Step("binomial(2*r, r) == 2*binomial(2*r - 1, r)"),
    ),
    "overlap-gap-bound": (_CONTRACTS,),
    "overlap-beats-hopf": (
        Step("overlap(d, mu) >= (2*mu)**d >= hopf_gap(d, mu)"),
        Step("overlap(1, mu) == hopf_gap(1, mu)"),
        Step("overlap(d, 1/2) == 1 == hopf_gap(d, 1/2)"),
    ),
    "mutation-only-gap": (
        Step("overlap(d, mu) <= 2*mu"),
        Step("overlap(2*r + 1, mu) < overlap(2*r - 1, mu)", "mu = (0, 1/2)"),
    ),
    "uniform-minorisation": (
        _ENTRIES,
        _AVERAGE,
        Step(
            "S + min(x, y) >= (n + 1)*low",
            "low = [0, inf); S = [n*low, inf); x = [low, inf); y = [low, inf)",
        ),
        Step("2**d*mu**d == (2*mu)**d <= 1"),
    ),
    "qa-gap-imaginary-time": (
        Step("-log((k - 1)/(k + 1))/tau == log((k + 1)/(k - 1))/tau > 0", "k = (1, inf)"),
    ),
    "qa-gap-shifted-power": (
        Step("1 - ((k - 1)/(k + 1))**(1/L) >= 2/(L*(k + 1))", "k = (1, inf)"),
    ),
    "tracking-recursion": (_CONTRACTS,),
    "tracking-unrolled": (_CONTRACTS,),
    "log-derivative-range": (
        Step("-d/(1 - mu) <= h/mu - (d - h)/(1 - mu) <= d/mu", "h = 0..d"),
        _AVERAGE,
    ),
    "stationary-derivative-bound": (
        Step("(2**d - 1)*(d/mu + d/(1 - mu))/2 == d*(2**d - 1)/(2*mu*(1 - mu))"),
    ),
    "tracking-power-schedule": _OVERLAPS_DIVERGE,
    "tracking-endpoint": _OVERLAPS_DIVERGE,
    "entry-bound": (_ENTRIES,),
    "exit-bound": (Step("1 - (1 - p)*(1 - mu)**L <= p + L*mu"),),
    "stationary-failure-bound": (Step("q <= loss/a", hypotheses=("q*a <= (1 - q)*loss",)),),
    "concentration-order": (
        _FAILURE_ORDER,
        Step("concentration_order(L, M, b, delta) == min(M - L, M*(b*delta - L/M))"),
    ),
    "joint-convergence": (_FAILURE_ORDER, *_OVERLAPS_DIVERGE),
    "all-optimal": (Step("1 - (1 - p)**M <= M*p"),),
    "failure-recursion": (_FAILURE_STEP,),
    "success-schedule": (_FAILURE_ORDER, *_POWERS_DIVERGE),
    "population-entry-bound": (Step("population_entry(L, M, mu) >= mu**L"),),
    "finite-time-bound": (
        _FAILURE_STEP,
        Step(
            "(1 - a)*((1 - a)**n*q + loss/a*(1 - (1 - a)**n)) + loss"
            " == (1 - a)**(n + 1)*q + loss/a*(1 - (1 - a)**(n + 1))"
        ),
        Step("(1 - a)**n*q + loss/a*(1 - (1 - a)**n) <= exp(-a*n) + loss/a"),
    ),
    "target-parameters": (
        Step("(2*L)**M*target_mu(L, M, eps)**(M - L) == eps/2", "M = L + 1..inf"),
        Step("J*exp(-delta*log(J/(L*mu))/delta) + L*mu == 2*L*mu"),
        Step("population_entry(L, M, mu) >= mu**L"),
    ),
    "target-generations": (Step("(1 - a)**ceil(log(2/eps)/-log(1 - a)) <= eps/2"),),
    "evaluation-count": (
        Step("M*(ceil(log(2/eps)/(-M*log(1 - mu**L))) + 1) <= 2*M + log(2/eps)/mu**L"),
    ),
    "barrier-bound": (Step("exp(-beta*V) <= exp(-b*V) < 1", "beta = [b, inf)"),),
    "pressure-logarithmic": (
        Step("0 <= log(1 + n0/n) <= n0", "n = 1..inf"),
        Step("B <= eps*a*log(exp(B/(eps*a))*t)", "a = (0, inf); B = (0, inf); t = [1, inf)"),
    ),
    "multi-flip-jump": (
        Step("mu**L*(1 - mu)**(L - L)*min(1, exp(beta)) == mu**L", "beta = [0, inf)"),
    ),
}


def with_steps(claim: Claim) -> Claim:
    """Return a claim that proves its steps too, and names them in its explanation."""
    if claim.id not in STEPS:
        return claim
    steps = STEPS[claim.id]
    listed = "".join(f"\n\n({k}) {step}." for k, step in enumerate(steps, 1))
    explanation = f"{claim.explanation}\n\nProved in closed form, for all sizes:{listed}"
    return replace(claim, check=partial(_check, claim.check, steps), explanation=explanation)


def _check(own_check: Check, steps: tuple[Step, ...], thorough: bool) -> Result:
    result = own_check(thorough)
    if result.status is Status.REFUTED:
        return result
    for step in steps:
        if (verdict := _verdict(step)).status is not Status.PROVED:
            evidence = Evidence()
            evidence.add(verdict)
            return evidence.result(verdict.method, domain=str(step))
    return replace(result, domain=f"{result.domain}; its closed-form steps for all sizes")


@cache
def _verdict(step: Step) -> Verdict:
    with defining(FUNCTIONS):
        found = replay(step.statement, step.domain, step.hypotheses, _stored().get(str(step), []))
    return found if found.status is Status.PROVED else step.search()


@cache
def _stored() -> dict[str, list[Any]]:
    proofs: dict[str, list[Any]] = json.loads(PROOFS.read_text(encoding="utf-8"))
    return proofs
