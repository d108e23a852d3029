"""Refuse numbers that the words around them show to be something other than was asked for.

Any numbers pass for counts or rates, so only a heading or a title can tell that they are not.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from markov_exact.chains.input.headings import words
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.stochastic import RATES
from markov_exact.chains.input.sums import Cells
from markov_exact.errors import FormatError, excerpt

WEIGHT_WORDS = {"probability", "prob", "p", "proportion", "weight"}
WEIGHT_WORDS |= {"n", "count", "counts", "freq", "frequency"}
RATE_WORDS = {"rate", "rates", "hazard"}
_MAY_BE_RATES = {*RATE_WORDS, "intensity", "lambda", "λ", "mu", "q", "weight", "value"}
_NO_WEIGHTS = {"id", "index", "year", "month", "date", "period", "time", "duration"}
_NO_WEIGHTS |= {"days", "hours", "age", "cost", "price", "revenue", "reward"}
_DESCRIBING = {"name", "label", "event", "action", "transition", "reaction", "id", "index"}
_DESCRIBING |= {"description", "comment", "note", "notes", "unnamed"}
_SCALED = re.compile(
    r"(?i)[%‰]|(?<![a-z])(pct|(bps?|pp[mb]|log\d*|ln|ratio)(?![a-z]))|1 ?/ ?rate|\(fit\)"
    r"|per[ _]?(cent|mill|\d[\d,km]|k\b)|hundred|thousand|[mb]illion|basis[ _]p|[a-z] ?/ ?1,?00"
    r"|(?<![\d.])1e[-+]?\d|10 ?(\^|\*\*|⁻)|[x\N{MULTIPLICATION SIGN}] ?10"
)
_TIMES = re.compile(
    r"(?i)\b((mean|average|expected|median) (\w+ )?(time|stay|life|wait|second|minute|hour|day|week"
    r"|month|year)|(time|second|minute|hour|day|week|month|year)s? (between|until)|half.?life"
    r"|sojourn|duration|mt[bt][fr])"
)


def is_no_weight(heading: str) -> bool:
    """Return whether a heading names something other than how often a move is made."""
    found = set(words(heading))
    return bool(found & _NO_WEIGHTS) and found.isdisjoint({*WEIGHT_WORDS, "per"})


def require_weights(
    heading: str, comes_first: bool, cells: Callable[[], Cells], reading: Reading
) -> None:
    """Check the heading of a list's numbers. One that `comes_first` stands where an id would."""
    found = {word for word in words(heading) if not word.isdigit()}
    may_be_an_id = comes_first and found and found.isdisjoint(WEIGHT_WORDS)
    if reading.rates:
        if found and found.isdisjoint(_MAY_BE_RATES):
            raise FormatError(
                f"The column {excerpt(heading)} may hold no rates. If it does, head it 'rate'; "
                "the rate of a mean time t is 1/t."
            )
    elif found & RATE_WORDS and not cells().rows_are_laws():
        raise FormatError(f"The weights are headed as rates; rename them if they are not. {RATES}")
    elif (is_no_weight(heading) or may_be_an_id) and not cells().rows_are_laws():
        raise FormatError(
            f"The column {excerpt(heading)} may hold no weights. If it does, head it 'weight'; if "
            "each row is one observed transition, leave it out."
        )
    require_plain_rates([heading], reading)


def require_descriptions(headings: Iterable[str]) -> None:
    """Refuse a column beside rates that may give each its own unit or factor."""
    for heading in headings:
        if _DESCRIBING.isdisjoint(words(heading)):
            raise FormatError(
                f"The column {excerpt(heading)} may qualify the rates, which must share one unit; "
                "convert them if it does, and delete it or head it 'note'."
            )


def require_plain_rates(remarks: Iterable[str], reading: Reading) -> None:
    """Refuse rates that a heading or a title gives a scale, or calls times."""
    for remark in remarks if reading.rates else ():
        are_times = _TIMES.search(remark) and _MAY_BE_RATES.isdisjoint(words(remark))
        if are_times or _SCALED.search(remark):
            raise FormatError(
                f"By {excerpt(remark)}, the numbers may not be plain rates. Write a rate of 5% as "
                "0.05 and a mean time t as 1/t; then, or if they are rates, delete those words."
            )
