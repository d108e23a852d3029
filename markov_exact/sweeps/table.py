"""`SweepResult`: the tidy table that a sweep returns."""

from __future__ import annotations

import os
import pickle
from typing import Any

from markov_exact.arithmetic.precision import read_digits
from markov_exact.caching import cached_property
from markov_exact.errors import InputError, unknown_name
from markov_exact.formats.tables.latex import longtable
from markov_exact.sweeps.fingerprint import Fingerprint
from markov_exact.sweeps.journal import Journal
from markov_exact.sweeps.plan import SweepPlan, points_of
from markov_exact.sweeps.records import Record, decode, shown


class SweepResult:
    """One record for each point and quantity, in the order of the grid.

    `records` holds them as text, just as in the results file; `values` gives the numbers.
    `axes` holds the values of each parameter of the grid, and `quantities` the names computed.
    """

    def __init__(self, plan: SweepPlan, settings: Fingerprint, records: list[Record]) -> None:
        self.records, self.axes, self.quantities = records, plan.axes, tuple(plan.quantities)
        self._digits, self._columns = read_digits(plan.digits), plan.columns
        self._settings = settings

    def __getstate__(self) -> bytes:
        import cloudpickle  # a value on the grid may be a lambda

        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    @cached_property
    def points(self) -> list[dict[str, Any]]:
        """The values of the grid's parameters at each point."""
        return points_of(self.axes)

    @property
    def errors(self) -> list[Record]:
        """The records of the computations that failed."""
        return [record for record in self.records if record["kind"] == "error"]

    def values(self, quantity: str) -> list[Any]:
        """Return a quantity at each point.

        Parameters
        ----------
        quantity : str
            One of `quantities`.

        Returns
        -------
        list
            In its own kind of number, with text for a formula, and None where it failed.

        Examples
        --------
        >>> import markov_exact as mx
        >>> result = mx.sweep("ea", "runtime", {"L": [1, 2]}, landscape="onemax", mu="1/2")
        >>> result.values("runtime")
        [Exact(1, 1), Exact(3, 1)]
        """
        if quantity not in self.quantities:
            raise unknown_name("quantity", quantity, self.quantities)
        return [decode(x, self._digits) for x in self.records if x["quantity"] == quantity]

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the table as CSV or JSON Lines, by the file's suffix."""
        Journal(path, self._columns, self._settings).rewrite(self.records)

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame whose `value` column holds the exact numbers and intervals."""
        try:
            import pandas
        except ImportError:
            raise InputError("to_dataframe() needs pandas; install it, or use write().") from None
        frame = pandas.DataFrame([self.points[int(record["point"])] for record in self.records])
        frame["quantity"] = [record["quantity"] for record in self.records]
        values = [decode(record, self._digits) for record in self.records]
        frame["value"] = pandas.Series(values, dtype=object)
        for end in ("lower", "upper"):
            frame[end] = pandas.Series([getattr(x, end, None) for x in values], dtype=object)
        frame["error"] = [record["error"] or None for record in self.records]
        return frame

    def to_latex(self) -> str:
        """Return a LaTeX `longtable` with a row for each point and a column for each quantity.

        Returns
        -------
        str
            It needs the package longtable. Numbers show the sweep's `digits`, and none that is not
            proved; a failure shows as "failed". Names and formulas are set as plain text.
        """
        cells: dict[int, list[str]] = {}
        for record in self.records:
            row = cells.setdefault(int(record["point"]), [record[name] for name in self.axes])
            row.append(shown(record, self._digits))
        headers = [*self.axes, *self.quantities]
        share = max(1, 1000 // len(headers)) / 1000
        return longtable(headers, cells.values(), [share] * len(headers))

    def __repr__(self) -> str:
        failed = f", {len(self.errors):,} failed" if self.errors else ""
        return f"<SweepResult: {', '.join(self.quantities)} at {len(self.points):,} points{failed}>"
