"""Simulated annealing as an exact Markov chain."""

from markov_exact.models.annealing.model import SimulatedAnnealing
from markov_exact.models.annealing.rules import Threshold

__all__ = ["SimulatedAnnealing", "Threshold"]
