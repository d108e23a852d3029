"""`Specification`: a statement, its hypotheses and its ranges, read and checked for slips."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from markov_exact.arithmetic.expression import PI, Expression, linear_terms
from markov_exact.arithmetic.input.parser import Relation, declaring, parse_comparisons
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.input.substitution import expanded, replaced
from markov_exact.claims.statements.axes import at_key
from markov_exact.claims.statements.cases import Block
from markov_exact.errors import InputError, MarkovError, excerpt, unknown_name
from markov_exact.modelling.family import Family
from markov_exact.modelling.keys import require_one_epsilon, sort_of
from markov_exact.modelling.parameter import Sort
from markov_exact.modelling.registry import find_family, quantities_of
from markov_exact.proof.kernel.ranges import Range
from markov_exact.theory.quantities import CLOSED_FORMS

KEYS = ("statement", "hypotheses", "let", "order", "limit", "scope", "over")
SCOPES = ("sample", "exhaustive", "limit")

_NAME = re.compile(r"[^\W\d]\w*")


class Condition(NamedTuple):
    """A comparison with its abbreviations expanded, and its `text` as it was written."""

    left: Expression
    relation: str
    right: Expression
    text: str

    @property
    def names(self) -> list[str]:
        return sorted(self.left.symbols | self.right.symbols)


@dataclass(frozen=True)
class Specification:
    """What a claim says. `asymptotics` maps a name to "order" or "limit" and a formula.

    `declared` holds the names that the claim gives a meaning itself.
    """

    conclusions: tuple[Condition, ...]
    hypotheses: tuple[Condition, ...]
    asymptotics: dict[str, tuple[str, Expression]]
    scope: str | None
    blocks: tuple[Block, ...]
    thorough_blocks: tuple[Block, ...]
    declared: frozenset[str]

    @classmethod
    def read(cls, table: Mapping[str, Any], folder: Path | None = None) -> Specification:
        """Read the `KEYS` of a claim. Files are looked for in `folder`."""
        declared = _declared_names(table)
        with declaring(declared):
            return cls._read(table, folder, declared)

    @classmethod
    def _read(
        cls, table: Mapping[str, Any], folder: Path | None, declared: frozenset[str]
    ) -> Specification:
        with at_key("let"):
            let = expanded(_formulas(table, "let"))
        asymptotics: dict[str, tuple[str, Expression]] = {}
        for kind in ("order", "limit"):
            with at_key(kind):
                for name, formula in _formulas(table, kind).items():
                    if name in let or name in asymptotics:
                        raise InputError(f"{name} is defined twice; keep one.")
                    asymptotics[name] = kind, replaced(formula, let)
        conclusions, hypotheses = (_conditions(table, key, let) for key in KEYS[:2])
        if not conclusions:
            raise InputError('A claim needs a statement, such as statement = "gap >= eps_d".')
        scope = table.get("scope")
        if scope is not None and (not isinstance(scope, str) or scope not in SCOPES):
            with at_key("scope"):
                raise unknown_name("scope", scope, SCOPES)
        plain, thorough = _blocks(table.get("over", [{}]), folder)
        found = cls(conclusions, hypotheses, asymptotics, scope, plain, thorough, declared)
        for block in (*plain, *thorough):
            found._check_names(block, let)
            if block.family is not None:
                found._require_a_quantity(block.family, table)
        return found

    def _require_a_quantity(self, family: Family, table: Mapping[str, Any]) -> None:
        """Refuse a claim that would be decided without a look at its model."""
        quantities = quantities_of(family).keys() - self.declared
        for key in KEYS[:2]:
            with at_key(key):
                for text in texts_of(table, key):
                    for part in parse_comparisons(text):
                        _require_clear_pi(part, quantities, is_conclusion=key == "statement")
        named = {name for part in (*self.conclusions, *self.hypotheses) for name in part.names}
        for name in named & self.asymptotics.keys():
            named |= self.asymptotics[name][1].symbols
        if not named & quantities:
            with at_key("statement"):
                raise InputError(
                    f"The claim names no quantity of the model {family}, so it says nothing about "
                    f"it; use one of those that `markov-exact sweep {family} --list` prints, or "
                    "leave the model out."
                )

    def _check_names(self, block: Block, let: Mapping[str, Expression]) -> None:
        mentions = {
            "statement": {name for part in self.conclusions for name in part.names},
            "hypotheses": {name for part in self.hypotheses for name in part.names},
        }
        for kind, formula in self.asymptotics.values():
            mentions[kind] = mentions.get(kind, set()) | formula.symbols
        supplied = _names_supplied(block)
        own = block.names_used()
        used = own.union(*mentions.values())
        used |= {x for name in used & supplied & set(CLOSED_FORMS) for x in CLOSED_FORMS[name][1]}
        for key in block.axes:
            with at_key(key):
                if key in block.parameters or key in block.keys_of_tables():
                    continue
                if key in supplied:
                    raise InputError(f"{key} follows from the model; state a hypothesis on it.")
                if key not in used or key not in block.variables:
                    raise unknown_name(
                        "parameter", key, [*block.parameters, "model", *sorted(used - {key})]
                    )
        if block.family is not None:
            with at_key("model"):
                block.family.require_keys(block.axes)
            if "mixing_time" in used:
                require_one_epsilon(own, block.family)
        for name in sorted(own - {*block.variables, *({"L"} & set(block.parameters))}):
            with at_key(name):
                if name == "energy" and "mutation" in block.parameters:
                    raise InputError(
                        "In a claim mu is one number; give a rate that depends on the parent's "
                        'energy as in mutation = "standard(1/(energy + 1))".'
                    )
                raise unknown_name("variable in the ranges", name, block.variables)
        for name in sorted({*let, *self.asymptotics} & {*supplied, *block.axes}):
            with at_key(name):
                raise InputError(f"{name} has a meaning already; choose another name.")
        for key, names in mentions.items():
            known = [*block.variables, *sorted(supplied), *let]
            known += list(self.asymptotics) * (key in KEYS[:2])
            for name in sorted(names - set(known)):
                with at_key(key):
                    raise unknown_name("quantity or variable", name, known)
        spanned = [axis for axis in block.axes.values() if any(isinstance(x, Range) for x in axis)]
        if self.asymptotics and (list(map(len, spanned)) != [1] or spanned[0][0].low != 0):
            with at_key(next(iter(self.asymptotics.values()))[0]):
                raise InputError(
                    'An order or a limit needs one interval from 0, such as "(0, 1/2]".'
                )


def _declared_names(table: Mapping[str, Any]) -> frozenset[str]:
    """Return the abbreviations, the orders and limits, and every block's keys and defaults."""
    over = table.get("over")
    blocks = list(over) if isinstance(over, list | tuple) else [over]
    wider = [block.get("thorough") for block in blocks if isinstance(block, Mapping)]
    tables = [*(table.get(key) for key in ("let", "order", "limit")), *blocks, *wider]
    for model in (x["model"] for x in blocks if isinstance(x, Mapping) and "model" in x):
        with suppress(MarkovError):  # reported where the block is read
            tables.append(find_family(model).defaults(()))
    return frozenset(str(name) for x in tables if isinstance(x, Mapping) for name in x)


