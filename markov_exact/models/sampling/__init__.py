"""Seeded simulation of the classical models, for cross-checks and for sizes past exact reach."""

from markov_exact.models.sampling.large import LargeProblem
from markov_exact.models.sampling.results import Estimate, Sample
from markov_exact.models.sampling.simulate import sample

__all__ = ["Estimate", "LargeProblem", "Sample", "sample"]
