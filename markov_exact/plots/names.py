"""Names and numbers as labels. A name is shown as it is, unless it is marked as `Math`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from matplotlib.axes import Axes

from markov_exact.arithmetic.decimals import brief_text, decimal_text
from markov_exact.arithmetic.exact import to_fmpq
from markov_exact.arithmetic.interval import Interval

_LONGEST_NAME = 48
_SYMBOLS = {name: rf"\{name}" for name in ("alpha", "beta", "delta", "mu", "tau")} | {
    "gamma": r"\Gamma",
    "epsilon": r"\varepsilon",
    **{name: name for name in "LMJbcdnw"},
}


class Math(str):
    r"""A label whose parts between dollar signs are mathtext, as in ``Math(r"rate $\mu$")``."""

    __slots__ = ()


def label(name: Any) -> str:
    r"""Return the string that makes matplotlib show `name` as it stands, cut if it is very long.

    >>> print(label("from $1 to $2"))
    from \$1 to \$2
    """
    if isinstance(name, Math):
        return str(name)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}\N{HORIZONTAL ELLIPSIS}{text[-_LONGEST_NAME // 3 :]}"
    # A legend leaves out any label that starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def labels(names: Iterable[Any]) -> list[str]:
    """Return `label` of each name, with its position added where two would look the same."""
    texts = list(map(label, names))
    counts = Counter(texts)
    return [f"{x} ({i + 1})" if counts[x] > 1 else x for i, x in enumerate(texts)]


def letters(text: str) -> int:
    """Return about how many letters wide a label is."""
    return len(re.sub(r"\\[A-Za-z]+|[${}^]", "", text))


def state_font(names: Iterable[str]) -> dict[str, Any]:
    """Return the font for states' names: in a serif face the bar of "01|11" looks like a 1."""
    return {"family": "DejaVu Sans Mono", "size": "small"} if "|" in "".join(names) else {}


def parameter_label(name: str) -> Math:
    """Return a model's parameter as its symbol, and any other name as text."""
    return Math(f"${_SYMBOLS[name]}$" if name in _SYMBOLS else label(name))


def number_label(value: Any) -> str:
    """Return a short fraction whole, and any other number to three digits."""
    if isinstance(value, int | Fraction):
        text = brief_text(to_fmpq(value), width=13, digits=3)
        if text == "~1.00" and value < 1:  # it would pass for a certain step
            text = f"~1 \N{MINUS SIGN} {decimal_text(1 - to_fmpq(value), 1)}"
        return text.replace("~", "\N{ALMOST EQUAL TO}")
    return label(f"{value:.3g}" if isinstance(value, float | Interval) else value)


def name_axes(ax: Axes, xlabel: Any, ylabel: Any) -> None:
    """Label the axes for which a name is given."""
    for setter, name in ((ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel)):
        if name is not None:
            setter(label(name), usetex=False, parse_math=True)
