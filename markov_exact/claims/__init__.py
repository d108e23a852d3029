"""Verdicts, the prover, claim files and the catalogue."""
