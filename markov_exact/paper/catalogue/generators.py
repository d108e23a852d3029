"""Simulated annealing, detailed balance and continuous time."""

from __future__ import annotations

from functools import partial

import numpy as np

from markov_exact.arithmetic.calculus import derivative
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.claims.claim import claim
from markov_exact.claims.evidence import Result
from markov_exact.paper.catalogue import cases
from markov_exact.paper.catalogue.cases import (
    DECEPTIVE,
    ONE_BIT,
    RUGGED,
    WORKED,
    ga,
    general_chain,
    sa,
)
from markov_exact.paper.catalogue.facts import ENCLOSED, EXACT, IDENTITIES, Facts, Inquiry, section
from markov_exact.paper.catalogue.kernel import EXAMPLE_W
from markov_exact.paper.catalogue.views import View, each

generators = partial(claim, group="Annealing and generators")


def _annealers(w: str, mu: str) -> list[cases.ModelCase]:
    return [
        sa(landscape, w=w, rule=rule, **proposal)
        for landscape in (DECEPTIVE, RUGGED)
        for rule in ("metropolis", "barker")
        for proposal in ({}, {"mu": mu})
    ]


def _balanced(view: View) -> Facts:
    flows = view.K * [view["w"] ** energy for energy in view.energies]
    yield "the flow under Gibbs weights", flows, "==", flows.T


def _converges(view: View) -> Facts:
    yield from _balanced(view)
    weights = np.array([view["w"] ** energy for energy in view.energies])
    yield "pi", view.pi, "==", weights / weights.sum()
    yield "the slem", view.quantity("slem"), "<", 1


@generators(
    "metropolis-gibbs",
    title="Annealing at a fixed temperature converges to the Gibbs law.",
    source=section("5"),
    statement="Annealing at a fixed temperature is in detailed balance with pi ~ w**E, and "
    "converges to it.",
    hypotheses=["the proposal Q is symmetric", "for convergence, Q is connected and K aperiodic"],
)
def metropolis_gibbs(thorough: bool) -> Result:
    """Both rules are examined with both proposals. Detailed balance is an identity in w and mu.

    Connection alone is not enough: single flips on a constant landscape have the eigenvalue -1.
    """
    inquiry = Inquiry()
    inquiry.examine(_balanced, _annealers("w", "mu"))
    for w in ("1/2", "9/10", "1/100")[: 3 if thorough else 1]:
        inquiry.examine(_converges, _annealers(w, "1/5"))
    return inquiry.result(ENCLOSED, domain="L = 2 and 3, Metropolis and Barker, both proposals")


def _generator(view: View, nu: str) -> Facts:
    change = (view.K - np.identity(len(view.K), dtype=object)) * view.number(nu)
    yield "the generator", view.generator(nu), "==", change


def _similar(view: View) -> Facts:
    yield from _generator(view, "nu")
    H, generator = view.hamiltonian("nu"), view.generator("nu")
    for (y, x), entry in np.ndenumerate(H):
        root = view.call("sqrt", view.pi[x] / view.pi[y])
        yield "an entry of H_K", entry, "==", -generator[y, x] * root


@generators(
    "poisson-generator",
    title="Updates at Poisson times give an equation in imaginary time.",
    source=section("5"),
    statement="Updates at the Poisson rate nu give p' = nu*(K - I)*p. With p = Pi**(1/2)*psi, "
    "this is -psi' = H_K*psi, where H_K = nu*Pi**(-1/2)*(I - K)*Pi**(1/2).",
    hypotheses=["Pi = diag(pi) is positive", "at most 4 states"],
)
def poisson_generator(thorough: bool) -> Result:
    """The chance P_k of k updates obeys P_k' = nu*(P_(k-1) - P_k), for every k, and the sum of
    P_k*K**k*p then obeys the equation. The library's generator and Hamiltonian are compared with
    the formulas on chains in which every move is a symbol.
    """
    inquiry, most = Inquiry(), 4
    chance = read_number("exp(-nu*t)*(nu*t)**k")  # k! P_k
    positive = dict.fromkeys(("nu", "t"), "(0, inf)")
    inquiry.prove(f"{derivative(chance, 't')} == (k/t - nu)*{chance}", k="[0, inf)", **positive)
    inquiry.examine(_similar, map(general_chain, range(2, most + 1)))
    inquiry.examine(_generator, [WORKED], nu="3/2")
    return inquiry.result(IDENTITIES, domain=f"all chains of up to {most} states", status="proved")


