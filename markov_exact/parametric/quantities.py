"""The quantities that have enclosures on cells, by name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from markov_exact.parametric.enclosure import Enclosure
from markov_exact.parametric.flows import worst_flow
from markov_exact.parametric.gap import enclose_gap
from markov_exact.parametric.long_run import arrival, mean_time, stationary_mass
from markov_exact.parametric.reductions import FLOWS, MASSES
from markov_exact.parametric.request import Request
from markov_exact.parametric.short_run import mass_after_steps, time_variance
from markov_exact.parametric.steps import OF_A_STEP

ENCLOSURES: dict[str, Callable[[Request], Enclosure]] = {
    **{name: partial(stationary_mass, name) for name in MASSES},
    "runtime": mean_time,
    "max_hitting_time": partial(mean_time, is_worst=True),
    "hitting_probability": arrival,
    "min_hitting_probability": partial(arrival, is_worst=True),
    "runtime_variance": time_variance,
    "runtime_tail": partial(mass_after_steps, inside=False, stops=True),
    "p_target": partial(mass_after_steps, inside=True),
    "p_outside_target": partial(mass_after_steps, inside=False),
    "gap": enclose_gap,
    **{name: partial(worst_flow, name) for name in FLOWS},
    **OF_A_STEP,
}
