"""Storm's explicit DRN format, with labels, rewards and parameters."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from markov_exact.arithmetic.arithmetics import FUNCTIONS, SMALLEST_FLOAT, Array
from markov_exact.arithmetic.expression import ZERO
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.values import Number, publish
from markov_exact.chains.input.remainders import balanced_sum
from markov_exact.chains.input.sums import rough_numbers
from markov_exact.errors import FormatError, excerpt
from markov_exact.formats.chains.export import Export
from markov_exact.formats.chains.listing import Listing, checker_names, read_model_type
from markov_exact.formats.fields import Fields, distinct
from markov_exact.formats.files import at_line, read_text, write_text
from markov_exact.formats.notes import Note
from markov_exact.formats.numbers import read_formulas
from markov_exact.formats.options import Options

_MODEL = re.compile(r"^[ \t]*@model[ \t]*$", re.MULTILINE)
_SECTION = re.compile(r"^[ \t]*@(\w+):?", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*//.*\n", re.MULTILINE)
_PLACEHOLDER = re.compile(r"^[ \t]*(\$\w+)[ \t]*:(.*)", re.MULTILINE)
# What follows "state 3" or "action 0": an exit rate, rewards in brackets, and labels.
_ANNOTATION = re.compile(r'!([^\s\[]+)|\[([^\]]*)\]|"([^"]*)"|([^\s\[]+)|(\[)')
_PRINTED_ROUNDING = 1e-5  # Storm may print as few as six digits


def read_drn(path: Path, options: Options) -> Listing:
    """Return the contents of a DRN file. A state's reward includes that of its one action."""
    text = read_text(path, options.encoding)
    start = _MODEL.search(text)
    if start is None:
        raise FormatError("There is no @model line; export the model from Storm as DRN.")
    head = text[: start.start()]
    parts = _SECTION.split(_COMMENT.sub("", head))
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    model_type = read_model_type(sections.get("type", "").strip())
    fields = Fields(text[start.end() :], "//", first_number=head.count("\n") + 1)
    states, actions, entries, owners = _classify(fields)
    size = len(states)
    if (declared := sections.get("nr_states", "").strip()) != str(size):
        raise FormatError(
            f"@nr_states is {excerpt(declared)} but {size:,} states follow; "
            "the file may be cut short, so export it again."
        )
    placeholders = dict(_PLACEHOLDER.findall(sections.get("placeholders", "")))
    symbols = sections.get("parameters", "").split()
    annotations = [*_annotations(fields, states, owners), *_annotations(fields, actions, owners)]
    labels = defaultdict(list)
    for each in annotations:
        for name in each.labels:
            labels[name].append(each.states)
    reward_names = _reward_names(sections.get("reward_models", ""))
    texts, codes = fields.texts(entries, 2, to_end=True)
    listing = Listing(
        size,
        owners[entries],
        fields.indices(entries, 0, most=size - 1),
        codes,
        [placeholders.get(text, text) for text in texts],
        fields.numbers[entries],
        labels={name: np.concatenate(parts) for name, parts in labels.items()},
        symbols=symbols,
        note=Note.from_comments(head, "//"),
    )
    known = (*symbols, *options.symbols)
    actions_per_unit = None
    if model_type == "CTMC":
        _check_exit_rates(listing, annotations, placeholders)
        actions_per_unit = _exit_rates(listing, known)
    listing.rewards = _rewards(annotations, reward_names, placeholders, known, actions_per_unit)
    return listing.typed(model_type)


