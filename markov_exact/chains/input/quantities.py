"""Refuse numbers that the words around them show to be something other than was asked for.

Any numbers pass for counts or rates, so only words can tell that they are not. A heading of rates
must be understood whole. Titles and notes are free text, and can only be searched for known signs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.headings import times, words
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.stochastic import RATES
from markov_exact.chains.input.sums import ROUNDING, Cells
from markov_exact.errors import FormatError, excerpt

_COUNT_WORDS = {"weight", "weights", "n", "count", "counts", "freq", "frequency"}
WEIGHT_WORDS = {*_COUNT_WORDS, "probability", "prob", "p", "proportion"}
RATE_WORDS = {"rate", "rates", "hazard"}
_SURE_RATES = {*RATE_WORDS, "intensity", "intensities", "generator", "lambda", "λ", "mu", "μ", "q"}
_MAY_BE_RATES = {*_SURE_RATES, "weight", "value"}
_STATE_WORDS = {"state", "states", "status", "stage", "rating", "grade", "class", "name", "index"}
_HARMLESS = {*_MAY_BE_RATES, *_STATE_WORDS, "of", "ij", "matrix", "constant", "estimated"}
_HARMLESS |= {"transition", "transitions", "failure", "failures", "repair", "event", "events"}
_HARMLESS |= {"annual", "yearly", "monthly", "weekly", "daily", "hourly"}
_PAYOFFS = {"cost", "costs", "price", "revenue", "profit", "reward", "utility"}
_NO_WEIGHTS = {*_PAYOFFS, "id", "index", "year", "month", "date", "period", "time", "duration"}
_NO_WEIGHTS |= {"days", "hours", "minutes", "timestamp", "mtbf", "mttf", "mttr", "age", "distance"}
_NO_WEIGHTS |= {"day", "week", "quarter", "cycle", "step", "wave", "tenure"}

_UNIT = (
    "second|s|sec|minute|min|hour|h|hr|day|d|daily|week|wk|month|mo|quarter|qtr"
    "|year|y|yr|annum|annual|millisecond|ms"
)
# A unit with "per" or a slash before it, as in "1/h" but not "u/d", or with the power -1 after it.
_PER_TIME = re.compile(
    r"(?i)(?P<per>(?:\bper[ -]|(?:\b1 ?|(?<!\b[a-z]))/ ?)(?:(?:unit|mean|person|patient)[ -])?)?"
    rf"(?<![a-z])(?:{_UNIT}|time)(?(per)\b|(?:\^?-1\b|⁻¹))"
)
_BARE_UNIT = re.compile(rf"(?i)(?:{_UNIT})(?:s|ly)?")
_PLAIN_MARKS = re.compile(r"(?:[^\W\d]|[\s()\[\],.:\\>→-])*")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_SCALED = re.compile(
    r"(?i)[%‰]|(?<!as )\bper\b|percent|permil|\b(pct|bps?|pp[mb]|log\d+|ln|ratios?|(?-i:FITs?))\b"
    r"|hundred|thousand|[mb]illion|basis p|\blog(arithm|.rate|.scale)|\(log\)|1 ?/ ?rate|\binverse"
    r"|scaled|multipl[iy](ed|er|\b)|divided?\b|(?<![\w.])1?e[-+]\d|\b1e\d|10 ?(\^|\*\*|⁻)|'000"
    r"|(\b(x|in|times|units of|factor( of)?)|[*\N{MULTIPLICATION SIGN}]|[a-z] ?/) ?(1,?0|0\.0*1)"
)
_NO_RATES = re.compile(
    r"(?i)\b((?<!continuous.)times?(?!.homog)|(?<!\d )(second|minute|hour|day|week|month|year)s"
    r"|(mean|average|expected|median) (\w+ )?(stay|life|wait)\w*|half.?life|sojourn|duration"
    r"|mt[bt][fr]|probabilit(y|ies)|counts)\b"
)
_BRACKETED_UNIT = re.compile(r"(?i)\brates? ?[(\[][^)\]]*[)\]]")
_WEIGHTS = re.compile(r"(?i)\bweights?\b")
_RATES = re.compile(r"(?i)\b(rates?|hazards?|intensit(y|ies)|lambda|mean times?)\b")
_CHANCES = re.compile(
    r"(?i)prob(s?\b|ab)|\b(chance|proportion|share|fraction|risk)s?\b|^pr?( \w+|\(.*\))?$"
)
_PERCENT = re.compile(r"(?i)(?<![\d ]) ?%|\b(per ?cent(ages?)?|pct)\b")


def is_no_weight(heading: str) -> bool:
    """Return whether a heading names something other than how often a move is made."""
    found = set(words(heading))
    is_other = bool(found & _NO_WEIGHTS) and found.isdisjoint({*WEIGHT_WORDS, "per"})
    return is_other or not found.isdisjoint({"cumulative", "cum", "log"})


def is_quantity(name: Any) -> bool:
    """Return whether the name of a row or a column is more like a quantity's than a state's.

    >>> is_quantity("Cost (EUR)"), is_quantity("Year"), is_quantity("Year 2")
    (True, True, False)
    """
    found = words(name) if isinstance(name, str) else []
    return not _PAYOFFS.isdisjoint(found) or " ".join(found) in _NO_WEIGHTS


def check_heading(
    heading: str, comes_first: bool, cells: Callable[[], Cells], reading: Reading
) -> None:
    """Check the heading of a table's numbers. One that `comes_first` stands where an id would."""
    found = {word for word in words(heading) if not word.isdigit()}
    is_unknown = found and found.isdisjoint(WEIGHT_WORDS)
    may_be_an_id = is_unknown and (comes_first or _may_number(cells().weights))
    if reading.rates:
        if heading and not heading.isdigit():  # a year, or pandas' number for a column
            _require_understood(heading, _MAY_BE_RATES)
    elif found & {*RATE_WORDS, "intensity", "lambda"} and not (
        cells().rows_are_laws() and cells().has_loops()
    ):
        raise FormatError(f"The weights are headed as rates; rename them if they are not. {RATES}")
    elif (is_no_weight(heading) or may_be_an_id) and not cells().rows_are_laws():
        raise FormatError(
            f"The column {excerpt(heading)} may hold no weights. If it does, head it 'weight'; if "
            "it is cumulative, take differences; if each row is one observed transition, leave it "
            "out."
        )
    elif reading.normalize and heading and found.isdisjoint(_COUNT_WORDS):
        # In any language, small numbers with none for staying put may be the chances of leaving.
        may_leave = not cells().has_loops() and cells().row_sums().max(initial=0) < 1
        if may_leave or _is_said(_CHANCES, heading) or _is_said(_PERCENT, heading):
            _require_laws(heading, cells())


