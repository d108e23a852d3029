"""The sharp test for a schedule on one landscape, by the theory of generalised annealing.

With ``beta = b log(1/mu)`` every transition probability lies between two constant multiples of a
power of mu, for 0 < mu <= 1/2. For such a chain, and a mu that falls steadily to 0, a well of depth
h is left for sure if the sum of ``mu**h`` diverges, and may hold the run for ever if it does not.
So failure tends to 0 exactly if the sum diverges for the deepest well that has a population without
an optimum at its bottom. Wells at other optima do not count, though they may be less stable.

Hajek (1988) proved this for annealers, the critical schedule included. Tsitsiklis (1989, "Markov
chains with rare transitions and simulated annealing") extends it to any such chain and any set of
desired states. Trouvé (1996) calls the class generalised annealing, and Cerf (1996) places
mutation and selection in it. Every transition is positive, so any start can reach any well.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.expression import ZERO, Expression, apply, symbol
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.series.scales import NotAPowerError
from markov_exact.arithmetic.signs import sign
from markov_exact.errors import InputError
from markov_exact.landscapes.landscape import Landscape
from markov_exact.models.genetic import GeneticAlgorithm

THEOREM = "Hajek's theorem, in the form of Tsitsiklis and Trouvé for generalised annealing"
_INEXACT = (
    "The sharp test needs b times each difference of energies to be an exact fraction; give them "
    "as text such as '0.1', or leave the landscape out."
)


class InexactExponentsError(InputError):
    """Floats or irrational numbers would be exponents of mu."""


class Convergence(NamedTuple):
    """The `conclusion` is true from every start if the `condition` `holds`, and else from none.

    `height` is the depth H of the deepest well without an optimum, and `failure_order` the exponent
    of mu in the stationary probability of failure. If that is 0, then H is `math.inf`.
    """

    conclusion: str
    condition: str
    holds: bool
    height: Any
    failure_order: Any
    theorem: str = THEOREM

    @property
    def status(self) -> str:
        """Either "converges" or "does not converge"."""
        return "converges" if self.holds else "does not converge"


def height_and_order(
    landscape: Landscape, M: int, b: Expression | None, crossover: Any = None
) -> tuple[Any, Any]:
    """Return the `height` and `failure_order` of `Convergence`. Without `b`, beta is fixed."""
    if Kind.FLOAT in (landscape.kind, b and b.kind):
        raise InexactExponentsError(_INEXACT)
    # A finite beta that stays fixed changes coefficients alone, so 0 stands for them all.
    beta = ZERO if b is None else -b * apply("log", symbol("mu"))
    chain = GeneticAlgorithm(landscape, M, "mu", beta, crossover).chain()
    try:
        failure = chain.stationary_orders().probability_outside("has_optimum")
    except NotAPowerError:
        raise InexactExponentsError(_INEXACT) from None
    return chain.critical_height(target="has_optimum"), failure.exponent


def convergence(
    landscape: Landscape, M: int, alpha: Expression, b: Expression | None, crossover: Any = None
) -> Convergence:
    """Return whether failure tends to 0 when mu falls as ``n**-alpha``."""
    height, order = height_and_order(landscape, M, b, crossover)
    if height == math.inf:
        condition, holds = "none: a stable population has no optimum", False
    else:
        condition = f"alpha <= 1/H = {1 / height}" if height else "any alpha, since H = 0"
        holds = sign(1 - alpha.exact() * to_fmpq(height)) >= 0
    return Convergence("failure tends to 0 on this landscape", condition, holds, height, order)
