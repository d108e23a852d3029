"""Arithmetics of leading terms and of Taylor models."""
