"""Chains from a rule or a simulator, found by search from the start."""
