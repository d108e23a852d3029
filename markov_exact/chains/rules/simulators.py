"""Turn a simulator into a rule, by running it once for every outcome of its draws."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from operator import length_hint
from statistics import median_low
from typing import Any, TypeAlias

from flint import fmpq, fmpz

from markov_exact.arithmetic.exact import Exact
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.arithmetic.input.formula import for_user
from markov_exact.arithmetic.input.provisos import assume
from markov_exact.chains.input.remainders import balanced_sum
from markov_exact.chains.rules.draws import (
    Chance,
    RandomSource,
    listed,
    read_chance,
    read_count,
    read_weights,
)
from markov_exact.chains.rules.exploration import naming_state
from markov_exact.chains.rules.other_randomness import Watch, other_randomness
from markov_exact.chains.rules.path_weights import Factors, Weight
from markov_exact.chains.rules.plain_values import likeness
from markov_exact.chains.rules.surroundings import Surroundings
from markov_exact.errors import USER_FAULTS, InputError, MarkovError, TooLargeError, excerpt
from markov_exact.limits import checkpoint, magnitude, require_affordable

Step: TypeAlias = Callable[[Any, RandomSource], Hashable]
Options: TypeAlias = Sequence[tuple[Any, Weight]]

MAX_SIMULATED_STATES = 100_000

_LONGEST_PATH = 4000  # draws in one run of a step
_MOST_DRAWS = 30_000_000  # in all the runs from one state
_PROBE_AFTER, _PROBES, _PROBE_MARGIN = 200_000, 15, 100
_REPEATED_RUNS = 5000  # the first runs are all made twice; later, one for each state
_ONE = fmpq(1)
_RATIOS = (Fraction, Exact)  # which hash far more slowly than their two integers
_FEWER = (
    "draw counts with rng.binomial, merge outcomes with rng.call, or sample with "
    "mx.Simulator(step, start)."
)


class Enumeration(RandomSource):
    """A depth-first walk over the tree of a function's draws.

    A run first replays the outcomes in `_path`. Each draw after those takes its first option,
    and leaves the others in `_pending` for later runs.
    """

    def __init__(self, *functions: Any) -> None:
        self.has_floats, self._runs = False, 0
        self.symbolic_chances = set[Expression]()
        self._watch, self._is_repeating = Watch(functions), False
        self._factors, self._options = Factors(), dict[Any, Options]()
        self._path, self._pending = list[Any](), list[tuple[int, Any, Weight]]()
        self._replay: Iterator[Any] = iter(())
        self._weight: Weight = _ONE
        # While the size of the tree is guessed: picks an option, and the weight counts branches.
        self._probe: random.Random | None = None

    def law(self, function: Callable[..., Hashable], *arguments: Any) -> dict[Any, Chance]:
        """Return the exact chance of each result of ``function(*arguments, rng)``."""

        def attempt() -> dict[Any, Chance]:
            self._factors, self._options, self._is_repeating = Factors(), {}, False
            law = self._law(function, arguments, is_checked=True)
            self._is_repeating = True  # a memo is full by now, so one that grows is none
            if self._runs < _REPEATED_RUNS and law != self._law(function, arguments, False):
                raise other_randomness()
            return law

        return self._watch.without_draws(attempt)

    def bernoulli(self, p: Any) -> Any:
        for outcome in self._replay:
            return outcome
        return self._branch(self._binomial(1, p))

    def binomial(self, n: int, p: Any) -> Any:
        for outcome in self._replay:
            return outcome
        return self._branch(self._binomial(read_count("n", n), p))

    def choice(self, items: Any, weights: Any = None) -> Any:
        items = listed(items)
        return items[self._position(items, weights)]

    def sample(self, items: Any, k: int) -> list[Any]:
        pool = list(listed(items))
        return [pool.pop(self._position(pool, None)) for _ in range(read_count("k", k, len(pool)))]

    def call(self, function: Any, *arguments: Any, until: Any = None) -> Any:
        for outcome in self._replay:
            return outcome
        outer = self._path, self._pending, self._weight, self._probe
        self._probe = None
        is_watched = self._runs < _REPEATED_RUNS
        surroundings = Surroundings([*arguments, function, until] if is_watched else [])

        def tested(rng: RandomSource) -> tuple[Any, Hashable, bool]:
            """The test is part of the run, since it may draw too."""
            result = hashable_result(function(*arguments, rng))
            passes = until is None or bool(until(result))
            if self._runs < _REPEATED_RUNS and surroundings.have_changed(not self._is_repeating):
                raise _side_effect()
            if (kinds := likeness(result)) is None and passes:
                raise _more_than_a_value(result)
            return result, kinds, passes

        runs = self._law(tested, (), is_checked=False)
        self._path, self._pending, self._weight, self._probe = outer
        self._replay = iter(())
        law = {run: chance for run, chance in runs.items() if run[-1]}
        if until is not None:
            if not law:
                raise InputError("no result of rng.call passes its test, so it would never end.")
            law = normalised(law)
        return self._branch([(run[0], self._factors.weight(x)) for run, x in law.items()])

    def _note(self, chances: Iterable[Chance], has_floats: bool) -> None:
        self.has_floats |= has_floats
        self.symbolic_chances.update(x for x in chances if isinstance(x, Expression) and x.symbols)

    def _position(self, items: Sequence[Any], weights: Any) -> Any:
        """Draw a position. Each run takes the item from its own list, as it may change it."""
        for position in self._replay:
            return position
        shares, has_floats = read_weights(items, weights)
        self._note(shares.values(), has_floats)
        law, firsts = dict[int, Any](), dict[Any, int]()
        for position, share in shares.items():
            kinds = likeness(item := items[position])  # like items lead to equal results
            first = position if kinds is None else firsts.setdefault((kinds, item), position)
            law[first] = _added(law[first], share) if first in law else share
        options = [(x, self._factors.weight(chance)) for x, chance in normalised(law).items()]
        return self._branch(options)

    def _binomial(self, n: int, p: Any) -> Options:
        key = (
            n,
            type(p),
            p.as_integer_ratio() if type(p) in _RATIOS else getattr(p, "expression", p),
        )
        if (options := self._options.get(key)) is None:
            hit, miss, is_float = read_chance(p)
            self._note((hit, miss), is_float)
            if hit == 0 or miss == 0:
                options = [(0 if hit == 0 else n, _ONE)]
            else:
                bits = int(hit.q.bit_length()) if isinstance(hit, fmpq) else 1
                require_affordable(
                    f"A binomial law of {magnitude(n)} trials",
                    memory=n * (200 + n * bits // 2),
                    way_out="sample with mx.Simulator(step, start), or give floats to from_rule",
                )
                yes, no = self._factors.weight(hit), self._factors.weight(miss)
                ways = (fmpq(fmpz.bin_uiui(n, k)) for k in range(n + 1))
                options = [(k, way * yes**k * no ** (n - k)) for k, way in enumerate(ways)]
            self._options[key] = options
        return options

    def _branch(self, options: Options) -> Any:
        depth, before = len(self._path), self._weight
        if depth >= _LONGEST_PATH:
            raise TooLargeError(
                f"one step can make over {_LONGEST_PATH:,} draws. If it draws again until a test "
                f"passes, write rng.call(draw, until=test); otherwise {_FEWER}"
            )
        if self._probe is not None:
            outcome, weight = self._probe.choice(options)[0], fmpq(len(options))
        else:
            outcome, weight = options[0]
            for other, chance in options[:0:-1]:
                self._pending.append((depth, other, before * chance))
        self._weight = before * weight
        self._path.append(outcome)
        return outcome

    def _first_run(self, function: Any, arguments: tuple[Any, ...]) -> tuple[Any, Weight]:
        self._path, self._pending, self._replay, self._weight = [], [], iter(()), _ONE
        return hashable_result(function(*arguments, self)), self._weight

    def _law(
        self, function: Any, arguments: tuple[Any, ...], is_checked: bool
    ) -> dict[Any, Chance]:
        first = self._first_run(function, arguments)
        law, path, pending = dict([first]), self._path, self._pending
        draws, next_look, self._runs = 0, _PROBE_AFTER, self._runs + 1
        while pending:
            depth, outcome, self._weight = pending.pop()
            path[depth:] = (outcome,)
            self._replay = replay = iter(path)
            result = function(*arguments, self)
            if length_hint(replay):
                raise other_randomness()
            self._runs += 1
            earlier = law.get(result)
            law[result] = self._weight if earlier is None else earlier + self._weight
            if (draws := draws + depth + 10) > next_look:
                checkpoint()
                self._require_few(function, arguments, draws, next_look == _PROBE_AFTER)
                self._path, self._pending, next_look = path, pending, draws + _PROBE_AFTER
        if is_checked and self._first_run(function, arguments) != first:
            raise other_randomness()
        if None in law:
            hashable_result(None)
        return {result: self._factors.chance(weight) for result, weight in law.items()}

    def _require_few(self, function: Any, arguments: Any, draws: int, probes: bool) -> None:
        if draws > _MOST_DRAWS:
            raise TooLargeError(
                "one step has too many outcomes to list. If it draws again until a test passes, "
                f"write rng.call(draw, until=test); otherwise {_FEWER}"
            )
        if probes:
            # Knuth's estimate: the branches along a random path multiply, on average, to the
            # number of paths. By Markov's inequality the median is hardly ever 100 times that.
            self._probe = random.Random(0)
            paths = median_low(
                int(self._first_run(function, arguments)[1].p) for _ in range(_PROBES)
            )
            self._probe = None
            if paths > _PROBE_MARGIN * _MOST_DRAWS // 10:
                raise TooLargeError(f"one step has about {magnitude(paths)} outcomes; {_FEWER}")


def _side_effect() -> InputError:
    return InputError(
        "the function given to rng.call changes an argument, an attribute or a variable outside "
        "itself, and only its result is followed; let it work on a copy and return all that it "
        "finds, or call it directly as f(..., rng)."
    )


def _more_than_a_value(result: Any) -> InputError:
    return InputError(
        f"rng.call follows results by their value, and {excerpt(result)} may be more than that; "
        "return numbers, text or tuples of them, such as a position in a list, or call the "
        "function directly as f(..., rng)."
    )


def start_law(draws: Enumeration, start: Callable[[RandomSource], Hashable]) -> dict[Any, Any]:
    """Return the law of a start that is a function of `rng`."""
    try:
        watch, law = Watch([start]), draws.law(start)
        if watch.first_unrepeatable(1, lambda _: draws.law(start) == law) is not None:
            raise other_randomness()
    except (MarkovError, *USER_FAULTS) as error:
        raise naming_state((), error) from error
    return {state: for_user(_as_expression(chance)) for state, chance in law.items()}


def hashable_result(result: Any) -> Any:
    """Return what a simulator returned, if that can be a state."""
    if result is None:
        raise InputError("the function returns None; end each of its branches with return.")
    try:
        hash(result)
    except TypeError:
        raise InputError(
            f"the result {excerpt(result)} is not hashable; use tuples, not lists or arrays."
        ) from None
    return result


def _as_expression(chance: Chance) -> Expression:
    return chance if isinstance(chance, Expression) else rational(chance)


def _added(first: Chance, second: Chance) -> Chance:
    is_plain = isinstance(first, fmpq) and isinstance(second, fmpq)
    return first + second if is_plain else _as_expression(first) + _as_expression(second)


def normalised(law: dict[Any, Chance]) -> dict[Any, Chance]:
    """Return positive weights divided by their sum."""
    if any(isinstance(chance, Expression) for chance in law.values()):
        terms = list(map(_as_expression, law.values()))
        total: Any = balanced_sum(terms)
        assume(total, ">")
        if len(law) == 1:
            return dict.fromkeys(law, _ONE)
        return {x: term / total for x, term in zip(law, terms, strict=True)}
    total = sum(law.values())
    return {x: chance / total for x, chance in law.items()}
