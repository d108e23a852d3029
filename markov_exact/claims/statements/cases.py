"""`Block`: a model and the ranges of its parameters. `Case`: one choice from each range."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from markov_exact.arithmetic.expression import Expression, rational, symbol
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.substitution import expanded
from markov_exact.arithmetic.series.scales import Scale
from markov_exact.arithmetic.values import publish
from markov_exact.chains.continuous.chain import AnyChain
from markov_exact.claims.evidence import place_text
from markov_exact.claims.statements.axes import (
    MAX_INSTANCES,
    Generated,
    Setting,
    at_key,
    read_open_ended,
    read_values,
)
from markov_exact.errors import InputError, TooLargeError, excerpt
from markov_exact.modelling.family import Family
from markov_exact.modelling.given_chain import chain_of
from markov_exact.modelling.keys import (
    FILE_OPTIONS,
    formula_table,
    is_nested,
    map_entries,
    names_used,
    read_count,
    sort_of,
)
from markov_exact.modelling.landscape_keys import (
    landscape_defaults,
    landscape_keys,
    resolve_landscape,
)
from markov_exact.modelling.parameter import Sort
from markov_exact.modelling.registry import find_family
from markov_exact.proof.kernel.domains import Span
from markov_exact.proof.kernel.ranges import Range

_VALUES_SHOWN = 8


@dataclass(frozen=True)
class Case:
    """One instance. Its `numbers` are formulas in the variables of `box`, if it has any."""

    family: Family | None
    settings: dict[str, Any]
    numbers: dict[str, Expression]
    box: dict[str, Range]
    shown: dict[str, Any]
    # Which value of each of its block's axes it takes.
    picks: tuple[int, ...] = ()
    # What was used for want of a key, as far as the case has been examined.
    defaults: dict[str, Any] = field(default_factory=dict)
    # Limits and orders at the lower end of the box, once they are known.
    constants: dict[str, Any] = field(default_factory=dict)
    scales: dict[str, Scale] = field(default_factory=dict)
    # The variables that are integers or whose ends vary. `box` has an interval around each.
    spans: dict[str, Span] = field(default_factory=dict)
    # Whether the statement must also be proved with any other selection in place of its own.
    is_every_selection: bool = False

    @property
    def size(self) -> float:
        """About the number of bits in a state, by which the search goes from small to large."""
        table = next((self.settings[key] for key in matrix_keys(self.family, self.settings)), "")
        if isinstance(table, list | Mapping):
            return math.log2(len(table) or 1)
        sizes = (self.numbers[key].value for key in ("L", "M") if key in self.numbers)
        return math.prod(float(min(abs(size or 1), 2**64)) for size in sizes)

    def count(self, name: str) -> int | None:
        """Return a whole-number parameter, or None if it is not given."""
        return _count(name, self.numbers)


def matrix_keys(family: Family | None, keys: Iterable[str]) -> list[str]:
    """Return those of some keys whose values are matrices."""
    return [key for key in keys if sort_of(key, family) is Sort.MATRIX]


def _count(name: str, numbers: Mapping[str, Expression]) -> int | None:
    return read_count(name, numbers[name]) if name in numbers else None


@dataclass(frozen=True)
class Block:
    """The product of `axes`, for models of one `family`; None means that there is no model."""

    family: Family | None
    axes: dict[str, list[Any]]

    @classmethod
    def read(cls, ranges: Mapping[str, Any], folder: Path | None = None) -> Block:
        """Read a mapping with the key "model" and one key for each parameter or variable."""
        with at_key("model"):
            model = ranges.get("model")
            family = None if model is None else find_family(model).for_keys(ranges)
        axes = {}
        for key in (key for key in ranges if key != "model"):
            with at_key(key):
                span = read_open_ended(key, ranges[key]) if family is None else None
                sort = sort_of(key, family)
                axes[key] = read_values(key, ranges[key], sort, folder) if span is None else [span]
        if math.prod(map(len, axes.values())) > MAX_INSTANCES:
            raise _too_many()
        block = cls(family, axes)
        for key in matrix_keys(family, axes):
            with at_key(key):
                axes[key] = [block._with_formulas(key, table) for table in axes[key]]
        return block

    @property
    def parameters(self) -> tuple[str, ...]:
        """The keys that the model takes."""
        return tuple(self.family.keys) if self.family else ()

    @property
    def variables(self) -> list[str]:
        """The keys whose values are numbers."""
        numeric = (Expression, Range, Span)
        return [key for key, xs in self.axes.items() if any(isinstance(x, numeric) for x in xs)]

    @property
    def is_random(self) -> bool:
        """Whether some of its models are a sample."""
        values = (value for axis in self.axes.values() for value in axis)
        return any(isinstance(value, Generated) and value.kind == "random" for value in values)

    def names_used(self) -> set[str]:
        """Return the names that its own formulas and matrices mention."""
        ends = (x.symbols for axis in self.axes.values() for x in axis if isinstance(x, Span))
        return self._names(Sort.REAL, Sort.INVERSE_TEMPERATURE, Sort.COUNT, Sort.MATRIX).union(
            *ends
        )

    def keys_of_tables(self) -> set[str]:
        """Return the keys that would shape one of its landscapes, generated tables or settings."""
        generated = (x for axis in self.axes.values() for x in axis if isinstance(x, Generated))
        shaping = self._names(Sort.LANDSCAPE, Sort.SETTING, Sort.COLLECTION)
        return shaping.union(*(x.open_options for x in generated))

    def _names(self, *sorts: Sort) -> set[str]:
        axes = {
            key: [
                x.value if isinstance(x, Setting) else x
                for x in axis
                if isinstance(x, Setting | Expression)
            ]
            for key, axis in self.axes.items()
            if sort_of(key, self.family) in sorts
        }
        return names_used(axes, self.family)

    def _with_formulas(self, key: str, table: Any) -> Any:
        """Read the entries of a matrix or of a chain's file, so that variables can be replaced."""
        if isinstance(table, Generated):
            return table
        options = {name: self.axes[name] for name in FILE_OPTIONS if name in self.axes}
        if not is_nested(table.value) and any(len(values) > 1 for values in options.values()):
            raise InputError("A file or a chain is read in one way; give each option one value.")
        given = {name: values[0].value for name, values in options.items()}
        found = formula_table(key, table.value, given, self.variables)
        value = found.pop(key)
        if found and len(self.axes[key]) > 1:
            raise InputError("Give each chain with symbols a block of ranges of its own.")
        for name, setting in found.items():
            if name == "labels" and name in self.axes:
                self.axes[name] = [x._replace(value=setting | x.value) for x in self.axes[name]]
            elif name != "start" or name not in self.axes:  # the claim's own start wins
                self.axes[name] = [Setting(setting, None)]
        if is_nested(value):
            value = map_entries(value, lambda entry: read_number(entry, key).exact())
        elif not isinstance(value, str | AnyChain):
            value = chain_of(value, given)
        return table._replace(value=value)

    def cases(self) -> list[Case]:
        """Return every combination of values."""
        found: list[Case] = []
        for picks in product(*(range(len(axis)) for axis in self.axes.values())):
            for case in self._cases_of(picks):
                found.append(case)
                if len(found) > MAX_INSTANCES:
                    raise _too_many()
        if "landscape" in self.axes:
            place = list(self.axes).index("landscape")
            for pick in set(range(len(self.axes["landscape"]))) - {x.picks[place] for x in found}:
                shown = excerpt(self.axes["landscape"][pick].shown)
                raise InputError(f"The landscape {shown} fits none of the values of L.")
        return found

    def _cases_of(self, picks: tuple[int, ...]) -> Iterator[Case]:
        chosen = {key: axis[k] for (key, axis), k in zip(self.axes.items(), picks, strict=True)}
        spans = {key: value for key, value in chosen.items() if isinstance(value, Span)}
        box = {key: value for key, value in chosen.items() if isinstance(value, Range)}
        box |= dict.fromkeys(spans, Range())
        given = {key: value for key, value in chosen.items() if isinstance(value, Expression)}
        symbols = {key: symbol(key) for key in box}
        has_landscape = self.family is not None and self.family.has_landscape
        table = chosen.get("landscape") if has_landscape else None
        defaults = self.family.defaults(chosen) if self.family else {}
        if isinstance(table, Setting):
            defaults |= landscape_defaults(table.value, chosen)
        if isinstance(table, Setting) and "L" not in landscape_keys(table.value):
            # A table has its own length, and meets only that value of L.
            known = expanded(given) | symbols
            landscape = resolve_landscape(table.value, None, known)
            if _count("L", known) not in (None, landscape.L):
                return
            chosen["landscape"] = table._replace(value=landscape)
            given.setdefault("L", rational(landscape.L))
        numbers = expanded(given) | symbols
        others = {key: x for key, x in chosen.items() if key not in numbers}
        choices = (
            _members(x, numbers) if isinstance(x, Generated) else [x] for x in others.values()
        )
        for generated in (x for x in others.values() if isinstance(x, Generated)):
            defaults |= {k: x for k, x in generated.open_options.items() if k not in numbers}
        is_every = any(isinstance(x, Generated) and x.is_every_selection for x in others.values())
        for settings in product(*choices):
            values = {key: x.value for key, x in zip(others, settings, strict=True)}
            if table is not None:
                L = _count("L", numbers)
                values["landscape"] = resolve_landscape(values["landscape"], L, numbers)
            shown = {key: x.shown for key, x in zip(others, settings, strict=True)}
            shown |= {
                key: self._shown(key, numbers[key], box | spans) for key in chosen if key in numbers
            }
            ordered = {key: shown[key] for key in chosen if shown[key] is not None}
            yield Case(
                self.family,
                values,
                numbers,
                box,
                ordered,
                picks,
                dict(defaults),
                spans=spans,
                is_every_selection=is_every,
            )

    def _shown(self, key: str, number: Expression, box: Mapping[str, Range | Span]) -> Any:
        if number.value is None:
            return str(box.get(key, number))
        is_count = sort_of(key, self.family) is Sort.COUNT or key in ("L", "M")
        return int(number.value.p) if is_count and number.value.q == 1 else publish(number.value)

    def domain(self, cases: Sequence[Case]) -> str:
        """Return the values that its `cases` take, and the defaults that they have used."""
        text = "; ".join(self._products({case.picks for case in cases}))
        defaults = {key: value for case in cases for key, value in case.defaults.items()}
        return text + (f", and by default {place_text(defaults)}" if defaults else "")

    def _products(self, picks: set[tuple[int, ...]]) -> list[str]:
        """Describe some combinations as products. Only a table and its length restrict them."""
        taken = [sorted(set(column)) for column in zip(*picks, strict=True)]
        if math.prod(map(len, taken)) == len(picks):
            axes = zip(self.axes.items(), taken, strict=True)
            return [self._text({key: [axis[k] for k in ks] for (key, axis), ks in axes})]
        keys = list(self.axes)
        place = next(k for k in (keys.index("landscape"), *range(len(keys))) if len(taken[k]) > 1)
        parts = defaultdict(set)
        for pick in picks:
            parts[pick[place]].add(pick)
        return [text for k in sorted(parts) for text in self._products(parts[k])]

    def _text(self, axes: Mapping[str, list[Any]]) -> str:
        parts = []
        for key, axis in axes.items():
            texts = [_value_text(x) for x in axis if getattr(x, "shown", "") is not None]
            if len(texts) > _VALUES_SHOWN:
                texts = [*texts[:2], f"... {len(texts)} values ...", texts[-1]]
            if len(texts) > 1:
                parts.append(f"{key} in {{{', '.join(texts)}}}")
            elif texts:
                parts.append(
                    f"{key} {'in' if isinstance(axis[0], Range | Span) else '='} {texts[0]}"
                )
        return (f"{self.family}: " if self.family else "") + ", ".join(parts)


def _members(tables: Generated, numbers: Mapping[str, Expression]) -> list[Setting]:
    bits = None
    if tables.key != "chain":
        L, M = _count("L", numbers), _count("M", numbers) if tables.key == "selection" else None
        bits = L if tables.key == "landscape" else M and M * (L or 1)
    return [Setting(member, member) for member in tables.members(bits, numbers)]


def _value_text(value: Any) -> str:
    return place_text({"": getattr(value, "shown", str(value))}).removeprefix(" = ")


def _too_many() -> TooLargeError:
    return TooLargeError(f"The ranges hold over {MAX_INSTANCES:,} instances; narrow them.")
