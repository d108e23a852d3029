"""The `markov-exact` command."""

from markov_exact.cli.app import main

__all__ = ["main"]
