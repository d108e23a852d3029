"""Tell a list of transitions from a matrix, and find its sources, targets and weights."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.end_states import EndStates
from markov_exact.chains.input.headings import (
    Order,
    lateness,
    order_of,
    plain_name,
    says_targets_first,
    time_of,
    typed_names,
    words,
)
from markov_exact.chains.input.layout import require_direction
from markov_exact.chains.input.quantities import (
    RATE_WORDS,
    WEIGHT_WORDS,
    check_heading,
    check_remarks,
    is_no_weight,
)
from markov_exact.chains.input.reading import Reading
from markov_exact.chains.input.stochastic import NORMALIZE
from markov_exact.chains.input.sums import ROUNDING, Cells, rough_numbers
from markov_exact.errors import FormatError, excerpt

_MOST_COLUMNS = 40
_FLOAT_NOISE = 1e-12
_SURE_ENDS = {"from", "to", "source", "target", "src", "dst", "origin", "destination", "state"}
_WHOLE = re.compile(r"-?[0-9]+")
_OPERATOR = re.compile(r"[-+*/^(]")
_NUMBER = re.compile(r"[-+]?[.,]?[0-9][0-9.,/\s]*(?:[eE][-+]?[0-9]+)?\s*%?")


class Ends(NamedTuple):
    """The columns of the sources and the targets, and whether headings say which is which."""

    source: int
    target: int
    is_directed: bool


def find_ends(
    headings: list[str], column: Callable[[int], Iterable[Any]], height: int
) -> Ends | None:
    """Return the two columns that hold states, if the table is a list of transitions.

    `column` gives the distinct cells of one. Without a header, the `headings` are all empty.
    """
    if len(headings) > _MOST_COLUMNS or _repeats_header(headings, column(0), height):
        return None
    headed = [j for j, heading in enumerate(headings) if heading or not any(headings)]
    time = [time_of(heading) for heading in headings]
    timed_words = {word for j in headed if time[j] is not None for word in words(headings[j])}
    # "state" beside "next state" is an end as surely as "from" is.
    is_end = {j: bool(headings[j]) and timed_words >= set(words(headings[j])) for j in headed}
    names = {j: found for j in headed if (found := _names(column(j), is_end[j]))}
    order = [each or 0 for each in time]

    def evidence(pair: tuple[int, int]) -> tuple[int, bool, float] | None:
        i, j = pair
        both, shared = names[i] | names[j], len(names[i] & names[j])
        apart, numbers = abs(order[i] - order[j]), len(list(filter(_NUMBER.fullmatch, both)))
        is_named = apart > 0 and is_end[i] and is_end[j]
        if is_named and (not numbers or sum(is_end.values()) == 2):
            fits = shared > 0 or numbers in (0, len(both))
        elif not numbers:  # in a square table, words may be formulas
            may_be_formulas = height <= len(headed) and any(map(_OPERATOR.search, both))
            fits = shared > 0 and (
                apart > 0 or (max(len(headed), height) > 2 and not may_be_formulas)
            )
        else:  # numbers serve as states if they recur, in more rows than a matrix would have
            recur = shared > 0 and height > max(len(names[i]), len(names[j]), len(headed))
            fits = recur and any(headings) and (apart > 0 or [i, j] == headed[:-1])
        return (apart, not numbers, shared / len(both)) if fits else None

    pairs = {pair: signs for pair in combinations(names, 2) if (signs := evidence(pair))}
    ends = _in_order(headings, *max(pairs, key=pairs.__getitem__)) if pairs else None
    if any(headings) and height == len(headed):
        return _in_a_square(headings, {j: _names(column(j), True) for j in headed}, ends)
    return ends


def _in_order(headings: list[str], left: int, right: int) -> Ends:
    order = order_of(headings[left], headings[right])
    if order is Order.BACKWARD:
        return Ends(right, left, is_directed=True)
    return Ends(left, right, is_directed=order is Order.FORWARD or not any(headings))


def _in_a_square(headings: list[str], cells: dict[int, set[str]], ends: Ends | None) -> Ends | None:
    """As many rows of numbers as headings fit a matrix too, whose states may be New and Old."""
    if not all(all(map(_NUMBER.fullmatch, column)) for column in cells.values()):
        return ends
    pair = list(cells)[:2] if ends is None else ends[:2]
    if ends is not None and any(_SURE_ENDS.intersection(words(headings[j])) for j in pair):
        return ends
    states = [name for j in pair for name in cells[j]]
    if (ends is None and len(cells) != 3) or not all(map(_WHOLE.fullmatch, states)):
        return None
    *_, last = (j for j in cells if j not in pair or len(cells) == 2)
    hints = set(words(headings[last])).intersection({*WEIGHT_WORDS, *RATE_WORDS, "value"})
    if any(len(word) > 1 for word in hints):
        first, second = (lateness(headings[j]) for j in pair)
        return ends or Ends(pair[0], pair[1], is_directed=first < second)
    largest = [rough_numbers(list(names)).max(initial=0) for names in (states, cells[last])]
    if ends is not None or hints or largest[0] <= len(cells) < largest[1]:
        raise FormatError(
            f"The table under {excerpt([headings[j] for j in cells])} fits two readings. For a "
            "matrix of those states, name its rows too; for a list of transitions, head its "
            'columns "from", "to" and "weight".'
        )
    return None


def _repeats_header(headings: list[str], first: Iterable[Any], height: int) -> bool:
    """Return whether the first column names most of the others, each once, as in a matrix."""
    side, top = _names(first, takes_any=True), set(map(plain_name, headings[1:]))
    return len(side) == height and 2 * len(side & top) >= len(top) > 1


def _names(cells: Iterable[Any], takes_any: bool) -> set[str]:
    """Return the names in a column. It has none if it holds a fraction, unless it `takes_any`."""
    names = set()
    for name in map(plain_name, cells):
        if not takes_any and _NUMBER.fullmatch(name) and not _WHOLE.fullmatch(name):
            return set()
        names.add(name)
    return names - {"", "nan"}


def number_ends(sources: list[Any], targets: list[Any]) -> tuple[list[Any], Array, Array]:
    """Return the states, and the position among them of each of two columns' distinct cells."""
    both, types = sources + targets, [set(map(type, cells)) for cells in (sources, targets)]
    if types[0] != types[1] and {str, float} & (types[0] | types[1]):  # as after a shift()
        both = typed_names(list(map(plain_name, both)))
    names = list(dict.fromkeys(both))
    names = sorted(names) if all(type(name) is int for name in names) else names
    position = {name: i for i, name in enumerate(names)}
    places = np.fromiter(map(position.__getitem__, both), np.int64, len(both))
    return names, places[: len(sources)], places[len(sources) :]


