"""Plot chains, distributions, runs and sweeps.

Each function draws on `ax`, or else on a new figure one journal column wide, and returns the Axes.
"""

from markov_exact.plots.bars import distribution
from markov_exact.plots.graphs import graph, spanning_tree
from markov_exact.plots.lines import curves
from markov_exact.plots.names import Math
from markov_exact.plots.regions import guarantees
from markov_exact.plots.results import comparison, run, sweep, tracking
from markov_exact.plots.spectra import eigenvalues, gap_bounds, quantum_gap
from markov_exact.plots.style import DOUBLE_COLUMN, SINGLE_COLUMN, panels, save

__all__ = [
    "DOUBLE_COLUMN",
    "SINGLE_COLUMN",
    "Math",
    "comparison",
    "curves",
    "distribution",
    "eigenvalues",
    "gap_bounds",
    "graph",
    "guarantees",
    "panels",
    "quantum_gap",
    "run",
    "save",
    "spanning_tree",
    "sweep",
    "tracking",
]
