"""A problem whose D and X are any rationals, and the limits of exact arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import fmpq_mat

from bgsc import InputError, Problem
from bgsc._fields import require_known
from bgsc.verification._proofs._rational import rational

PROVABLE_FIELDS = ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights")
MAX_P_NUMERATOR = 16  # a p-norm is bounded by raising its entries to this power
MAX_ENTRIES = 500_000  # of each matrix
MAX_SECONDS = 60  # as estimated from the problem, so that a refusal never depends on the machine
SMALL_SECONDS = 4  # the same, for a decision that `certify` asks for unbidden


@dataclass(frozen=True, eq=False)
class RationalProblem:
    """The fields of `Problem`, with X as rows × signals."""

    D: fmpq_mat
    X: fmpq_mat
    blocks: np.ndarray
    groups: np.ndarray
    lam: float | None
    max_residual: float | None
    p: float
    reconstructed: bool
    weights: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "RationalProblem":
        fields = {name: getattr(problem, name) for name in PROVABLE_FIELDS}
        fields["D"] = rational(problem.D)
        fields["X"] = rational(problem.X.reshape(len(problem.D), -1))
        return cls(**fields)


def require_provable(problem: Problem) -> None:
    """Refuse a field that `prove` does not handle, a p with a long numerator, and a problem that is too large."""
    require_known(problem, PROVABLE_FIELDS, "prove", "Use certify.")
    if problem.p < math.inf and Fraction(problem.p).numerator > MAX_P_NUMERATOR:
        raise InputError(
            f"prove takes p = inf, or a p that is exactly a fraction with a numerator of at most {MAX_P_NUMERATOR}, "
            f"such as 1, 1.5, 2 or 3, not p = {problem.p!r}. Use certify for other p."
        )
    if (entries := max(problem.D.size, problem.X.size, problem.D.shape[1] * len(problem.groups))) > MAX_ENTRIES:
        raise InputError(
            f"D, X or coef has {entries:,} entries, past prove's limit of {MAX_ENTRIES:,}. "
            "Prove fewer signals at a time, or use certify."
        )
    if (seconds := estimated_seconds(problem, cone_program=False)) > MAX_SECONDS:
        raise InputError(
            f"Exact arithmetic on this problem is estimated to take {seconds:,.0f} seconds, past prove's limit of "
            f"{MAX_SECONDS}. Prove fewer signals at a time, or use certify."
        )


def is_small(problem: Problem) -> bool:
    """Whether it is provable, and a decision takes at most a few seconds even if it needs the cone program."""
    try:
        require_provable(problem)
    except InputError:
        return False
    return estimated_seconds(problem, cone_program=True) <= SMALL_SECONDS


def estimated_seconds(problem: Problem, *, cone_program: bool) -> float:
    """On one core. Roughly: the constants are fitted to random problems."""
    rows, atoms = problem.D.shape
    signals = len(problem.groups)
    groups = int(problem.groups.max()) + 1
    free = min(rows, int(np.sum(problem.weights[problem.blocks] == 0)))
    block = min(rows, np.bincount(problem.blocks).max()) if problem.reconstructed else 0
    exponents = np.frexp(problem.D[problem.D != 0])[1]
    length = 1 + (np.ptp(exponents) / 60 if exponents.size else 0)  # of the entries, over a common denominator

    def solving(order: int, columns: int) -> float:
        """An exact solve, and the products with its long result."""
        return 2e-7 * order**2 * (rows + columns) * (1 + order / 300) * length**1.5

    per_signal = 2e-6 * rows * atoms * length + solving(free, atoms) + solving(block, block) * len(problem.weights)
    if problem.lam is None or cone_program:
        solves = (8 if problem.max_residual else 1) * (6 if problem.reconstructed else 1)
        per_signal += solves * solving(min(rows, atoms), atoms)
    per_group = 2e-3 + cone_program * (1e-2 + 3e-5 * rows * atoms * (1 + free / 2) * length)
    return float(signals * per_signal + groups * per_group)