def _require_clear_pi(part: Relation, quantities: Set[str], is_conclusion: bool) -> None:
    """Refuse the constant pi where a reader would take it for the stationary law."""
    terms = linear_terms(part.left - part.right)
    stands_alone = any(term == PI and abs(factor) == 1 for factor, term in terms)
    is_all = is_conclusion and not quantities & (part.left.symbols | part.right.symbols)
    if stands_alone or (is_all and PI in (part.left - part.right).walk()):
        raise InputError(
            f"In {excerpt(str(part))}, pi may be the stationary law or 3.14159; name a stationary "
            "probability such as pi_target, or give the number another name, as in "
            'let = { PI = "pi" }.'
        )


def _names_supplied(block: Block) -> set[str]:
    """Return the names that have a value without being given one."""
    if block.family is None:
        given = set(block.axes)
        return {name for name, (_, needs) in CLOSED_FORMS.items() if given >= set(needs)} - given
    derived = {key for key in ("L", "M") if sort_of(key, block.family) is Sort.COUNT}
    derived |= {"w", "beta"} if block.family.has_pressure else set()
    return {*quantities_of(block.family), *derived}


def texts_of(table: Mapping[str, Any], key: str) -> list[str]:
    """Return a value that is one text or a list of them."""
    value = table.get(key, [])
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{key} must be text or a list of texts, not {excerpt(value)}.")
    return list(texts)


def _conditions(
    table: Mapping[str, Any], key: str, let: Mapping[str, Expression]
) -> tuple[Condition, ...]:
    found = []
    with at_key(key):
        for text in texts_of(table, key):
            parts = parse_comparisons(text)
            for part in parts:
                shown = " ".join(text.split()) if len(parts) == 1 else str(part)
                left, right = replaced(part.left, let), replaced(part.right, let)
                found.append(Condition(left, part.relation, right, shown))
    return tuple(found)


def _formulas(table: Mapping[str, Any], key: str) -> dict[str, Expression]:
    given = table.get(key, {})
    if not isinstance(given, Mapping) or not all(_NAME.fullmatch(str(x)) for x in given):
        raise InputError(f'{key} must map names to formulas, as in {{ g = "2*mu" }}.')
    return {str(name): read_number(text, str(name)).exact() for name, text in given.items()}


def _blocks(over: Any, folder: Path | None) -> tuple[tuple[Block, ...], tuple[Block, ...]]:
    tables = [over] if isinstance(over, Mapping) else over
    if not isinstance(tables, Sequence) or not all(isinstance(x, Mapping) for x in tables):
        with at_key("over"):
            raise InputError("over must be a table of ranges, written [[claim.over]].")
    plain, thorough = [], []
    for table in tables:
        ranges = dict(table)
        wider = ranges.pop("thorough", False)
        if not isinstance(wider, bool | Mapping):
            with at_key("thorough"):
                raise InputError('thorough must be true, or wider ranges such as { M = "1..4" }.')
        with at_key("over"):
            thorough.append(Block.read(ranges, folder))
            plain += thorough[-1:] * (wider is not True)
            if isinstance(wider, Mapping):
                thorough[-1] = Block.read({**ranges, **wider}, folder)
    if not plain:
        with at_key("over"):
            raise InputError(
                "A claim needs one block of ranges that is not for thorough runs alone."
            )
    return tuple(plain), tuple(thorough)
