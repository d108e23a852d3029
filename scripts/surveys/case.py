"""One public method or command, to be timed at several sizes.

Each topic module of this folder has a function ``cases()`` that yields `Case`s.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Case:
    """`build(size, rng)` makes a fresh input, untimed, and `call(input)` is timed.

    Both run in an empty temporary folder.
    """

    name: str  # the public name as users type it, then the kind of input
    sizes: Sequence[Any]  # small, usual and ten times the usual; each prints as its own label
    build: Callable[[Any, np.random.Generator], Any]
    call: Callable[[Any], object]