def _may_number(weights: Array) -> bool:
    """Return whether numbers are a run of integers, in any order, as those of records are."""
    run = np.unique(weights)
    return len(run) == len(weights) > 2 and run[0] % 1 == 0 and bool(np.all(np.diff(run) == 1))


def check_corner(corner: str) -> None:
    """Check words on a matrix of rates that head either its states or its numbers."""
    found = words(corner)
    is_of_states = not found or found[-1] in _STATE_WORDS or bool(times(found[-1]))
    is_of_states = is_of_states or found == ["unnamed", "0"]
    if not is_of_states or not _SURE_RATES.isdisjoint(found):
        _require_understood(re.sub(r"(?i)/(?= ?to\b)", " ", corner), _MAY_BE_RATES | _STATE_WORDS)


def check_remarks(
    remarks: Sequence[str], heading: str, cells: Callable[[], Cells], reading: Reading
) -> None:
    """Check the titles and comments of a table, whose numbers may also have a `heading`."""
    are_weights = _COUNT_WORDS.intersection(words(heading)) or any(map(_WEIGHTS.search, remarks))
    if reading.rates:
        for remark in remarks:
            _require_plain_rates(remark, heading)
    elif reading.normalize and not are_weights:
        for remark in remarks:
            _require_weights(remark, cells)


