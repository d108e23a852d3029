"""Prove or refute inequalities and identities on a box of real variables."""

from markov_exact.proof.search.statements import prove

__all__ = ["prove"]
