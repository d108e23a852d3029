"""`Reading`: what the user has said about a matrix."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from markov_exact.caching import cached_property
from markov_exact.chains.input.headings import plain_name
from markov_exact.errors import InputError, excerpt, unknown_name


@dataclass(frozen=True)
class Reading:
    """How the user wants a matrix read. With no `convention`, rows are taken unless in doubt."""

    convention: str | None = None
    normalize: bool = False
    absorbing: bool | Collection[Any] = False  # or the states that have no way out
    rates: bool = False

    @classmethod
    def of_rates(cls, convention: str | None) -> Reading:
        """Return the reading of rates, whose rows may have any sum or be empty."""
        return cls(convention, normalize=True, absorbing=True, rates=True)

    def as_rates(self) -> Reading:
        """Return this reading, for numbers that turn out to be rates."""
        if self.normalize and not self.rates:
            raise InputError(
                "The rates of a CTMC need not sum to 1; leave out normalize (--normalize)."
            )
        if self.named_ends:
            raise InputError("With rates, a state needs no way out; leave out absorbing (--end).")
        return self.of_rates(self.convention)

    def __post_init__(self) -> None:
        if self.convention is not None and str(self.convention) not in ("rows", "columns"):
            raise unknown_name("convention", self.convention, ["rows", "columns"])
        for name, lists in (("normalize", ()), ("absorbing", (list, tuple, set, frozenset))):
            if not isinstance(value := getattr(self, name), (int | np.bool_ | None, lists)):
                others = ", or a list of the states with no way out" * bool(lists)
                raise InputError(f"{name} must be True or False{others}, not {excerpt(value)}.")

    @property
    def by_columns(self) -> bool:
        return self.convention == "columns"

    @cached_property
    def named_ends(self) -> set[str]:
        """The states that `absorbing` lists, as text, which is all that a file knows of them."""
        ends = self.absorbing if isinstance(self.absorbing, Collection) else ()
        return set(map(plain_name, ends))

    def names_as_end(self, state: Any) -> bool:
        """Return whether the user has said that this state has no way out."""
        return bool(self.named_ends) and plain_name(state) in self.named_ends

    def as_ends(self, ends: list[Any]) -> str:
        """Return the advice that makes end states of some names in doubt."""
        if self.rates:
            return "If it is a state, give each end state a row, with a rate of 0 to itself."
        return (
            f"If it is a state, name the end states, as in absorbing={excerpt(ends)}, or give "
            "each a row in which it stays put."
        )
