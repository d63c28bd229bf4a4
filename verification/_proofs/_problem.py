"""A problem whose D and X are any rationals, and the limits of exact arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import fmpq_mat

from bgsc import InputError, Problem
from bgsc.verification._proofs._rational import rational

MAX_P_NUMERATOR = 16  # a p-norm is bounded by raising its entries to this power
MAX_ENTRIES = 500_000  # of D
MAX_WORK = 60.0
SMALL_WORK = 3.0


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
        return cls(
            D=rational(problem.D),
            X=rational(problem.X.reshape(len(problem.D), -1)),
            blocks=problem.blocks,
            groups=problem.groups,
            lam=problem.lam,
            max_residual=problem.max_residual,
            p=problem.p,
            reconstructed=problem.reconstructed,
            weights=problem.weights,
        )


def is_small(problem: Problem) -> bool:
    """Whether p is covered, and a decision takes at most a few seconds even if it needs the cone program."""
    return _is_covered(problem.p) and work(problem, len(problem.D), cone_program=True) <= SMALL_WORK


def require_provable(problem: Problem) -> None:
    if not _is_covered(problem.p):
        raise InputError(
            f"prove takes p = inf, or a p that is exactly a fraction with a numerator of at most {MAX_P_NUMERATOR}, "
            f"such as 1, 1.5, 2 or 3, not p = {problem.p!r}. Use certify for other p."
        )
    if problem.D.size > MAX_ENTRIES:
        raise InputError(f"D has {problem.D.size:,} entries, past prove's limit of {MAX_ENTRIES:,}. Use certify.")
    if (estimate := work(problem, len(problem.D), cone_program=False)) > MAX_WORK:
        raise InputError(
            f"Exact arithmetic on this problem is estimated at {estimate:,.0f} seconds, past prove's limit of "
            f"{MAX_WORK:g}. Prove fewer signals at a time, or use certify."
        )


def work(problem: Problem | RationalProblem, rows: int, *, cone_program: bool) -> float:
    """Roughly the seconds that one core needs. An exact solve costs the cube of its order, and long results follow."""
    atoms, signals, groups = len(problem.blocks), len(problem.groups), problem.groups.max() + 1
    rank = min(rows, atoms)
    free = min(rows, np.count_nonzero(problem.weights[problem.blocks] == 0))
    block = min(rows, np.bincount(problem.blocks).max()) if problem.reconstructed else 0
    seconds = 2e-3 * groups + 2e-6 * rows * atoms * signals * (1 + (free + block) / 10)
    if problem.lam is None or cone_program:
        solves = 5 if problem.max_residual else 1
        seconds += 1e-6 * solves * signals * rank**2 * (rows + atoms) * (1 + rank / 100)
    if cone_program:
        seconds += groups * (1e-2 + 3e-5 * rows * atoms * (1 + free))
    return float(seconds)


def conjugate(p: float) -> Fraction | float:
    """q, with 1/p + 1/q = 1."""
    return math.inf if p == 1 else 1 if p == math.inf else Fraction(p) / (Fraction(p) - 1)


def _is_covered(p: float) -> bool:
    return p == math.inf or Fraction(p).numerator <= MAX_P_NUMERATOR
