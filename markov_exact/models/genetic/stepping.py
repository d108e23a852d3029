"""One generation after another in floats, with a bound on what rounding adds to a law's error.

Errors are sums of absolute differences, for each unit of mass.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Array
from markov_exact.caching import cached_property
from markov_exact.chains.operators import TransitionOperator
from markov_exact.limits import magnitude, require_affordable
from markov_exact.linalg.rounding.float_step import compounded
from markov_exact.modelling.runs import FloatLaw, Stepper
from markov_exact.models.annealing.settings import Settings
from markov_exact.models.genetic.large.factored_step import FactoredStep
from markov_exact.models.genetic.law import Generation, mutated
from markov_exact.models.genetic.monomials import monomials
from markov_exact.models.genetic.populations import SMALLER_OR_SAMPLED, Multisets

# Underflow, below 2**-900 for each operation, and the second order of an exponent's error.
_SPARE_ROUNDINGS = 1
_BIT_ROUNDINGS = 8  # of one bit's mutation: 2 in mu, 3 in 1 - mu, and 3 in the sum of products
_BATCH_ENTRIES = 2**16
_LEAST_FACTORED_MU = 1e-300
# Rough seconds: an entry of a table, a multiply-add in BLAS, a step's calls, compiling.
_ENTRY, _MULTIPLY, _CALLS, _COMPILING = 4e-9, 6e-11, 5e-5, 2.0
_FACTORED_SETUP, _LISTED_BYTES = 3e-3, 2**31


def _multinomial(multisets: Multisets, laws: Array) -> Array:
    """Return the probability of each multiset of independent draws, for each row of `laws`."""
    products = monomials(multisets)
    if multisets.L * multisets.M > 100:  # an underflow could meet a huge count of arrangements
        return products.multinomial(laws)
    rows: Array = products.of(laws, 1.0)
    rows *= products.float_sizes
    return rows


# The two groups in which the children of a generation are drawn. The first may be empty.
_Groups = tuple[Multisets, Multisets]


class _ListStep:
    """Parents lead to lists, and each list to independent children.

    A large model needs no matrix. The children are drawn in two `groups`, whose joint law is the
    product of two thin tables; pairs of groups are then added up by the multiset they form.
    """

    def __init__(self, shape: Generation, mus: Array, betas: Array, groups: _Groups) -> None:
        self.multisets, self.mus, self.betas, self.groups = shape.multisets, mus, betas, groups
        L, M = self.multisets.L, self.multisets.M
        self.lists = shape.rule.lists(shape.distinct_parents())
        self.counts, self.shares = self.lists.counts, self.lists.chances
        ranks, held = shape.landscape.ranks.astype(np.int64), self.counts > 0
        best = np.where(held, ranks, ranks.max()).min(axis=1, keepdims=True)
        ends = np.where(held, ranks, best).ravel()
        rises, codes = shape.landscape.levels.distinct_rises(np.repeat(best, 2**L), ends)
        self.rises, self.codes = rises.floats(), codes.reshape(held.shape)
        self.unions = self.multisets.unions(*(group.genomes for group in groups))
        width = len(self.counts) * groups[1].n_blocks
        self._batch_length = max(1, _BATCH_ENTRIES // width)
        self._batch: tuple[range, list[Array]] = (range(0), [])

        # An exponent x is off by 12 roundings of itself, and exp adds 8. The best weight is 1, so
        # the mean x is at most the entropy, log J. Dividing by the total doubles the error.
        child = 2 * (12 * math.log(shape.rule.longest) + 9) + 2**L + 1 + _BIT_ROUNDINGS * L
        # Each child adds its own error and 3 products. Then come the three sums of a step.
        by_list, by_union = (np.bincount(x).max() for x in (self.lists.choices, self.unions))
        sums = by_list + len(self.counts) + by_union
        self.rounding = compounded(roundings=math.ceil(M * (child + 3) + sums + 12))

    def _tables(self, places: slice) -> list[Array]:
        """Return the law of each group of children, by step and list."""
        mus, betas = self.mus[places].reshape(-1, 1, 1, 1, 1), self.betas[places, None]
        with np.errstate(over="ignore", invalid="ignore"):
            factors = np.exp(-np.where(self.rises == 0, 0.0, betas * self.rises))
        laws = factors[:, self.codes] * self.counts
        laws /= laws.sum(axis=2, keepdims=True)
        laws = mutated(laws, 1 - mus, mus).reshape(-1, 2**self.multisets.L)
        tables = {group: _multinomial(group, laws) for group in set(self.groups)}
        return [tables[group].reshape(len(mus), len(self.counts), -1) for group in self.groups]

    def push(self, masses: Array, place: int) -> Array:
        """Return the masses of the multisets after the step at `place`."""
        if place not in self._batch[0]:
            places = range(place, place + self._batch_length)
            self._batch = (places, self._tables(slice(places.start, places.stop)))
        first, second = (table[place - self._batch[0].start] for table in self._batch[1])
        flows = masses[self.lists.owners] * self.shares
        listed = np.bincount(self.lists.choices, flows, len(self.counts))
        return np.bincount(self.unions, ((first.T * listed) @ second).ravel())


def _list_costs(shape: Generation, groups: _Groups) -> tuple[float, float]:
    """Return the rough seconds of one `_ListStep`, and its bytes."""
    multisets, rule = shape.multisets, shape.rule
    parents = multisets.n_blocks if rule.ignores_order else multisets.n_states
    choices = parents * rule.most_lists
    longest = Multisets(multisets.L, rule.longest).n_blocks
    lists = choices if rule.most_lists == 1 else min(choices, 2 * longest)
    small, large = (group.n_blocks for group in groups)
    pairs, for_one_child = small * large, 2**multisets.L * (multisets.L + multisets.M)
    entries = lists * (small + large + for_one_child) + choices + pairs
    seconds = _CALLS + entries * _ENTRY + lists * pairs * _MULTIPLY
    return seconds, 24 * entries + 8 * pairs * multisets.M + 32 * choices * 2**multisets.L


class GenerationStepper(Stepper):
    """The steps of the report's law, with the lists of `shape` and the rates of `settings`.

    With `pieces`, masses are those of parts of multisets: it says which multiset holds each, and
    its share of it.
    """

    def __init__(
        self, shape: Generation, settings: Settings, pieces: tuple[Array, Array] | None
    ) -> None:
        self.shape, self.steps = shape, (steps := settings.steps)
        ways = (Multisets(shape.multisets.L, 0), shape.multisets), shape.multisets.halves
        self._groups = min(ways, key=partial(_list_costs, shape))
        seconds, memory = _list_costs(shape, self._groups)
        self._is_factored = False
        if FactoredStep.suits(shape):
            factored = _FACTORED_SETUP + FactoredStep.estimate_seconds(shape)
            layout, preparing = FactoredStep.preparation(shape)
            is_faster = (seconds - factored) * len(steps) > _COMPILING + preparing
            if is_faster or memory > max(_LISTED_BYTES, layout):
                self._is_factored, seconds, memory = True, factored, layout
        task = f"A run of {len(steps):,} steps on {magnitude(shape.multisets.n_blocks)} multisets"
        require_affordable(task, memory=memory * bool(steps), way_out=SMALLER_OR_SAMPLED)
        require_affordable(task, seconds=seconds * len(steps), way_out="take fewer steps")
        self.mus, self.betas = settings.floats
        self._factored: tuple[int, FactoredStep] | None = None
        # A step with the floats of the one before may stand for it: both are within the bound.
        is_new = (self.mus != np.roll(self.mus, 1)) | (self.betas != np.roll(self.betas, 1))
        is_new[:1] = True
        self._firsts, self._places = np.flatnonzero(is_new), (np.cumsum(is_new) - 1).tolist()
        self._homes = None if pieces is None else pieces[0]
        if pieces is not None:
            self._shares = LOOSE_FLOATS.array(pieces[1])
            self._piece_roundings = int(np.bincount(pieces[0]).max()) + 2

    @cached_property
    def _listed(self) -> _ListStep:
        mus, betas = self.mus[self._firsts], self.betas[self._firsts]
        return _ListStep(self.shape, mus, betas, self._groups)

    def _push(self, masses: Array, step: int) -> tuple[Array, float]:
        setting = self._places[step - self.steps.start]
        if not self._is_factored:
            return self._listed.push(masses, setting), self._listed.rounding
        if self._factored is None or self._factored[0] != setting:
            mu, beta = (float(x[step - self.steps.start]) for x in (self.mus, self.betas))
            law = self.shape.at(mu if mu > _LEAST_FACTORED_MU else 0, beta)
            self._factored = (setting, FactoredStep(law))
        kernel, multisets = self._factored[1], self.shape.multisets
        # The floats of mu and beta are off by 2 roundings, which act as in `_ListStep`.
        drift = 8 * multisets.M * (multisets.L + math.log(self.shape.rule.longest))
        return kernel.push(masses), compounded(kernel.rounding, roundings=math.ceil(drift))

    def advance(self, law: FloatLaw, step: int) -> FloatLaw:
        masses, homes, roundings = law.masses, self._homes, _SPARE_ROUNDINGS
        if homes is not None and self.shape.rule.ignores_order:
            masses = np.bincount(homes, masses)
        with np.errstate(under="ignore"):
            masses, rounding = self._push(masses, step)
            if homes is not None:
                masses, roundings = masses[homes] * self._shares, roundings + self._piece_roundings
        return law.after(masses, compounded(rounding, roundings=roundings))


class SelectionStepper(Stepper):
    """The steps of a fixed `selection` on bit strings, each followed by mutation."""

    def __init__(self, selection: TransitionOperator, settings: Settings) -> None:
        size, bits, steps = selection.size, selection.size.bit_length() - 1, settings.steps
        entries = min(selection.n_entries, 2**200)
        require_affordable(
            f"A run of {len(steps):,} steps on {magnitude(size)} states",
            memory=40 * entries,
            seconds=len(steps) * (entries + min(size, 2**200) * bits) * _ENTRY,
            way_out="take fewer steps, or a smaller L or M",
        )
        self.steps, self.mus = steps, settings.floats[0]
        self._step = selection.float_step()
        roundings = _BIT_ROUNDINGS * bits + _SPARE_ROUNDINGS
        self._rounding = compounded(self._step.mass_rounding, roundings=roundings)

    def advance(self, law: FloatLaw, step: int) -> FloatLaw:
        mu = self.mus[step - self.steps.start]
        lost = 2 * self._step.size * self._step.underflow(1 + law.error)
        with np.errstate(under="ignore"):
            masses = mutated(self._step.push(law.masses), 1 - mu, mu)
        return law.after(masses, self._rounding, lost)
