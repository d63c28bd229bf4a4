"""A problem whose D and X are any rationals, and the limits of exact arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import fmpq_mat

from bgsc import InputError, Problem
from bgsc._fields import PLAIN, require_known
from bgsc._problem import weights_by_entry
from bgsc.verification._proofs._rational import rational

PROVABLE_FIELDS = (*PLAIN, "l1", "ridge", "nonnegative", "intercept", "fit_weights")
MAX_P_NUMERATOR = 16  # a p-norm is bounded by raising its entries to this power
MAX_ENTRIES = 500_000  # of each matrix
MAX_SECONDS = 60  # as estimated from the problem, so that a refusal never depends on the machine
SMALL_SECONDS = 4  # the same, for a decision that `certify` asks for unbidden


@dataclass(frozen=True, eq=False)
class RationalProblem:
    """The fields of `Problem`, with X and `fit_weights` as rows × signals. X is 0 where it is missing.

    A number has one part, or two if the data are complex. Then each row of X, C and Θ becomes two, its real and its
    imaginary part, and each entry a + ib of D becomes [[a, −b], [b, a]]. The other fields keep their shapes.
    """

    D: fmpq_mat
    X: fmpq_mat
    blocks: np.ndarray
    groups: np.ndarray
    lam: float | None
    max_residual: float | None
    p: float
    reconstructed: bool
    weights: np.ndarray
    l1: np.ndarray
    ridge: np.ndarray
    nonnegative: bool
    intercept: bool
    fit_weights: np.ndarray
    parts: int

    @classmethod
    def of(cls, problem: Problem) -> "RationalProblem":
        fields = {name: getattr(problem, name) for name in PROVABLE_FIELDS}
        parts = 1 + problem._is_complex
        D = problem.D
        if parts == 2:
            D = np.kron(D.real, np.eye(2)) + np.kron(D.imag, [[0, -1], [1, 0]])
        fields["D"] = rational(D)
        fields["fit_weights"] = W = weights_by_entry(problem)
        fields["X"] = rational(to_parts(np.where(W > 0, problem.X.reshape(W.shape), 0), parts))
        return cls(**fields, parts=parts)


def to_parts(M: np.ndarray, parts: int) -> np.ndarray:
    """A float matrix, with each row of a complex problem as two real ones."""
    return M if parts == 1 else np.stack([M.real, M.imag], axis=1).reshape(2 * len(M), -1)


def from_parts(M: np.ndarray, parts: int) -> np.ndarray:
    return M if parts == 1 else np.stack([M[0::2], M[1::2]], axis=-1).view(complex)[..., 0]


def require_provable(problem: Problem) -> None:
    """Refuse a field that `prove` does not handle, a p with a long numerator, and a problem that is too large."""
    require_known(problem, (*PROVABLE_FIELDS, "complex"), "prove", "Use certify.")
    if problem.p < math.inf and Fraction(problem.p).numerator > MAX_P_NUMERATOR:
        raise InputError(
            f"prove takes p = inf, or a p that is exactly a fraction with a numerator of at most {MAX_P_NUMERATOR}, "
            f"such as 1, 1.5, 2 or 3, not p = {problem.p!r}. Use certify for other p."
        )
    rows, atoms = problem._D.shape
    if (entries := max(rows * atoms, problem.X.size, atoms * len(problem.groups))) > MAX_ENTRIES:
        raise InputError(
            f"D, X or coef has {entries:,} entries, past prove's limit of {MAX_ENTRIES:,}. "
            "Prove fewer signals at a time, or use certify."
        )
    if (seconds := math.ceil(estimated_seconds(problem, cone_program=False))) > MAX_SECONDS:
        raise InputError(
            f"Exact arithmetic on this problem is estimated to take {seconds:,} seconds, past prove's limit of "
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
    parts = 1 + problem._is_complex
    rows, atoms = (parts * size for size in problem.D.shape)
    signals = len(problem.groups)
    groups = int(problem.groups.max()) + 1
    unpenalised = min(rows, parts * (int(is_unpenalised(problem).sum()) + problem.intercept))
    block = min(rows, parts * np.bincount(problem.blocks).max()) if problem.reconstructed else 0
    length = 1 + _exponent_range(problem.D) / 60  # of the entries, over a common denominator
    if (problem.fit_weights != 1).any():
        length += 1 + _exponent_range(problem.fit_weights) / 60
    distinct_weights = np.unique(weights_by_entry(problem), axis=1).shape[1]

    def solving(order: int, columns: int) -> float:
        """An exact solve, and the products with its long result."""
        active_sets = 1 + problem.nonnegative * order / 8
        return 2e-7 * order**2 * (rows + columns) * (1 + order / 300) * length**1.5 * active_sets

    per_signal = (
        2e-6 * rows * atoms * length + solving(unpenalised, atoms) + solving(block, block) * len(problem.weights)
    )
    if problem.lam is None or cone_program:
        solves = (8 if problem.max_residual and not problem.nonnegative else 1) * (6 if problem.reconstructed else 1)
        per_signal += solves * solving(min(rows, atoms), atoms)
    per_group = 2e-3 + cone_program * (1e-2 + 3e-5 * rows * atoms * (1 + unpenalised / 2) * length)
    has_square_scalings = cone_program and not problem.reconstructed
    block_scalings = has_square_scalings * 4e-7 * np.sum((parts * np.bincount(problem.blocks)) ** 2)
    return float(signals * per_signal + (groups + distinct_weights - 1) * per_group + block_scalings)


def is_unpenalised(problem: Problem | RationalProblem) -> np.ndarray:
    """Whether each atom has no term in the penalty."""
    return (problem.weights[problem.blocks] == 0) & (problem.ridge[problem.blocks] == 0) & (problem.l1 == 0)


def _exponent_range(M: np.ndarray) -> int:
    exponents = np.frexp(np.abs(M[M != 0]))[1]
    return int(np.ptp(exponents)) if exponents.size else 0