def _spaced(text: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", text)


def _without_units(text: str) -> str:
    """Put "rate" for each "per hour" and its like, which says as much."""
    return _PER_TIME.sub(" rate ", re.sub(r"(?i)\btime unit|\bunit of time", "rate", _spaced(text)))


def _require_understood(heading: str, needed: set[str], remedy: str = "head it 'rate'") -> None:
    """Refuse a heading of rates unless it has one of the `needed` words, and only harmless ones."""
    rest = _without_units(heading)
    rest = rest if "2000" in rest else _YEAR.sub("", rest)
    found = {word for word in words(rest) if not times(word)}
    if not found.isdisjoint(_SURE_RATES):  # "rate_hr" is per hour, but "rate (hours)" may be a time
        found = {word for word in found if word[-1] == "s" or not _BARE_UNIT.fullmatch(word)}
    if found - _HARMLESS or found.isdisjoint(needed) or not _PLAIN_MARKS.fullmatch(rest):
        raise _no_plain_rates(heading, remedy)


def _require_plain_rates(remark: str, heading: str) -> None:
    rest = _without_units(remark)
    is_of_rates = not _SURE_RATES.isdisjoint(words(f"{rest} {_without_units(heading)}"))
    if _SCALED.search(rest) or (_NO_RATES.search(rest) and not is_of_rates):
        raise _no_plain_rates(remark, "delete those words")
    if unit := _BRACKETED_UNIT.search(remark):
        _require_understood(unit[0], _MAY_BE_RATES, "delete those words")


def _require_weights(remark: str, cells: Callable[[], Cells]) -> None:
    """A title may speak of other things, so the numbers must look like what it calls them."""
    largest = 100 if _is_said(_PERCENT, remark) else int(_is_said(_CHANCES, remark))
    if largest and cells().weights.max(initial=0) <= largest:
        _require_laws(remark, cells())
    if "cumulative" in words(remark) and not cells().rows_are_laws():
        raise FormatError(
            f"By {excerpt(remark)}, the numbers may be running sums; take their differences, or if "
            "they are not, delete that word."
        )
    if _is_said(_RATES, remark) and not (cells().has_loops() or cells().rows_are_laws()):
        raise FormatError(
            f"By {excerpt(remark)}, the weights may be rates or times; if they are not, delete "
            f"those words. {RATES}"
        )


def _no_plain_rates(text: str, remedy: str) -> FormatError:
    return FormatError(
        f"By {excerpt(text)}, the numbers may not be plain rates. Write a rate of 5% as 0.05, "
        f"one of 3 per 1000 as 0.003, and a mean time t as 1/t; then, or if they are, {remedy}."
    )


def _is_said(kind: re.Pattern[str], text: str) -> bool:
    """Return whether words call the numbers of that `kind`, and do not call them weights too."""
    is_of_weights = not _COUNT_WORDS.isdisjoint(words(text))
    return bool(kind.search(_spaced(text))) and not is_of_weights


def _require_laws(text: str, cells: Cells) -> None:
    """Dividing by the sums mends the rounding of probabilities, and would hide any other fault."""
    if np.isnan(cells.weights).any() or cells.transposed().rows_are_laws():
        return  # formulas have no rough sums, and the direction is asked about elsewhere
    sums, counts = np.bincount(cells.rows, cells.weights), np.bincount(cells.rows)
    for unit, steps in ((1, (0.1, 0.01)), (100, (1,))):
        fitting = (x for x in steps if np.allclose(cells.weights / x, (cells.weights / x).round()))
        slack = np.maximum(ROUNDING * unit, 0.499 * next(fitting, 0) * counts)
        # The shares of all observed moves, which sum to 1 over the whole table, are true weights.
        is_joint = counts.max(initial=0) > 1 and abs(sums.sum() / unit - 1) <= ROUNDING
        if is_joint or np.all((sums == 0) | (np.abs(sums - unit) <= slack)):
            return
    worst = sums[np.argmax((sums != 0) * np.abs(sums / (100 if sums.max() > 2 else 1) - 1))]
    raise FormatError(
        f"Under {excerpt(text)}, the numbers may be probabilities, but those out of a state sum to "
        f"{worst:g}, which is more than rounding. Add any that is missing, such "
        "as that of staying put; to rescale them all the same, put 'weight' in their heading "
        "or title."
    )
