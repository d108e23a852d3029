"""The two positive matrices made from the Hamiltonian, and what Hopf's bound says of its gap."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_mat

from markov_exact.arithmetic.arithmetics import Arithmetic, Array, Scalar
from markov_exact.arithmetic.balls import power as ball_power
from markov_exact.arithmetic.evaluation import (
    Inputs,
    evaluate,
    evaluate_expression,
    evaluate_number,
    exact_arithmetic,
)
from markov_exact.arithmetic.expression import PI, Expression
from markov_exact.arithmetic.input.parameters import constant_sign
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.precision import read_digits
from markov_exact.arithmetic.signs import is_zero, sign
from markov_exact.arithmetic.values import Number, publish_array
from markov_exact.caching import cached_property
from markov_exact.errors import InputError, TooLargeError
from markov_exact.limits import require_affordable, whole_number
from markov_exact.linalg.eigen.enclosures import enclose_eigenvalues, entries_of, falling
from markov_exact.linalg.matrices import multiply
from markov_exact.linalg.row_pairs import contraction
from markov_exact.models.quantum.hamiltonian import Hamiltonian
from markov_exact.models.quantum.spectrum import from_balls, lowest_heights

_MOST_POWER = 10_000


class PositiveMatrix(ABC):
    """A symmetric function G of the Hamiltonian, whose top eigenvector is the ground state."""

    hamiltonian: Hamiltonian
    inputs: Inputs
    _least_sign: int  # the sign of the smallest entry
    # Whether floats would lose digits in the entries.
    _cancels = True

    @abstractmethod
    def _entries(self, arithmetic: Arithmetic) -> Array: ...

    @abstractmethod
    def _gap_from(self, ratio: arb, balls: Arithmetic) -> arb:
        """Return the gap at which the top two eigenvalues of G would have this `ratio`."""

    def _require_products(self, count: int, arithmetic: Arithmetic) -> None:
        size = self.hamiltonian.size
        require_affordable(
            f"A full matrix function of {self.hamiltonian.L} spins",
            memory=6 * arithmetic.entry_bytes * size**2,
            seconds=count * size**3 * arithmetic.entry_seconds / 20,
            way_out="use fewer spins",
        )

    def _of_entries(self, formula: Callable[[Array, Any], Scalar], digits: int | None) -> Number:
        return evaluate_number(
            lambda a: formula(self._entries(a), a), self.inputs, digits, cancels=self._cancels
        )

    def _in_balls(
        self, formula: Callable[[Arithmetic], arb], digits: int | None, zero: Callable[[], bool]
    ) -> Number:
        """Return a result that needs roots or logarithms, and is 0 exactly if ``zero()``."""
        self.hamiltonian.require_numbers()
        return from_balls(lambda a: [formula(a)], lambda: [zero()], self.inputs, digits)[0]

    def _from_hopf(self, formula: Callable[[Arithmetic], arb], digits: int | None) -> Number:
        """Return a lower bound on the gap. It is 0 where an entry is, and positive otherwise."""
        if self._has_zero():
            return self._in_balls(lambda _: arb(0), digits, lambda: True)
        return self._in_balls(formula, digits, lambda: False)

    def _has_zero(self) -> bool:
        if self._least_sign < 0:
            raise InputError(
                "The matrix has a negative entry, so Hopf's bound does not apply; "
                "take a shift c of at least the highest energy."
            )
        return self._least_sign == 0

    def matrix(self, digits: int | None = None) -> Array:
        """Return G."""
        return publish_array(evaluate(self._entries, self.inputs, digits, cancels=self._cancels))

    def is_positive(self) -> bool:
        """Return whether every entry is above 0, decided exactly."""
        return self._least_sign > 0

    def smallest_entry(self, digits: int | None = None) -> Number:
        """Return the smallest entry."""
        return self._of_entries(lambda matrix, a: a.smallest(matrix), digits)

    def largest_entry(self, digits: int | None = None) -> Number:
        """Return the largest entry."""
        return self._of_entries(lambda matrix, a: a.largest(matrix), digits)

    def hopf_kappa(self, digits: int | None = None) -> Number:
        """Return the largest ratio of two entries of one row or column; inf if an entry is 0."""
        read_digits(digits)
        return math.inf if self._has_zero() else self._of_entries(contraction.hopf_kappa, digits)

    def hopf_bound(self, digits: int | None = None) -> Number:
        """Return ``(kappa - 1) / (kappa + 1)``, which is at least `eigenvalue_ratio`."""
        if self._has_zero():
            return evaluate_number(lambda a: a.number(1), self.inputs, digits)
        return self._of_entries(contraction.hopf_bound, digits)

    def eigenvalue_ratio(self, digits: int | None = None) -> Number:
        """Return the second-largest modulus of an eigenvalue over the largest, from G's entries."""

        def ratio(balls: Arithmetic) -> arb:
            moduli = falling(map(abs, enclose_eigenvalues(self._entries(balls))))
            return moduli[1] / moduli[0]

        def has_rank_one() -> bool:
            matrix = self._entries(exact_arithmetic(self.inputs))
            # For a symmetric matrix, the sum of the products of two eigenvalues' squares.
            square = matrix @ matrix
            return is_zero(square.trace() ** 2 - (square * square).sum())

        return self._in_balls(ratio, digits, has_rank_one)

    def gap_bound(self, digits: int | None = None) -> Number:
        """Return the lower bound on the energy gap that `hopf_bound` gives; 0 if an entry is."""
        return self._from_hopf(
            lambda a: self._gap_from(contraction.hopf_bound(self._entries(a), a), a), digits
        )


