"""The two ways in which an argument about a range of parameters gives up."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from markov_exact.arithmetic.input.formula import BranchOnSymbolError
from markov_exact.errors import MarkovError, TooLargeError, UndecidedError
from markov_exact.limits import step_limit

STEP_SECONDS = 20  # the longest estimate for one exact step


class OutOfReach(MarkovError):
    """No argument of this kind is at hand; the message says why, as a clause."""


class NotEnclosed(MarkovError):
    """A value has no enclosure on this cell, but may on its parts. The message is a clause."""


@contextmanager
def within_reach(seconds: float = STEP_SECONDS) -> Iterator[None]:
    """Turn a symbolic step that the library declines, or puts above `seconds`, to `OutOfReach`."""
    try:
        with step_limit(seconds):
            yield
    except (OutOfReach, NotEnclosed):
        raise
    except BranchOnSymbolError as error:
        raise OutOfReach(
            "the model's code branches on a variable, or turns it into text"
        ) from error
    except (TooLargeError, UndecidedError) as error:
        raise OutOfReach("its exact form is too large or too hard") from error
    except MarkovError as error:
        raise OutOfReach(f"it has no exact form ({str(error).rstrip('.')})") from error
