"""Random chains of the kinds that defeat floats, and every analysis by its textbook formula."""

import math
from fractions import Fraction
from itertools import combinations

import mpmath
import networkx
import numpy as np
from chains import passage_reference as textbook
from flint import fmpq, fmpq_mat
from helpers import as_fraction

from markov_exact.caching import cached_property

EXPONENTS = (3, 8, 14, 20, 60, 150, 290, 400)


def tiny(rng):
    return Fraction(rng.randint(1, 9), 10 ** rng.choice(EXPONENTS))


def nearly_decomposable(rng, size):
    groups, link = [rng.randrange(3) for _ in range(size)], tiny(rng)
    return [[rng.randint(1, 9) * (1 if x == y else link) for y in groups] for x in groups]


def nearly_periodic(rng, size):
    period, link = rng.randint(2, 3), tiny(rng)
    return [
        [rng.randint(1, 9) * (1 if (y - x) % period == 1 else link) for y in range(size)]
        for x in range(size)
    ]


def periodic(rng, size):
    period = rng.randint(2, 3)
    return [[rng.randint(1, 9) * ((y - x) % period == 1) for y in range(size)] for x in range(size)]


def jordan(rng, size):
    stay, step, restart = rng.randint(0, 4), rng.randint(1, 4), rng.choice([1, 2, tiny(rng)])
    return [
        [
            stay * (x == y) + step * (y == min(x + 1, size - 1)) + restart * (y == 0)
            for y in range(size)
        ]
        for x in range(size)
    ]


def shift_register(rng, size):
    size, bias = 2 ** int(math.log2(size)), rng.choice([1, 3, tiny(rng)])
    return [
        [(y == 2 * x % size) + bias * (y == (2 * x + 1) % size) for y in range(size)]
        for x in range(size)
    ]


def circulant(rng, size):
    steps = [rng.choice([0, 0, 1, 1, 2, tiny(rng)]) for _ in range(size)]
    steps[1] += 1
    return [[steps[y - x] for y in range(size)] for x in range(size)]


def nearly_rank_one(rng, size):
    law, change = [rng.randint(1, 9) for _ in range(size)], rng.choice([0, tiny(rng), tiny(rng)])
    return [[mass + change * rng.randint(0, 9) for mass in law] for _ in range(size)]


def drifting(rng, size):
    up, stay = rng.choice([Fraction(1, 2), tiny(rng)]), rng.randint(0, 1)
    return [
        [
            up * (y == min(x + 1, size - 1)) + (y == max(x - 1, 0)) + stay * (x == y)
            for y in range(size)
        ]
        for x in range(size)
    ]


def scattered(rng, size):
    rows = [[0] * size for _ in range(size)]
    for row in rows:
        for _ in range(rng.randint(1, 4)):
            row[rng.randrange(size)] += rng.choice([1, 2, 3, tiny(rng)])
    return rows


def reducible(rng, size):
    rows = scattered(rng, size)
    return [
        [
            weight * (y >= x - x % 2) + (x == y and not any(row[x - x % 2 :]))
            for y, weight in enumerate(row)
        ]
        for x, row in enumerate(rows)
    ]


FAMILIES = (
    nearly_decomposable,
    nearly_periodic,
    periodic,
    jordan,
    shift_register,
    circulant,
    nearly_rank_one,
    drifting,
    scattered,
    reducible,
)


def normalized(weights):
    rows = [[Fraction(weight) for weight in row] for row in weights]
    return np.array([[weight / total for weight in row] for row in rows for total in [sum(row)]])


def distance(first, second):
    return abs(first - second).sum() / 2


class Textbook:
    """The analyses of an array of Fractions. None stands for a question with no single answer."""

    def __init__(self, rows):
        self.rows, self.size = rows, len(rows)
        self.graph = textbook.digraph(rows)
        self.closed = sorted(map(sorted, networkx.attracting_components(self.graph)))
        self.transient = sorted(set(self.graph).difference(*self.closed))
        self.is_irreducible = len(self.closed[0]) == self.size

    @cached_property
    def law(self):
        return textbook.stationary(self.rows) if len(self.closed) == 1 else None

    @cached_property
    def fundamental(self):
        if self.law is None:
            return None
        return textbook.inverse(textbook.identity(self.size) - self.rows + self.law)

    def power(self, steps):
        return np.linalg.matrix_power(self.rows, steps)

    def distance(self, steps):
        return max(distance(row, self.law) for row in self.power(steps))

    def limit(self, start):
        law = np.full(self.size, Fraction(0))
        for members in self.closed:
            share = textbook.hitting_probabilities(self.rows, members)[start]
            law[members] = share * textbook.stationary(self.rows[np.ix_(members, members)])
        return law

    def hitting_times(self, target):
        return textbook.accumulated(self.rows, target, [1] * self.size)

    def variances(self, target):
        means = self.hitting_times(target)
        sums = textbook.accumulated(self.rows, target, means)
        return [m if m == math.inf else 2 * s - m - m * m for m, s in zip(means, sums, strict=True)]

    def dobrushin(self):
        return max(distance(*pair) for pair in combinations(self.rows, 2))

    def kappa(self):
        return max(row.max() / row.min() for row in self.rows) if self.rows.all() else math.inf

    def conductance(self):
        flows, members = self.law[:, None] * self.rows, self.closed[0]
        cuts = (list(cut) for k in range(1, len(members)) for cut in combinations(members, k))
        ratios = (
            (mass - flows[np.ix_(cut, cut)].sum()) / mass
            for cut in cuts
            if (mass := self.law[cut].sum()) <= Fraction(1, 2)
        )
        return min(ratios, default=math.inf)

    def slem(self, digits):
        """Return it to `digits` decimal places, from mpmath's QR on each simple factor."""
        matrix = fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in row] for row in self.rows])
        moduli = [Fraction(0)]
        for factor, count in matrix.charpoly().factor()[1]:
            monic = [
                Fraction(int(c.p), int(c.q))
                for c in (factor / factor.leading_coefficient()).coeffs()
            ]
            if len(monic) == 2:
                moduli += [abs(monic[0])] * (count - (monic[0] == -1))
                continue
            with mpmath.workdps(digits * len(monic)):
                companion = mpmath.matrix(np.eye(len(monic) - 1, k=1).tolist())
                for k, c in enumerate(monic[:-1]):
                    companion[len(monic) - 2, k] = -mpmath.mpf(c.numerator) / c.denominator
                moduli += [as_fraction(abs(z)) for z in mpmath.eig(companion, right=False)]
        return max(moduli)
