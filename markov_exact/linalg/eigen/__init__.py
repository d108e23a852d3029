"""Eigenvalues: rigorous enclosures, exact polynomials, and Krylov estimates."""
