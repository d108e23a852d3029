"""Methods for propagation and mixing."""

from __future__ import annotations

from markov_exact.chains.facade.base import ChainBase


class MixingMethods(ChainBase):
    """Methods for propagation and mixing."""
