"""Methods for eigenvalues."""

from __future__ import annotations

from markov_exact.arithmetic.values import Number
from markov_exact.chains import spectrum
from markov_exact.chains.facade.base import ChainBase


class SpectrumMethods(ChainBase):
    """Methods for eigenvalues."""

    def slem(self, digits: int | None = None) -> Number:
        """Return the second-largest eigenvalue modulus, counted with multiplicity."""
        return spectrum.slem(self.operator, digits)

    def spectral_gap(self, digits: int | None = None) -> Number:
        """Return ``1 - slem()``, with `digits` correct digits however small it is."""
        return spectrum.spectral_gap(self.operator, digits)

    def relaxation_time(self, digits: int | None = None) -> Number:
        """Return ``1 / spectral_gap()``."""
        return spectrum.relaxation_time(self.operator, digits)
