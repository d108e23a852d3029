from itertools import combinations

import pytest
from matplotlib.text import Text

from markov_exact.plots.style import journal_style


@pytest.fixture
def assert_readable():
    """Check that every label lies inside its figure, and that no two overlap."""
    return _assert_readable


def _assert_readable(figure):
    drawn = {}
    for text in figure.findobj(Text):  # ticks outside the limits exist, but are never drawn
        text.draw = lambda renderer, text=text: (
            Text.draw(text, renderer),
            text.get_visible() and drawn.update({text: text.get_window_extent(renderer)}),
        )
    with journal_style():
        figure.draw_without_rendering()
    boxes = [(text.get_text(), box.padded(-0.5)) for text, box in drawn.items() if text.get_text()]
    assert len(boxes) > 2
    inside = figure.bbox.contains
    assert [text for text, box in boxes if not (inside(*box.min) and inside(*box.max))] == []
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
