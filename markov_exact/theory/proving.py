"""`prove`, for statements that may call the report's closed forms by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from markov_exact.arithmetic.input.parser import defining
from markov_exact.proof.search import statements
from markov_exact.proof.search.statements import DEFAULT_BUDGET
from markov_exact.proof.verdict import Verdict
from markov_exact.theory import bounds

_FORMS = {name: x for name, x in vars(bounds).items() if isinstance(x, bounds.ClosedForm)}
_FORMS |= {"eps_d": bounds.overlap, "r_d": bounds.overlap_order, "c_d": bounds.overlap_constant}
FUNCTIONS = {name: form.formula for name, form in _FORMS.items()}


def prove(
    statement: Any,
    domain: Mapping[Any, Any] | None = None,
    *,
    hypotheses: Any = None,
    budget: int = DEFAULT_BUDGET,
) -> Verdict:
    """Prove or refute a statement about real numbers and integers.

    A rational statement in one real variable is always decided, unless it has a pole in the
    domain. Others may end undecided.

    Parameters
    ----------
    statement
        Text such as "0 < x*(1 - x) <= 1/4", with comparisons chained or joined by ``and``;
        a sympy relation; or a list of these. Text may call `factorial`, `binomial`, `harmonic`
        and the closed forms of `markov_exact.bounds`, as in "overlap(d, mu)".
    domain : optional
        The range of every variable: an interval such as "(0, 1/2]" or "[1, inf)", a run of
        integers such as "1..inf", a pair of closed ends, a sympy `Interval` or one number. An end
        may depend on other variables, as in "0..n". Without a domain, all range over the real
        line. The sign of a sympy symbol, and ``integer=True``, narrow its range.
    hypotheses : optional
        Comparisons, in the same forms as the statement, that leave out the points where they fail.
    budget : int
        How many steps each search may try before it gives up.

    Returns
    -------
    Verdict
        Proved, with a certificate; refuted, with a counterexample; or undecided, with a reason.

    Raises
    ------
    InputError
        If the statement or a range cannot be read, or the domain leaves out a variable.

    Examples
    --------
    >>> prove("1 - x <= exp(-x)").status
    'proved'
    >>> prove("binomial(n, k) <= 2**n", {"n": "1..inf", "k": "0..n"}).status
    'proved'
    >>> prove("n**2 <= 2**n", {"n": "1..inf"}).counterexample
    {'n': Exact(3, 1)}
    """
    with defining(FUNCTIONS):
        return statements.prove(statement, domain, hypotheses=hypotheses, budget=budget)