def find_weights(
    headings: list[str],
    ends: Ends,
    edges: tuple[Array, Array],
    names: Sequence[Any],
    column: Callable[[int], Sequence[Any]],
    rough: Callable[[int], Array],
    reading: Reading,
    remarks: Sequence[str] = (),
) -> int | None:
    """Return the column of weights, or None for a random walk, once the direction is sure.

    `edges` has the positions among `names` of each row's ends. `column` gives the cells of one,
    and `rough` gives them as floats.
    """
    others = [j for j, x in enumerate(headings) if j not in ends[:2] and (x or not any(headings))]
    EndStates(names, *(edges[::-1] if reading.by_columns else edges), reading).check_list()
    if reading.rates and len(others) != 1:
        # No sums can tell which column is meant, or what another says of each rate.
        raise FormatError(
            "Give just three columns: the two states, and one headed 'rate'. All rates must share "
            "one unit and have no factor, and a mean time t is the rate 1/t; convert any that a "
            "further column qualifies, and then delete that column."
        )
    if not others and not reading.normalize:
        raise FormatError(f"The edges have no weights; pass {NORMALIZE} for the random walk.")
    weights = others[0] if others else None
    if len(others) > 1:
        columns = {j: Cells(*edges, rough(j)) for j in others}
        weights = _among(headings, columns, reading)
        _require_stayers(headings, columns, weights)

    @cache
    def cells() -> Cells:
        return Cells(*edges, np.ones(len(edges[0])) if weights is None else rough(weights))

    titles = [headings[ends.source], headings[ends.target]]
    against = [] if any(titles) else list(filter(says_targets_first, remarks))
    if (against or not ends.is_directed) and reading.convention is None:
        require_direction(cells(), names, reading, against or titles)
    is_named = ends.is_directed and any(titles)
    if is_named and reading.by_columns and not cells().transposed().rows_are_laws():
        raise FormatError(
            f"The header says that transitions lead from {excerpt(titles[0])} to "
            f"{excerpt(titles[1])}; leave out the convention (--columns), or swap the headings."
        )
    if weights is not None:
        check_heading(headings[weights], weights < min(ends[:2]), cells, reading)
        if reading.normalize and not reading.rates and str(column(weights)[0]).endswith("%"):
            remarks = [*remarks, "%"]
        check_remarks(remarks, headings[weights], cells, reading)
    return weights


