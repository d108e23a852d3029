"""Best-first branch and bound on cells."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

from markov_exact.limits import checkpoint
from markov_exact.parametric.cells import Cell


def branch_and_bound(
    cells: Iterable[Cell],
    bound: Callable[[Cell], Any],
    is_done: Callable[[Any, Cell], bool],
    *,
    budget: int,
    halve: Callable[[Cell], Iterable[Cell]],
) -> list[tuple[Any, Cell]]:
    """Halve the cell of least key again and again, and return the cells that are left, by key.

    ``bound(cell)`` is the key, or None for a cell that needs no more work. The search ends when
    none is left, when the least one `is_done`, or after `budget` cuts. At all times the cells that
    are left and those that were dropped cover `cells`.
    """
    waiting: list[tuple[Any, int, Cell]] = []
    tickets = count()

    def admit(parts: Iterable[Cell]) -> None:
        for cell in parts:
            checkpoint()
            if (key := bound(cell)) is not None:
                heapq.heappush(waiting, (key, next(tickets), cell))

    admit(cells)
    for _ in range(budget):
        if not waiting or is_done(waiting[0][0], waiting[0][2]):
            break
        admit(halve(heapq.heappop(waiting)[2]))
    return [(key, cell) for key, _, cell in sorted(waiting)]
