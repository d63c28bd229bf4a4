"""A statement of the paper as a small program."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from bgsc import Problem

Verdict = Literal["holds", "holds with a correction", "refuted"]
OBJECTIVE_LIMIT = 1e-6  # relative, and a hundred times the solvers' gap
MINIMISER_LIMIT = 1e-4  # relative: a minimiser is known only to the square root of its duality gap


class Statement(NamedTuple):
    """That two quantities are equal. `sides` computes both for a problem, and names them."""

    text: str
    sides: Callable[[Problem], dict[str, Any]]


class Counterexample(NamedTuple):
    """A problem that a reader can work through, and the two sides that the working gives. They are computed too."""

    problem: Problem
    working: str
    sides: tuple[Any, Any]


def small_problems(rng: np.random.Generator) -> Iterator[Problem]:
    """One feasible group in the exact form, over small whole numbers, with the fewest entries first."""
    shapes = [(n, d, count, s) for n, d, count, s in product((1, 2, 4), (1, 2), (1, 2, 3), (1, 3)) if d <= n]
    for n, d, count, s in sorted(shapes, key=lambda shape: shape[0] * (shape[1] * shape[2] + shape[3])):
        D = rng.choice([-2, -1, 1, 2, 3], (n, d * count))
        yield Problem(D, D @ rng.integers(1, 4, (d * count, s)), blocks=d, groups="all")


@dataclass(frozen=True)
class Claim:
    """A statement at its place in the supplement, and the verdict that this project documents for it.

    If the statement fails, it holds with a correction when `amended`, which keeps its conclusion, is true. It is
    refuted otherwise, and `instead` says what is true. Either way `by_hand` shows it, and is tried before the cases.
    """

    place: str
    title: str
    documented: Verdict
    stated: Statement
    amended: Statement | None = None
    instead: Statement | None = None
    by_hand: Counterexample | None = None
    cases: Callable[[np.random.Generator], Iterable[Problem]] = small_problems
    limit: float = OBJECTIVE_LIMIT

    @property
    def name(self) -> str:
        return f"{self.place}: {self.title}"
