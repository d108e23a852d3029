"""`sample`: simulate a model many times."""

from __future__ import annotations

from typing import Any

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS
from markov_exact.chains.chain import MarkovChain
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.errors import InputError, excerpt
from markov_exact.landscapes.terms import read_constant
from markov_exact.limits import require_affordable, whole_number
from markov_exact.modelling.sampling.results import Sample
from markov_exact.modelling.sampling.spaces import Space
from markov_exact.modelling.sampling.walkers import MatrixWalker, Walker
from markov_exact.progress import Progress

_STEP_SECONDS, _STEP_BYTES = 6e-5, 100
_HUGE = 10**100


def sample(
    model: Any,
    steps: int,
    runs: int,
    seed: int,
    start: Any = None,
    *,
    confidence: Any = 0.95,
    progress: Progress = None,
    **settings: Any,
) -> Sample:
    """Simulate `runs` independent runs of `steps` steps. The same arguments give the same sample.

    Parameters
    ----------
    model
        A `Model`, a `MarkovChain`, a `Simulator` or a `LargeProblem`.
    steps, runs, seed : int
        The length of a run, their number, and the seed of all draws.
    start : optional
        A state, a mapping from states to probabilities, or `UNIFORM`. By default, the start of the
        model or the chain.
    confidence
        The level of the confidence intervals.
    progress : bool or callable, optional
        As for a model's ``run``.
    **settings
        For a `LargeProblem` only. With `M`, the arguments of `GeneticAlgorithm`: `mu`, `beta` and a
        built-in `crossover`. Without, those of `SimulatedAnnealing`: `beta` or `temperature`,
        `rule`, and `mu` for the multi-bit proposal.

    Returns
    -------
    Sample
        Statistics, and no proof.

    Notes
    -----
    Chances are drawn in floats; ties and thresholds are decided exactly. A chain's matrix must fit
    in memory, and a crossover rule of your own is called on every population.

    Examples
    --------
    >>> from markov_exact import SimulatedAnnealing
    >>> found = sample(SimulatedAnnealing([1, 0], beta="log(2)"), steps=50, runs=10_000, seed=1)
    >>> estimate = found.probability("optimal")
    >>> estimate.low < 2 / 3 < estimate.high
    True
    """
    steps, runs = whole_number("steps", steps), whole_number("runs", runs, 1, _HUGE)
    seed = whole_number("seed", seed)
    level = float(LOOSE_FLOATS.number(read_constant(confidence, "confidence")))
    if not 0 < level < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {excerpt(confidence)}.")
    # A run's cost is known only once the schedule is read, and that must not take long either.
    _require_affordable(steps, runs, 2e-8, 100)
    walker = _walker(model, steps, settings)
    _require_affordable(steps, runs, walker.seconds, walker.memory)
    if start is None:
        start = model.start() if hasattr(model, "parameters") else getattr(model, "start", UNIFORM)
    return Sample(walker, walker.read_start(start), steps, runs, seed, level, progress)


def _require_affordable(steps: int, runs: int, seconds: float, memory: float) -> None:
    require_affordable(
        "Sampling that many runs and steps",
        memory=runs * int(memory) + steps * _STEP_BYTES,
        seconds=min(steps, _HUGE) * (_STEP_SECONDS + runs * seconds),
        way_out="take fewer",
    )


def _walker(model: Any, steps: int, settings: dict[str, Any]) -> Walker:
    if not (isinstance(model, MarkovChain) or hasattr(model, "walker")):
        raise InputError(
            f"sample takes a model, a MarkovChain or a LargeProblem, not {excerpt(model)}; wrap a "
            "function in FunctionModel(function, **parameters) or Simulator(step, start). A chain "
            "in continuous time has no samples; its jump_chain() has, but forgets how long each "
            "state is held."
        )
    if settings and not isinstance(model, Space):
        raise InputError(
            f"{min(settings)} is a setting for a LargeProblem; any other model holds its own."
        )
    if isinstance(model, MarkovChain):
        return MatrixWalker.of_chain(model)
    walker: Walker = model.walker(steps, **settings)
    return walker
