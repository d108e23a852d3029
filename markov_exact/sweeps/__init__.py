"""The registry of named quantities, and sweeps of them over grids of parameters."""
