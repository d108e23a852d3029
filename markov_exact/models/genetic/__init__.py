"""The genetic algorithm as a Markov chain on ordered populations."""

from markov_exact.models.genetic.model import GeneticAlgorithm

__all__ = ["GeneticAlgorithm"]
