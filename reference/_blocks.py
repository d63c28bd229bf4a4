"""The blocks of a problem at their numerical rank, and the limit on a problem's size."""

from typing import NamedTuple

import numpy as np

from bgsc._errors import InputError
from bgsc._partition import members
from bgsc._problem import Problem, require_problem
from bgsc._rank import significant

MAX_ENTRIES = 2 * 10**7  # rows × atoms × signals: the non-zeros of D′, and of the matrix that CVXPY builds


class Block(NamedTuple):
    """D[:, atoms] = U diag(S) Vᵀ, once rounding noise is removed."""

    atoms: np.ndarray
    weight: float
    U: np.ndarray
    S: np.ndarray
    V: np.ndarray


def require_small(problem: Problem) -> None:
    require_problem(problem)
    if (entries := problem.D.shape[1] * problem.X.size) > MAX_ENTRIES:
        raise InputError(
            f"problem is too large for the reference and the lift: rows × atoms × signals is {entries:,}, and the "
            f"limit is {MAX_ENTRIES:,}. Take fewer signals at a time, or use fast.solve."
        )


def thin_svd(A: np.ndarray, precision: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    U, S, Vt = np.linalg.svd(A, full_matrices=False)
    keep = significant(S, A.shape, precision)
    return U[:, keep], S[keep], Vt[keep].T


def factored(problem: Problem) -> list[Block]:
    return [
        Block(atoms, weight, *thin_svd(problem.D[:, atoms], problem._precision))
        for atoms, weight in zip(members(problem.blocks), problem.weights, strict=True)
    ]


def truncated(D: np.ndarray, blocks: list[Block]) -> np.ndarray:
    """D with each block cut to its rank. Blocks of full rank are untouched."""
    D = D.copy()
    for atoms, _, U, S, V in blocks:
        if len(S) < min(len(D), len(atoms)):
            D[:, atoms] = U * S @ V.T
    return D


def joint_span(D: np.ndarray, blocks: list[Block], precision: float) -> np.ndarray:
    """An orthonormal basis. The blocks count at unit norm, so that a small one is not taken for noise."""
    return thin_svd(np.hstack([D[:, :0], *(D[:, b.atoms] / b.S[0] for b in blocks if b.S.size)]), precision)[0]