def _symmetry(view: View, reversible: bool) -> Facts:
    H, flows = view.hamiltonian("1"), view.K * view.pi
    yield "H_K off the diagonal", H[~np.identity(len(H), dtype=bool)], "<=", 0
    yield "K pi", view.K @ view.pi, "==", view.pi
    yield "H_K sqrt(pi)", H @ each(partial(view.call, "sqrt"), view.pi), "~", 0
    if reversible:
        yield "a flow", flows, "==", flows.T
        yield "an entry of H_K", H, "~", H.T
    else:
        yield "the flow between the pure states", flows[-1, 0], "!=", flows[0, -1]
        yield "the corner of H_K", H[-1, 0], "!=", H[0, -1]


@generators(
    "symmetric-iff-reversible",
    title="That equation's matrix is symmetric just if the chain is reversible.",
    source=section("5"),
    statement="H_K is symmetric just if K is in detailed balance. Its entries off the diagonal "
    "are at most 0, and H_K*sqrt(pi) = 0.",
    hypotheses=["pi is positive"],
)
def symmetric_iff_reversible(thorough: bool) -> Result:
    """Proved for all values: two mirror entries of H_K are at most 0 and differ by a positive
    multiple of the difference of their flows, and term by term H_K*sqrt(pi) is a multiple of
    pi - K*pi. The library's H_K obeys the two equations to within 1e-25 on small annealers, which
    are reversible, and on small genetic algorithms, which are not.

    The converse is an addition to the report. H_K*sqrt(pi) = 0 holds on both sides, so it is no
    test of reversibility.
    """
    inquiry = Inquiry()
    # The moves k and back join two states of stationary probabilities a**2 and b**2.
    ranges = dict.fromkeys("ab", "(0, 1]") | {"k": "[0, 1]"}
    inquiry.prove("k*a/b - back*b/a == (k*a**2 - back*b**2)/(a*b)", back="[0, 1]", **ranges)
    inquiry.prove("-k*a/b <= 0 and (k*a/b)*a == k*a**2/b", **ranges)
    inquiry.examine(_symmetry, _annealers("1/2", "1/5")[: 8 if thorough else 4], reversible=True)
    inquiry.examine(_symmetry, cases.numeric_algorithms(False)[:3], reversible=False)
    return inquiry.result(ENCLOSED, domain="any two states of any chain", status="proved")


def _not_gibbs(view: View) -> Facts:
    flows, pi = view.K * view.pi, view.pi
    yield "the flow from 0|0 to 1|1", flows[3, 0], "==", view.number("19/9200")
    yield "the flow back", flows[0, 3], "==", view.number("349/64400")
    yield "pi(1|1) against Gibbs", pi[3], "!=", 1 / (1 + view["w"]) ** 2
    yield "pi(0|0)*pi(1|1) against pi(0|1)*pi(1|0)", pi[0] * pi[3], "!=", pi[1] * pi[2]


@generators(
    "ga-not-gibbs",
    title="A genetic algorithm need not be reversible, nor have a Gibbs law.",
    source=section("1 and 5"),
    statement="A genetic algorithm need not be reversible, nor have a Gibbs law as its pi.",
    hypotheses=[f"the witness is {EXAMPLE_W}, w = 1/2, mu = 1/10"],
)
def ga_not_gibbs(thorough: bool) -> Result:
    """The flows between 0|0 and 1|1 are 19/9200 and 349/64400. A Gibbs law of the summed energy,
    at any temperature, would make the two individuals independent, and under pi they are not.
    """
    inquiry = Inquiry()
    inquiry.examine(_not_gibbs, [WORKED])
    return inquiry.result(EXACT, domain="one witness", status="proved")


def _decay_rates(view: View, nu: str) -> Facts:
    *others, _ = view.eigenvalues(-view.generator(nu))
    floor = view.number(nu) * view.quantity("eps_d")
    yield "Re zeta", [zeta.real for zeta in others], ">=", floor
    yield "nu*(1 - slem)", view.quantity("gap") * view.number(nu), ">=", floor


@generators(
    "poisson-gap",
    title="In continuous time every mode decays at least at the rate nu*eps_d.",
    source=section("5 and 6"),
    statement="Each rate zeta = nu*(1 - lambda) has Re zeta >= nu*(1 - |lambda|) >= nu*eps_d.",
    hypotheses=["K = BA", "0 < mu <= 1/2"],
)
def poisson_gap(thorough: bool) -> Result:
    """The first inequality is proved for every complex lambda. The rates themselves are enclosed
    as eigenvalues of the generator, for algorithms that include a complex spectrum.
    """
    inquiry, real = Inquiry(), "(-inf, inf)"
    inquiry.prove("nu*(1 - x) >= nu*(1 - sqrt(x**2 + y**2))", nu="(0, inf)", x=real, y=real)
    algorithms = [*cases.numeric_algorithms(thorough)[1:], ga(ONE_BIT, 4, "1/50", w="1/2")]
    inquiry.examine(_decay_rates, algorithms, nu="3/2")
    return inquiry.result(ENCLOSED, domain="small algorithms at nu = 3/2")