class ImaginaryTime(PositiveMatrix):
    """``exp(-tau H)``. Its `gap_bound` is ``log((kappa + 1) / (kappa - 1)) / tau``."""

    def __init__(self, hamiltonian: Hamiltonian, tau: Any) -> None:
        hamiltonian.require_numbers()
        given = read_number(tau, "tau")
        if constant_sign(given) != 1:
            raise InputError(f"tau must be a positive number, not {given}.")
        self.hamiltonian, self.tau = hamiltonian, given.exact()
        self.inputs = Inputs.of(hamiltonian.inputs, given, PI)
        self._least_sign = int(not hamiltonian.is_diagonal)  # single flips connect all strings

    def _entries(self, arithmetic: Arithmetic) -> Array:
        if arithmetic.is_exact:
            raise TooLargeError("A matrix exponential has no exact form; ask for digits.")
        self._require_products(30, arithmetic)
        lowest, tau = self.hamiltonian.landscape.levels[0], arithmetic.number(self.tau)
        exponent = self.hamiltonian.entries(arithmetic, lowest) * -tau
        if self.hamiltonian.is_diagonal:
            np.fill_diagonal(exponent, [entry.exp() for entry in exponent.diagonal()])
        else:
            exponent = entries_of(arb_mat(exponent.tolist()).exp())
        return np.asarray(exponent * (-tau * arithmetic.number(lowest)).exp())

    def _gap_from(self, ratio: arb, balls: Arithmetic) -> arb:
        return -ratio.log() / balls.number(self.tau)

    def __repr__(self) -> str:
        return f"<exp(-tau H): L={self.hamiltonian.L}, tau={self.tau}>"


class ShiftedPower(PositiveMatrix):
    """``(c - H)**power``. Its `gap_bound` is ``(c - h0) (1 - hopf_bound**(1 / power))``.

    The closed forms hold for ``power = L``, ``0 < gamma <= gamma0`` and ``c >= max E + gamma0``.
    They are evaluated outside that range too, where they may be false.
    """

    def __init__(self, hamiltonian: Hamiltonian, c: Any, power: int | None, gamma0: Any) -> None:
        self.hamiltonian, self._levels = hamiltonian, hamiltonian.landscape.levels
        ceiling = hamiltonian.gamma if gamma0 is None else read_number(gamma0, "gamma0")
        shift = self._levels[-1] + ceiling if c is None else read_number(c, "c")
        self.gamma0, self.c = ceiling.exact(), shift.exact()
        self.power = whole_number(
            "power", hamiltonian.L if power is None else power, 0, _MOST_POWER
        )
        self.inputs = Inputs.of(hamiltonian.inputs, shift, ceiling)
        self._cancels = constant_sign(self.c - self._levels[-1]) == -1

    def _entries(self, arithmetic: Arithmetic) -> Array:
        self._require_products(2 * self.power.bit_length(), arithmetic)
        base = -self.hamiltonian.entries(arithmetic, self.c)
        result = base if self.power else arithmetic.identity(len(base))
        for bit in f"{self.power:b}"[1:]:
            result = multiply(result, result, arithmetic)
            result = multiply(result, base, arithmetic) if bit == "1" else result
        return result

    @cached_property
    def _least_sign(self) -> int:  # type: ignore[override]
        if constant_sign(self.c - self._levels[-1]) == 1:
            # A walk may wait anywhere, so it only has to be long enough to flip every bit.
            return int(self.power >= self.hamiltonian.L and not self.hamiltonian.is_diagonal)
        exact = exact_arithmetic(self.inputs)
        return sign(exact.smallest(self._entries(exact)))

    def _top(self, balls: Arithmetic) -> arb:
        """Return c - h0."""
        return balls.number(self.c - self._levels[0]) - lowest_heights(self.hamiltonian, 1)[0]

    def _gap_from(self, ratio: arb, balls: Arithmetic) -> arb:
        return self._top(balls) * (1 - ball_power(ratio.nonnegative_part(), 1 / arb(self.power)))

    @property
    def _floor(self) -> Expression:
        L = self.hamiltonian.L
        floor: Expression = math.factorial(L) * self.hamiltonian.gamma**L
        return floor

    @property
    def _ceiling(self) -> Expression:
        L = self.hamiltonian.L
        ceiling: Expression = (self.c - self._levels[0] + L * self.gamma0) ** L
        return ceiling

    def simple_gap_bound(self, digits: int | None = None) -> Number:
        """Return ``2 (c - h0) / (power (kappa + 1))``, which is at most `gap_bound`."""
        return self._from_hopf(
            lambda a: self._top(a) * contraction.hopf_gap(self._entries(a), a) / self.power, digits
        )

    def entry_floor(self, digits: int | None = None) -> Number:
        """Return ``L! gamma**L``, the entry between a string and its complement."""
        return evaluate_expression(self._floor, digits, self.inputs)

    def entry_ceiling(self, digits: int | None = None) -> Number:
        """Return ``U = (c - min E + L gamma0)**L``, a bound on every entry."""
        return evaluate_expression(self._ceiling, digits, self.inputs)

    def kappa_ceiling(self, digits: int | None = None) -> Number:
        """Return ``U / (L! gamma**L)``, a bound on kappa."""
        read_digits(digits)
        if self.hamiltonian.is_diagonal:
            return math.inf
        return evaluate_expression(self._ceiling / self._floor, digits, self.inputs)

    def morita_nishimori_bound(self, digits: int | None = None) -> Number:
        """Return ``2 (c - h0) L! gamma**L / (L U)``. Hopf's bound alone does not prove it."""
        factor = 2 * self._floor / (self.hamiltonian.L * self._ceiling)
        return self._in_balls(
            lambda a: self._top(a) * a.number(factor), digits, lambda: self.hamiltonian.is_diagonal
        )

    def __repr__(self) -> str:
        return f"<(c - H)**{self.power}: L={self.hamiltonian.L}, c={self.c}>"
