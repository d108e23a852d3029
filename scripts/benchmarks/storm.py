"""Calls to Storm, through stormpy, with the settings that were fastest for each job."""

from __future__ import annotations

import gzip
import sys
import tempfile
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import stormpy

sys.set_int_max_str_digits(0)  # Storm takes and gives rationals as text


def to_fraction(value: Any) -> Fraction | float:
    """Return one of Storm's exact numbers in Python."""
    if stormpy.numbers.is_infinity(value):
        return float("inf")
    return Fraction(str(value).replace("(", "").replace(")", ""))


def exact_model(rows: Sequence[Sequence[Fraction]]) -> Any:
    """Return the exact chain of a row-stochastic matrix, started in state 0."""
    number, size = stormpy.Rational, len(rows)
    builder = stormpy.datastructures.SparseMatrixBuilder[number](rows=size, columns=size)
    for source, row in enumerate(rows):
        for target, probability in enumerate(row):
            if probability:  # from text: Storm would round a large int through a float
                builder.add_next_value(source, target, number(str(probability)))
    labels = stormpy.models.StateLabeling(size)
    labels.add_label("init")
    labels.add_label_to_state("init", 0)
    parts = stormpy.models.SparseModelComponents[number](builder.build(), labels, {})
    return stormpy.models.SparseDtmc[number](parts)


def read_model(path: Path, parametric: bool = False) -> Any:
    """Return the chain in a DRN file, which may be gzipped."""
    read = stormpy.build_model_from_drn[
        stormpy.RationalFunction if parametric else stormpy.Rational
    ]
    if path.suffix != ".gz":
        return read(str(path))
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / path.stem
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        return read(str(plain))


def stationary_law(model: Any) -> list[Fraction | float]:
    """Return the exact long-run law."""
    law = stormpy.analysis.compute_steady_state_distribution(
        model, environment=stormpy.environments.exact()
    )
    return [to_fraction(law.get_value(state)) for state in range(model.nr_states)]


def check(model: Any, formula: str) -> list[Any]:
    """Return Storm's value of a formula in each initial state."""
    result = stormpy.model_checking(
        model,
        stormpy.parse_property(formula),
        only_initial_states=True,
        environment=stormpy.environments.exact(),
    )
    return [result.get_value(state) for state in model.initial_states]


def lumped(model: Any, formula: str) -> Any:
    """Return the bisimulation quotient of a parametric model for a formula."""
    return stormpy.transformations.perform_bisimulation(model, stormpy.parse_properties(formula))