def _check_exit_rates(
    listing: Listing, annotations: list[_Annotation], placeholders: dict[str, str]
) -> None:
    """No sum of 1 confirms a state's rates, so the exit rate that it states must."""
    stating = [each for each in annotations if each.exit_rate]
    stated = rough_numbers([placeholders.get(x.exit_rate or "", x.exit_rate) for x in stating])
    rates = rough_numbers(listing.texts or [])[listing.values]
    sums = np.bincount(listing.rows, rates, listing.size)
    moves = np.bincount(
        listing.rows, np.where(listing.rows == listing.columns, 0, rates), len(sums)
    )
    for each, total in zip(stating, stated.tolist(), strict=True):
        found = sums[each.states]
        with np.errstate(invalid="ignore"):  # formulas, and rates past floats, give NaN and pass
            misses = np.minimum(abs(found - total), abs(moves[each.states] - total))  # loops or not
            wrong = np.flatnonzero(misses > _PRINTED_ROUNDING * total + SMALLEST_FLOAT)
        if len(wrong):
            raise FormatError(
                f"State {each.states[wrong[0]]} has the exit rate {each.exit_rate}, but its "
                f"transitions sum to {found[wrong[0]]:.6g}. If the file was cut short, export it "
                "again; if they are the chances of a jump, multiply them by the exit rate."
            )


def _exit_rates(listing: Listing, symbols: Collection[str]) -> Callable[[int], Number]:
    """Return the function that adds up a state's rates. A loop takes the action too."""
    rates = cache(lambda: read_formulas(listing.texts or [], listing.place, symbols))

    def exit_rate(state: int) -> Number:
        first, last = np.searchsorted(listing.rows, [state, state + 1])
        return publish(balanced_sum([rates()[code] for code in listing.values[first:last]]))

    return exit_rate


def _classify(fields: Fields) -> tuple[Array, Array, Array, Array]:
    """Return the lines of states, of actions and of entries, and the state that owns each line."""
    lines = np.arange(len(fields))
    is_state, is_action = fields.have(lines, 0, "state"), fields.have(lines, 0, "action")
    states, actions, entries = lines[is_state], lines[is_action], lines[~(is_state | is_action)]
    fields.require(lines[:1], is_state[:1], "'state 0'")
    fields.require(states, fields.counts[states] > 1, "'state' and its number")
    in_order = fields.indices(states, 1) == np.arange(len(states))
    fields.require(states, in_order, "the states in order, from 0")
    fields.require(actions, is_state[actions - 1], "one action a state, as in any Markov chain")
    well_formed = fields.have(entries, 1, ":") & (fields.counts[entries] > 2)
    fields.require(entries, well_formed, "a transition such as '3 : 1/2'")
    return states, actions, entries, np.cumsum(is_state) - 1


def _reward_names(section: str) -> list[str]:
    """Storm ends each name with a space, which is all that shows of a model without a name."""
    line = section.lstrip(" \t").strip("\n")
    names = line.removesuffix(" ").split(" ") if line else []
    if len(set(names)) < len(names):
        raise FormatError("Two @reward_models have the same name; rename one.")
    return names


class _Annotation(NamedTuple):
    """What some states, or their actions, have after their number, and where it first stands."""

    states: Array
    line: int
    rewards: list[str]
    labels: list[str]
    is_action: bool
    exit_rate: str | None


