"""`ExactScope`: the names of a case as exact functions of its variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

from markov_exact.arithmetic.arithmetics import FUNCTIONS
from markov_exact.arithmetic.expression import Expression, apply, linear_terms, symbol
from markov_exact.arithmetic.input.provisos import Proviso, noting
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.stored import StoredOperator
from markov_exact.chains.symbol_values import exact_entries
from markov_exact.claims.statements.cases import Case, matrix_keys
from markov_exact.claims.statements.exact_quantities import ExactChain, in_basic_terms, split_name
from markov_exact.claims.statements.points import Scope
from markov_exact.linalg.matrices import stored_values
from markov_exact.modelling.keys import map_entries
from markov_exact.parametric.chain import InOdds
from markov_exact.parametric.reach import OutOfReach
from markov_exact.proof.kernel.goals import conditions
from markov_exact.proof.kernel.ranges import Range

# The names that a built-in model fills in, in the formula of a rate, a fitness or a temperature.
_FILLED_IN = frozenset({"energy", "L", "M", "mu"})


class ExactScope(Scope):
    """A case whose variables stay symbols, with its quantities in `algebra`."""

    def __init__(
        self,
        case: Case,
        algebra: Any,
        chain: type[ExactChain] = ExactChain,
        point: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(case, point)
        self.algebra, self.box = algebra, case.box
        self.has_chain = False  # whether a quantity of the chain was asked for
        self.slems: dict[str, ExactChain] = {}  # those that stay symbols
        self.unknowns: dict[str, Range] = {}  # further variables that a proof must cover
        self._provisos: list[Proviso] = []  # noted while the model was built, and not yet watched
        self._chain = cache(partial(chain, algebra=algebra))
        self.value = cache(self._value)

    def side(self, formula: Expression) -> Any:
        """Return the value of a formula in the case's names."""
        with self.upholding():
            return self.algebra.evaluate(formula, self.value)

    @contextmanager
    def upholding(self) -> Iterator[None]:
        """Have the algebra watch whatever the model takes on trust inside the block."""
        with noting() as noted:
            try:
                yield
            finally:  # what was built is kept, even if this piece of work is given up
                self._provisos += noted
        while self.has_chain and self._provisos:
            self._uphold(*self._provisos.pop())

    def _uphold(self, formula: Expression, demand: str) -> None:
        if demand == "one sign":
            raise OutOfReach(f"the model's code branches on the sign of {formula}")
        if demand == "key":
            raise OutOfReach(f"the model's code looks up {formula} in a dict, a set or a cache")
        if demand == "beta":
            for requirement in _weight_in_range(formula):
                self._watch(*requirement)
            return
        for goal in conditions(formula, self.box):
            self._watch(goal.formula, goal.relation)
        if demand != "defined" and FUNCTIONS.number(formula):
            self._watch(formula, demand)

    def _value(self, name: str) -> Any:
        formula = self.formula(name)
        if formula is not None:
            if name not in self.numbers:
                # Through a rational function, exp(2*log(w)) becomes w**2, and divisors may cancel.
                for goal in conditions(formula, self.box):
                    if goal.relation == "!=":
                        self._watch(goal.formula, "!=")
                formula = FUNCTIONS.number(formula).to_expression()
            return self.algebra.evaluate(formula, self._variable)
        if name in self.case.constants:
            raise OutOfReach(f"{name} is infinite")
        if "chain" not in self.subject.type.offers:
            raise OutOfReach(f"{name} has no formula")
        if not self.has_chain:
            self.has_chain = True
            for requirement in self._requirements():
                self._watch(*requirement)
        return self.algebra.evaluate(in_basic_terms(name), self._quantity)

    def _quantity(self, name: str) -> Any:
        """Return the value of a basic quantity."""
        quantity, subject = split_name(name, self.subject)
        chain = self._chain(subject)
        if quantity != "gap":
            return chain.value(quantity)
        slem = chain.slem()
        if slem is None:
            unknown = name.replace(quantity, "slem")
            if unknown in self.case.box:
                raise OutOfReach(f"the key {unknown} hides a quantity")
            self.slems[unknown], slem = chain, self._variable(unknown)
        return 1 - slem

    def _variable(self, name: str) -> Any:
        return self.algebra.lift(FUNCTIONS.number(symbol(name)))

    def _watch(self, formula: Expression, relation: str) -> None:
        if formula.symbols:
            self.algebra.watch(FUNCTIONS.number(formula), relation)

    def _requirements(self) -> Iterator[tuple[Expression, str]]:
        """Yield what a model with symbols takes on trust, and what its cancelling would hide."""
        family = self.subject.type
        given = {name: x for name, x in self.numbers.items() if name in family.keys}
        self._require_uncaptured(given.values())
        entries: list[Any] = []
        for key in matrix_keys(family, self.subject.parameters):
            map_entries(self.subject.parameters[key], entries.append)
        if not entries and isinstance(operator := self.subject.chain.operator, StoredOperator):
            entries = stored_values(operator.entries).ravel().tolist()  # a user's own moves
        formulas = [x for x in dict.fromkeys(entries) if isinstance(x, Expression) and x.symbols]
        for formula in (*given.values(), *formulas):
            yield from (goal[:2] for goal in conditions(formula, self.box))
        # Mutation or lumping may hide a negative entry, and normalising a row of zeros.
        relation = ">" if self.subject.parameters.get("normalize") else ">="
        yield from ((x, relation) for x in formulas if FUNCTIONS.number(x))
        for name, value in given.items():
            least, most = family.keys[name].least, family.keys[name].most
            yield from [] if least is None else [(value - read_number(least).exact(), ">=")]
            yield from [] if most is None else [(read_number(most).exact() - value, ">=")]
        heats = [given[name] for name in ("beta", "temperature") if name in given]
        if family.has_pressure and any(heat.symbols for heat in heats):
            yield from _weight_in_range(self._pressure("beta"))

    def _require_uncaptured(self, given: Iterable[Expression]) -> None:
        """Refuse a variable that the model fills in, taking it for a name of its own.

        It has left a variable alone if it gives the same formulas when that is called otherwise.
        """
        names = _FILLED_IN & {name for value in given for name in value.symbols}
        if self.subject.type.is_built_in:
            names -= {"mu"}  # the key is the model's own mu
        for name in sorted(names):
            alias = f"{name}_"
            renamed = self._formulas({name: symbol(alias)})
            if [x.substitute({alias: symbol(name)}) for x in renamed] != self._formulas({}):
                raise OutOfReach(f"the model gives {name} a meaning of its own (rename it)")

    def _formulas(self, renaming: Mapping[str, Expression]) -> list[Expression]:
        """Return the provisos and entries of the chain, built afresh with variables renamed."""
        numbers = {name: x.substitute(renaming) for name, x in self.numbers.items()}
        with noting() as noted:
            chain = Scope(replace(self.case, numbers=numbers)).subject.chain
        small = reduced(chain.operator, Preserves.PASSAGE).small
        # A genetic algorithm's entries are dear, and it has a proviso on each of its formulas.
        entries: Any = [] if isinstance(small, InOdds) else exact_entries(small).data
        return [*(x.formula for x in noted), *entries]


def _weight_in_range(beta: Expression) -> list[tuple[Expression, str]]:
    """Return what holds just if w = exp(-beta) lies from 0 to 1."""
    # So does any power of w. This one has no needless roots.
    scale = math.lcm(*(int(factor.q) for factor, _ in linear_terms(beta)))
    power = apply("exp", -scale * beta)
    return [(power, ">="), (1 - power, ">=")]
