"""Quantum annealing in a transverse field."""

from markov_exact.models.quantum.model import QuantumAnnealing

__all__ = ["QuantumAnnealing"]
