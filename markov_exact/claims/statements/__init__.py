"""Statements about a model over ranges of its parameters: what a claim file says."""

from markov_exact.claims.statements.checking import check

__all__ = ["check"]
