"""The four kinds of number. The kind that goes in decides the kind that comes out."""

from __future__ import annotations

from enum import Enum

from markov_exact.errors import InputError


class Kind(Enum):
    """What a chain's or an expression's numbers are."""

    RATIONAL = "rational"
    IRRATIONAL = "irrational"
    SYMBOLIC = "symbolic"
    FLOAT = "float"


def combined_kind(*kinds: Kind) -> Kind:
    """Return the kind of a result that depends on numbers of the given kinds."""
    if Kind.FLOAT in kinds and Kind.SYMBOLIC in kinds:
        raise InputError(
            "Floats and symbols cannot be mixed; write the floats as exact text, such as '0.1'."
        )
    for kind in (Kind.FLOAT, Kind.SYMBOLIC, Kind.IRRATIONAL):
        if kind in kinds:
            return kind
    return Kind.RATIONAL


def floats_among(*kinds: Kind) -> Kind:
    """Return what numbers add to a result's kind once their exact values are accounted for.

    Irrational energies may give rational chances, but a float still asks for floats.
    """
    return Kind.FLOAT if Kind.FLOAT in kinds else Kind.RATIONAL


def refuse_symbols(kind: Kind, what: str, instead: str = "") -> None:
    """Raise if there are symbols, in which `what` has no formula. `instead` is a second remedy."""
    if kind is Kind.SYMBOLIC:
        remedy = f"give them numbers, or {instead}" if instead else "give them numbers"
        raise InputError(f"{what} needs the values of the symbols; {remedy}.")
