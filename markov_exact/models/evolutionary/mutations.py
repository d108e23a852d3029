"""Mutation operators for `EvolutionaryAlgorithm`.

An argument may be a formula in the length `L` and the parent's `energy`, or a function of that
energy.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from markov_exact.arithmetic.expression import ZERO, Expression, rational
from markov_exact.arithmetic.input.formula import for_user
from markov_exact.arithmetic.input.parameters import called, read_probability
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.errors import InputError, excerpt, unknown_name
from markov_exact.modelling.landscape_keys import whole_or_formula
from markov_exact.models.evolutionary.flips import (
    FixedFlips,
    Flips,
    IndependentFlips,
    PowerLawFlips,
    ResampledFlips,
)
from markov_exact.models.parameters import read_count, split_call

__all__ = ["Mutation", "flip", "heavy_tailed", "resampling", "standard"]

DEFAULT_RATE = "1/L"

_DEFAULTS = {"standard": DEFAULT_RATE, "resampling": DEFAULT_RATE, "flip": 1, "heavy_tailed": "3/2"}


@dataclass(frozen=True, repr=False)
class Mutation:
    """An operator by its `name`, with its `argument` as it was given, or None for the default."""

    name: str
    argument: Any = None

    @property
    def _is_function(self) -> bool:
        return callable(self.argument) and not hasattr(self.argument, "is_Symbol")

    @property
    def _formula(self) -> Expression:
        given = _DEFAULTS[self.name] if self.argument is None else self.argument
        return read_number(given, self.name)

    @property
    def takes_rate(self) -> bool:
        """Whether a model's `mu` may serve as its argument."""
        return self.argument is None and self.name in ("standard", "resampling")

    @property
    def is_adaptive(self) -> bool:
        """Whether it depends on the parent's energy."""
        return self._is_function or "energy" in self._formula.symbols

    def flips(self, L: int, energy: Expression) -> Flips:
        """Return the law of the flipped bits, for a parent of this length and energy."""
        if self._is_function:
            whole = whole_or_formula(energy)
            seen: Any = whole if isinstance(whole, int) else for_user(energy)
            number = read_number(called(self.argument, seen, self.name), self.name)
        else:
            number = self._formula.substitute({"L": rational(L), "energy": energy})
            assume(number, "defined")
            if "n" in number.symbols:
                raise InputError(
                    "A mutation does not know the step number n; give a schedule as the model's "
                    "mu, or write L for the length."
                )
        if self.name == "flip":
            return FixedFlips(L, read_count("k", number, 0, L))
        if self.name == "heavy_tailed":
            return PowerLawFlips(L, number)
        mu = read_probability(number)
        if self.name == "standard":
            return IndependentFlips(L, mu)
        if mu.exact() == ZERO:
            raise InputError("Resampling at rate 0 never ends; its limit is mutations.flip(1).")
        return ResampledFlips(L, mu)

    def __repr__(self) -> str:
        return f"{self.name}({'' if self.argument is None else excerpt(self.argument)})"


def standard(mu: Any = None) -> Mutation:
    """Flip each bit with probability `mu`: by default the model's `mu`, or else 1/L.

    Examples
    --------
    >>> from markov_exact import EvolutionaryAlgorithm, landscapes
    >>> best = standard("1/(L - energy + 1)")
    >>> EvolutionaryAlgorithm(landscapes.leading_ones(2), mutation=best).runtime().mean()
    Exact(5, 2)
    """
    return Mutation("standard", mu)


def resampling(mu: Any = None) -> Mutation:
    """Repeat `standard` mutation until some bit flips. The repeats cost no generation.

    Examples
    --------
    >>> import markov_exact as mx
    >>> rule = mx.mutations.resampling("1/4")
    >>> mx.EvolutionaryAlgorithm(mx.landscapes.onemax(4), mutation=rule).runtime().mean()
    Exact(9061573, 1202256)
    """
    return Mutation("resampling", mu)


def flip(k: Any = 1) -> Mutation:
    """Flip exactly `k` bits, chosen uniformly. With one bit it is randomised local search.

    Parameters
    ----------
    k
        A whole number, or a formula or function of the parent's energy, as for `standard`.

    Examples
    --------
    >>> import markov_exact as mx
    >>> rule = mx.mutations.flip(1)
    >>> mx.EvolutionaryAlgorithm(mx.landscapes.onemax(4), mutation=rule).runtime().mean()
    Exact(269, 48)
    """
    return Mutation("flip", k)


def heavy_tailed(exponent: Any = "3/2") -> Mutation:
    """Mutate at rate a/L, with a drawn from 1 to L/2 in proportion to ``a**-exponent``.

    Each offspring draws its own a.

    Examples
    --------
    >>> import markov_exact as mx
    >>> rule = mx.mutations.heavy_tailed(2)
    >>> mx.EvolutionaryAlgorithm(mx.landscapes.onemax(4), mutation=rule).runtime().mean()
    Exact(81362436, 7132015)
    """
    return Mutation("heavy_tailed", exponent)


def read_mutation(value: Any, _name: str = "mutation") -> Mutation:
    """Return a `Mutation`, or the one that a text such as ``"flip(2)"`` spells."""
    if isinstance(value, Mutation):
        return value
    if (call := split_call(value)) is None:
        raise InputError(
            f"mutation must come from mx.mutations, or be text such as 'flip(2)', not "
            f"{excerpt(value)}; for a rate that depends on the energy, use mutations.standard(f)."
        )
    if call[0] not in _DEFAULTS:
        raise unknown_name("mutation", call[0], _DEFAULTS)
    return Mutation(*call)
