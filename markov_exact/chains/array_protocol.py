"""Let numpy, and through it pandas and matplotlib, see a result as the array of its values."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.foreign_callers import pandas_axis
from markov_exact.chains.input.alignment import (
    axis_names,
    find_state,
    is_frame,
    is_series,
    positions,
    require_one_order,
)
from markov_exact.chains.states import States
from markov_exact.errors import InputError

# These give a value for each state, in its place.
_BY_STATE = {np.around, np.clip, np.copy, np.isclose, np.nan_to_num, np.round, np.where}
_BY_STATE |= {np.astype, np.cumprod, np.cumsum, np.digitize, np.interp, np.real, np.select}


class StateArray(NDArrayOperatorsMixin):
    """An array in state order. Whatever it meets that has names is put in that order first."""

    states: States
    ndim = 1
    __pandas_priority__ = 5000  # above a DataFrame's, so that ``frame * self`` is left to us

    @abstractmethod
    def to_numpy(self) -> Array:
        """Return the values in state order."""

    @property
    def shape(self) -> tuple[int]:
        """The number of states, as an array gives it."""
        return (self.states.size,)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = np.asarray(self.to_numpy(), dtype)
        names = pandas_axis(sys._getframe(1), self.states)
        return values if names is None else values[np.argsort(self._order(names, is_axis=True))]

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function in (np.round, np.around):  # numpy cannot round exact numbers
            args = (NamedArray(self.states, self.to_numpy().astype(float)), *args[1:])
        options = {name: self._operand(value) for name, value in kwargs.items()}
        if is_series(options.get("where")):  # pandas would hand the call back
            options["where"] = options["where"].to_numpy()
        if function in (np.matmul, np.dot):
            left, right, *out = args
            product = function(self._operand(left, 0), self._operand(right, 1), *out, **options)
            return self._named(product)
        found = function(*map(self._operand, args), **options)
        is_by_state = isinstance(function, np.ufunc) or function in _BY_STATE
        return self._named(found) if is_by_state else found

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        for array in kwargs.get("out", ()):
            is_own = isinstance(array, NamedArray) and array.states == self.states
            if isinstance(array, StateArray) and not is_own:
                raise InputError("A result cannot be changed in place; work on its to_numpy().")
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        found = self.__array_function__(function, (), inputs, kwargs)
        return self._named(found) if method == "accumulate" else found

    def __matmul__(self, other: Any) -> Any:
        # np.matmul takes no sparse matrix
        return self._named(self.to_numpy() @ self._operand(other, 1))

    def _named(self, found: Any) -> Any:
        """Keep the names on a new value for each state, since the next step may need them."""
        is_by_state = type(found) is np.ndarray and found.shape == self.shape
        return NamedArray(self.states, found) if is_by_state else found

    def _operand(self, other: Any, free_axis: int | None = None) -> Any:
        """Put `other` in state order. A product keeps a frame's `free_axis`, whatever it names."""
        if isinstance(other, StateArray) and other.states == self.states:
            return other.to_numpy()
        if isinstance(other, StateArray):
            return other.to_numpy()[self._order(other.states)]
        if isinstance(other, Mapping) and not hasattr(other, "tocoo"):
            return np.array(list(other.values()))[self._order(list(other))]
        if is_series(other):
            return other.iloc[self._order(axis_names(other.index), is_axis=True)]
        if is_frame(other):
            return self._reordered_frame(other, free_axis)
        if type(other) in (list, tuple):
            return type(other)(map(self._operand, other))
        return other

    def _reordered_frame(self, frame: Any, free_axis: int | None) -> Any:
        axes, orders = [axis_names(frame.index), axis_names(frame.columns)], []
        for axis, names in enumerate(axes):
            is_foreign = all(find_state(name, self.states) is None for name in names)
            if len(names) != self.states.size or (axis == free_axis and is_foreign):
                orders.append(np.arange(len(names)))
            else:
                orders.append(self._order(names, is_axis=True))
        for axis in {0, 1} - {free_axis}:
            require_one_order(axes[axis], orders[1 - axis], self.states, "The other operand")
        return frame.iloc[orders[0], orders[1]]

    def _order(self, names: Sequence[Any], is_axis: bool = False) -> Array:
        places = positions(names, self.states, "The other operand", is_axis)
        if len(places) != self.states.size:
            raise InputError(
                f"The other operand names {len(places):,} of the {self.states.size:,} states; "
                "give it an entry for each."
            )
        return np.argsort(places)


class NamedArray(StateArray):
    """What arithmetic makes of a result: an array in state order that is still matched by name."""

    def __init__(self, states: States, values: Array) -> None:
        self.states, self._values = states, values

    def to_numpy(self) -> Array:
        return self._values

    def _asdict(self) -> dict[Any, Any]:
        """Give the names to `align`, as a named tuple does."""
        return dict(zip(self.states, self._values.tolist(), strict=True))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # numpy would take the buffer, and pass by `__array__`
            raise AttributeError(name)
        found = getattr(self._values, name)
        if name in ("astype", "clip", "copy", "cumprod", "cumsum", "dot"):
            return lambda *args, **options: self._named(found(*self._operand(args), **options))
        return found

    def round(self, decimals: int = 0) -> Any:
        """Return the values as rounded floats."""
        return self._named(self._values.astype(float).round(decimals))

    def __getitem__(self, key: Any) -> Any:
        return self._values[self._place(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._values[self._place(key)] = self._operand(value)

    def _place(self, key: Any) -> Any:
        """Take a name as a result does, and any other subscript as an array does."""
        place = self.states.find(key) if isinstance(key, str | Integral) else None
        if isinstance(key, Integral) and place not in (None, key):
            raise InputError(
                f"{key} is a state, and the position of another; pick from to_numpy() by "
                "position, or pick the state before the arithmetic."
            )
        return self._operand(key) if place is None else place

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __bool__(self) -> bool:
        return bool(self._values)

    def __repr__(self) -> str:
        return repr(self._values)