def _among(headings: list[str], columns: dict[int, Cells], reading: Reading) -> int:
    """Choose among the columns that are headed as weights or sum to 1, if they tell one chain.

    The choice falls on the probabilities, or on exact counts that they were rounded from.
    """
    numbers = {j: cells for j, cells in columns.items() if np.isfinite(cells.weights).all()}
    named = [j for j in columns if headings[j].lower() in WEIGHT_WORDS]
    # An n that is the same for all the moves out of a state is the size of its sample.
    named = [j for j in named if headings[j].lower() != "n" or not _is_by_source(columns[j])]
    laws = [j for j, cells in numbers.items() if cells.weights.any() and cells.rows_are_laws()]
    # A flag such as "stayed" sums to 1 as well, and among weights any column may do so by chance.
    laws = [j for j in laws if j in named or not np.isin(columns[j].weights, (0, 1)).all()]
    unnamed = [j for j in numbers if not is_no_weight(headings[j])]
    others = unnamed if reading.normalize and not named else named
    fitting = [j for j in laws if j in named] or sorted({*laws, *others}) or list(numbers)
    best = min(fitting, key=lambda j: (j not in laws, columns[j].misfit()), default=None)
    if best is None or not all(_restates(columns[j], columns[best]) for j in fitting if j != best):
        raise FormatError(
            f"Several columns could hold the weights, {excerpt([headings[j] for j in columns])}; "
            "keep one of them."
        )
    counts = (j for j, cells in numbers.items() if j not in laws and not np.any(cells.weights % 1))
    is_rounded = min(columns[best].misfit(), columns[best].misfit(100)) > _FLOAT_NOISE
    for j in counts if reading.normalize else ():
        if (is_rounded or j in named) and _restates(columns[j], columns[best]):
            return j
    return best


def _require_stayers(headings: list[str], columns: dict[int, Cells], chosen: int) -> None:
    """Refuse counts of moves that leave out some of those whom another column counts in a state."""
    moves = columns[chosen]
    if moves.has_loops() or np.any(moves.weights % 1) or moves.rows_are_laws():
        return
    moved = np.bincount(moves.rows, moves.weights)[moves.rows]
    for j, cells in columns.items():
        is_size = j != chosen and not is_no_weight(headings[j]) and _is_by_source(cells)
        if is_size and np.all(cells.weights >= moved) and np.any(cells.weights > moved):
            raise FormatError(
                f"The column {excerpt(headings[j])} may count all in a state, and the moves "
                "add up to fewer. If the others stay put, give them a row; if not, delete it."
            )


def _is_by_source(cells: Cells) -> bool:
    by_row = np.zeros(cells.rows.max() + 1)
    by_row[cells.rows] = cells.weights
    return np.array_equal(by_row[cells.rows], cells.weights)


def _restates(cells: Cells, law: Cells) -> bool:
    """Return whether `cells` give the probabilities of `law` in another unit, but for rounding."""
    if not (law.weights.any() and law.rows_are_laws()):
        return False
    if cells.misfit(law.row_sums().mean()) <= ROUNDING:
        return False
    with np.errstate(all="ignore"):
        first, second = (x.weights / np.bincount(x.rows, x.weights)[x.rows] for x in (cells, law))
    return bool(np.abs(first - second).max() <= ROUNDING / 4)