def _annotations(fields: Fields, lines: Array, owners: Array) -> Iterator[_Annotation]:
    """Parse each distinct annotation of the lines of states, or of actions, once."""
    lines = lines[fields.counts[lines] > 2]
    texts, codes = fields.texts(lines, 2, to_end=True)
    groups = np.split(lines[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum())
    for text, group in zip(texts, groups, strict=False):
        found = _ANNOTATION.findall(text) or [("",) * 5]
        exit_rates, brackets, quoted, bare, unclosed = (
            list(filter(None, parts)) for parts in zip(*found, strict=True)
        )
        if unclosed or len(brackets) > 1:
            raise fields.unexpected(group[0], "rewards in one pair of brackets")
        is_action = fields.words(group[0])[0] == "action"
        yield _Annotation(
            owners[group],
            int(fields.numbers[group[0]]),
            [part.strip() for bracket in brackets for part in bracket.split(",")],
            [] if is_action else [*quoted, *bare],
            is_action,
            next(iter(exit_rates), None),
        )


def _rewards(
    annotations: list[_Annotation],
    names: list[str],
    placeholders: dict[str, str],
    symbols: Collection[str],
    actions_per_unit: Callable[[int], Number] | None,
) -> dict[str, dict[int, Number]]:
    earning = [each for each in annotations if each.rewards]
    for each in earning:
        if len(each.rewards) != len(names):
            raise at_line(
                each.line,
                f"there are {len(each.rewards)} rewards but @reward_models names {len(names)}; "
                "give one for each.",
            )
    texts, codes = distinct([placeholders.get(x, x) for each in earning for x in each.rewards])

    def place(code: int) -> str:
        return f"line {earning[int(np.argmax(codes == code)) // len(names)].line}"

    table = [None if x == ZERO else publish(x) for x in read_formulas(texts, place, symbols)]
    rewards: dict[str, dict[int, Number]] = {name: {} for name in names}
    for (each, earned), code in zip(
        product(earning, rewards.values()), codes.tolist(), strict=True
    ):
        if (value := table[code]) is not None:
            for state in each.states.tolist():
                amount = value
                if each.is_action and actions_per_unit:
                    amount = value * actions_per_unit(state)
                earned[state] = earned[state] + amount if state in earned else amount
    return {name: dict(sorted(earned.items())) for name, earned in rewards.items()}


def _fits(amount: Any, export: Export) -> bool:
    """Storm reads as a reward a number, or a parametric chain's rational function."""
    if isinstance(amount, Fraction | float):
        return True
    if export.chain.kind != "symbolic" or not hasattr(amount, "free_symbols"):
        return False
    return all(atom.op == "symbol" for atom in FUNCTIONS.number(read_number(amount)).atoms)


def write_drn(export: Export, path: Path) -> None:
    """Write a DRN file. Rewards that Storm could not read go in the note alone."""
    (labels, held), all_rewards = export.checker_labels(declares=False), export.rewards()
    plain = checker_names(all_rewards)
    rewards = {
        plain[name]: {
            state: export.number_text(x).replace("**", "^") for state, x in earned.items()
        }
        for name, earned in all_rewards.items()
        if all(_fits(x, export) for x in earned.values())
    }
    amounts = [x for earned in all_rewards.values() for x in earned.values()]
    if rewards.keys() == all_rewards.keys() and all(isinstance(x, Fraction) and x for x in amounts):
        held["rewards"] = None
    is_irrational = export.chain.kind == "irrational"  # Storm reads no roots or logarithms
    texts, exact = export.decimals() if is_irrational else (export.texts, {})
    note = export.note(exact=exact, **held)
    blocks = [[f"state {state}"] for state in range(export.size)]
    for block, total in zip(blocks, export.exit_rates(texts), strict=False):
        block.append(f" !{total}")
    for state, block in enumerate(blocks if rewards else []):
        block.append(f" [{', '.join(earned.get(state, '0') for earned in rewards.values())}]")
    for name, positions in labels.items():
        for state in positions:
            blocks[state].append(f" {name}")
    for block in blocks:
        block.append("\n\taction 0\n")
    for row, column, text in export.entries([text.replace("**", "^") for text in texts]):
        blocks[row].append(f"\t\t{column} : {text}\n")
    symbols = list(export.symbols) if export.chain.kind == "symbolic" else []
    value_type = "double" if export.doubles is not None or is_irrational else "rational"
    head = (
        f"@type: {export.model_type}\n@value_type: {'parametric' if symbols else value_type}\n"
        f"{note.as_comment('//')}"
        f"@parameters\n{' '.join(symbols)}\n@reward_models\n{' '.join(rewards)}\n"
        f"@nr_states\n{export.size}\n@nr_choices\n{export.size}\n@model\n"
    )
    write_text(path, head + "".join(map("".join, blocks)))
