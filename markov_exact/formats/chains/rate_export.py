"""`RateExport`: the rates of a chain in continuous time, for the writers of model checkers."""

from __future__ import annotations

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.input.parser import parse_expression
from markov_exact.arithmetic.kinds import Kind
from markov_exact.chains.continuous.chain import ContinuousChain
from markov_exact.formats.chains.export import Export, rational_text
from markov_exact.formats.fields import distinct
from markov_exact.formats.notes import Note


class RateExport(Export):
    """The rates, row by row. Model checkers need a loop on a state with no way out."""

    model_type = "CTMC"

    def __init__(self, chain: ContinuousChain, lossy: bool) -> None:
        operator, rates = chain.operator.exact, chain.operator.exact.with_end_loops()
        self.chain, self.size, self.lossy, self.symbols = chain, operator.size, lossy, {}
        self.rows, self.columns, self.doubles = rates.rows(), rates.indices, None
        is_float = operator.kind is Kind.FLOAT
        self._facts = Note(to_float=is_float)
        if operator.scales is None:
            formulas, codes = distinct(rates.data.tolist())
            texts = [self.number_text(FUNCTIONS.number(x).to_sympy()) for x in formulas]
        else:
            scales = np.where(self.rows == self.columns, 1, operator.scales[self.rows])
            pairs, codes = distinct(list(zip(rates.data.tolist(), scales.tolist(), strict=True)))
            values = [fmpq(*pair) for pair in pairs]
            if is_float and all(map(_is_double, values)):
                self.doubles, self._facts = np.array(values, float)[codes], Note(floats=True)
                return
            texts = list(map(rational_text, values))
        texts, merged = distinct(texts)
        self._table = texts, merged[codes]

    def exit_rates(self, table: list[str]) -> list[str]:
        values = FUNCTIONS.array([parse_expression(text) for text in table])
        ends = np.flatnonzero(np.diff(self.rows)) + 1
        rows, codes = distinct([tuple(row.tolist()) for row in np.split(self.codes, ends)])
        totals = (values[list(row)].sum() for row in rows)
        texts = [
            self.number_text(x.to_sympy()) if x.value is None else rational_text(x.value)
            for x in totals
        ]
        return [texts[code].replace("**", "^").replace(" ", "") for code in codes]


def _is_double(value: fmpq) -> bool:
    return bool(fmpq(2) ** -1022 <= value < fmpq(2) ** 1023 and to_fmpq(float(value)) == value)
