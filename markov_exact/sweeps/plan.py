"""`SweepPlan`: everything that decides a sweep's results, checked before any work starts."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from markov_exact.arithmetic.encoding import to_json
from markov_exact.arithmetic.input.parameters import listed
from markov_exact.arithmetic.precision import read_digits
from markov_exact.chains.continuous.chain import AnyChain
from markov_exact.errors import InputError
from markov_exact.landscapes.landscape import Landscape
from markov_exact.limits import whole_number
from markov_exact.modelling.family import Family
from markov_exact.modelling.grids import MAX_POINTS, read_axis
from markov_exact.modelling.keys import check_keys, several_values, sort_of
from markov_exact.modelling.quantity import Quantity
from markov_exact.modelling.registry import find_family, find_quantity
from markov_exact.sweeps.records import RESULT_COLUMNS, one_line


@dataclass(frozen=True)
class SweepPlan:
    """The model, its fixed `parameters`, the `axes` of the grid, and what to compute."""

    model: Family
    quantities: dict[str, Quantity]
    axes: dict[str, list[Any]]
    parameters: dict[str, Any]
    digits: int | None
    floats: bool

    @classmethod
    def read(
        cls,
        model: Any,
        quantities: str | Quantity | Iterable[str | Quantity],
        grid: Mapping[str, Any],
        parameters: Mapping[str, Any],
        digits: int | None,
        floats: bool,
    ) -> Self:
        """Return the plan for a user's arguments."""
        if not isinstance(grid, Mapping):
            raise InputError("grid must map parameters to their values, as in {'M': [2, 3]}.")
        axes = {name: read_axis(name, values) for name, values in grid.items()}
        if twice := axes.keys() & parameters.keys():
            raise InputError(f"{twice.pop()} is both fixed and on the grid; keep one of the two.")
        family = find_family(model).for_keys({**parameters, **axes})
        listed_too = {k: several_values(k, x, sort_of(k, family)) for k, x in parameters.items()}
        axes |= {name: values for name, values in listed_too.items() if values is not None}
        parameters = {name: x for name, x in parameters.items() if name not in axes}
        whole_number("The number of points", math.prod(map(len, axes.values())), 1, MAX_POINTS)
        check_keys({name: [x] for name, x in parameters.items() if x is not None} | axes, family)
        asked = [quantities] if isinstance(quantities, str | Quantity) else quantities
        asked = listed("quantities", asked, MAX_POINTS)
        found = [q if isinstance(q, Quantity) else find_quantity(q, family) for q in asked]
        if not found:
            raise InputError("Name at least one quantity to compute.")
        read_digits(digits)
        return cls(family, {q.name: q for q in found}, axes, dict(parameters), digits, floats)

    @property
    def columns(self) -> list[str]:
        """The columns of the table."""
        return ["point", *self.axes, "quantity", *RESULT_COLUMNS]


def points_of(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Return a grid's points, the last axis varying fastest."""
    return [dict(zip(axes, x, strict=True)) for x in product(*axes.values())]


def cell_text(value: Any) -> str:
    """Return a parameter's value as the text of one cell."""
    written = to_json(value) if not isinstance(value, Landscape | AnyChain) else repr(value)
    return one_line(written if isinstance(written, str) else json.dumps(written))
