"""Methods for hitting, absorption and rewards."""

from __future__ import annotations

from markov_exact.chains.facade.base import ChainBase


class PassageMethods(ChainBase):
    """Methods for hitting, absorption and rewards."""
