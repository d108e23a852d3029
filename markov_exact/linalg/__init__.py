"""Solvers, eigenvalue enclosures and compiled kernels. They know nothing of states or models."""
