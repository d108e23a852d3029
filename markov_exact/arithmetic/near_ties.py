"""Find the parts of a formula that sympy might misjudge.

Sympy takes signs, floors and maxima of irrational constants from rounded values, even while it
builds an expression: to it, ceil(exp(1e-1500)) is 1.
"""

from __future__ import annotations

from flint import arb

from markov_exact.arithmetic.balls import enclose
from markov_exact.arithmetic.expression import BRANCHES, Expression
from markov_exact.arithmetic.precision import MAX_EXTRA_BITS, working_precision

ROUGH_BITS = 400
_LONGEST_BITS = MAX_EXTRA_BITS // 10


def looks_like_zero(node: Expression) -> bool:
    """Return whether a node is a constant, other than a plain rational, whose ball holds zero."""
    if node.value is not None or node.symbols:
        return False
    with working_precision(ROUGH_BITS):
        return bool(enclose(node).contains(0))


def is_extreme(node: Expression) -> bool:
    """Return whether a node is a constant so long, large or small that balls might overlook it."""
    if node.value is not None:
        return bool(node.value.height_bits() > _LONGEST_BITS)
    if node.symbols:
        return False
    with working_precision(ROUGH_BITS):
        size, most = abs(enclose(node)), arb(2) ** _LONGEST_BITS
        return bool(size > most or 0 < size < 1 / most)


def is_irrational_branch(node: Expression) -> bool:
    """Return whether a node is an abs, ceil, floor, max or min with anything irrational in it."""
    parts = (x.is_field_operation or x.op in BRANCHES for x in node.walk())
    return node.op in BRANCHES and not all(parts)
