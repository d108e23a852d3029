"""Exact reachability, steps and rewards on the Quantitative Verification Benchmark Set.

QVBS_DIR names a folder of DRN files with an index.json that lists each model's properties.
Both sides read the file and answer all its properties.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import markov_exact as mx
from benchmarks import storm
from benchmarks.harness import Row


def ours(path: Path, properties: list[dict[str, Any]]) -> list[Fraction]:
    """Return the largest value of each property over the initial states."""
    chain, answers = mx.read_chain(path), []
    for asked in properties:
        if asked["kind"] == "reach_probability":
            values = chain.hitting_probabilities(asked["label"])
        elif asked["kind"] == "expected_steps":
            values = chain.hitting_times(asked["label"])
        else:
            values = chain.expected_rewards(asked["reward_model"], asked["label"])
        answers.append(max(values[state] for state in chain.labels["init"]))
    return answers


def theirs(path: Path, properties: list[dict[str, Any]]) -> list[Fraction | float]:
    """Return the same from Storm."""
    model = storm.read_model(path)
    return [storm.to_fraction(max(storm.check(model, asked["property"]))) for asked in properties]


def agree(properties: list[dict[str, Any]], own: list[Fraction], peer: list[Fraction]) -> bool:
    """Return whether both sides give the listed values."""
    return own == peer == [Fraction(asked["value"]) for asked in properties]


def rows(_seed: int) -> Iterator[Row]:
    """Yield one row for each model."""
    if "QVBS_DIR" not in os.environ:
        return
    folder = Path(os.environ["QVBS_DIR"])
    for name, model in json.loads((folder / "index.json").read_text()).items():
        path, properties = folder / model["file"], model["results"]
        yield Row(
            "Exact reachability and expected steps, reading included",
            f"{name}, {model['states']:,} states",
            "Storm, exact",
            2,
            partial(ours, path, properties),
            partial(theirs, path, properties),
            partial(agree, properties),
            group="QVBS",
        )
