"""The errors of the package. Each message names the place, the cause and the remedy."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

# What a user's own function may raise, to be reported with the place at which it was called.
USER_FAULTS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class MarkovError(Exception):
    """Base of every error that the package raises."""


class InputError(MarkovError, ValueError):
    """The input is malformed or out of range."""


class ExpressionError(InputError):
    """A value is not a number or an expression that can be read."""


class NotStochasticError(InputError):
    """A row of a transition matrix is not a probability distribution."""


class FormatError(InputError):
    """A file cannot be read, or can be read in more than one way."""


class UnknownNameError(InputError, KeyError):
    """A state, label or other name does not exist."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would print the message's repr


class HypothesisError(InputError):
    """A hypothesis of a theorem fails, so it gives no bound."""


class TooLargeError(InputError):
    """The work is past a stated limit, or too large for this machine."""


class OutOfTimeError(TooLargeError):
    """The call has run past the time limit, so no other method is worth trying."""


class NoUniqueAnswerError(MarkovError, ValueError):
    """The question has no single answer on this chain."""


class FloatRangeError(MarkovError, ArithmeticError):
    """A float cannot hold the result."""


class UndecidedError(MarkovError):
    """The precision allowed did not settle the question. `enclosure` is the best one found."""

    def __init__(self, message: str, enclosure: Any = None) -> None:
        super().__init__(message)
        self.enclosure = enclosure


def unknown_name(what: str, name: object, known: Iterable[object]) -> UnknownNameError:
    """Return the error for a mistyped `name`, pointing to the nearest of the `known` ones."""
    names = [str(candidate) for candidate in known]
    nearest = get_close_matches(str(name), names, n=1)
    if nearest:
        remedy = f"did you mean {nearest[0]!r}?"
    elif names:
        remedy = f"choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
    else:
        remedy = "there are none."
    return UnknownNameError(f"Unknown {what} {excerpt(name)}; {remedy}")


def excerpt(value: object, width: int = 60) -> str:
    """Return `repr(value)`, cut in the middle to fit in a message."""
    try:
        text = repr(value)
    except ValueError:  # Python does not print an integer of over 4,300 digits
        return "a value with thousands of digits"
    return text if len(text) <= width else f"{text[: width // 2]}...{text[-width // 2 :]}"
