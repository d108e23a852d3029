"""Readers and writers of chains and landscapes."""
