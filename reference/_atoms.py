"""One atom's problem in ICS-DL (§1.3), as a convex program."""

from __future__ import annotations

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from bgsc._atom import atom_problem
from bgsc._errors import ConvergenceError
from bgsc._solution import Solution
from bgsc.reference._solver._backends import FALLBACKS, attempt
from bgsc.reference._solver._log import solver_log


def atom_update(nu: ArrayLike, t: float, others: ArrayLike, *, beta: float, gamma: float | None = None) -> np.ndarray:
    """Update one atom of ICS-DL by a conic solver. This is the ground truth for `fast.atom_update`.

    With `gamma`, the atom d minimises ½dᵀ(tI + βΦ)d − νᵀd + γ‖d‖, where Φ = others·othersᵀ. Without `gamma`, it
    minimises the first two terms subject to ‖d‖ = 1. The arguments are those of `fast.atom_update`.

    Returns:
        The atom d, a vector as long as `nu`.

    Raises:
        ConvergenceError: Every conic solver failed.
    """
    nu, t, others, beta, gamma = atom_problem(nu, t, others, beta, gamma)
    d = cp.Variable(len(nu))
    size = np.linalg.norm(nu) or 1.0
    eigenvalues, eigenvectors = np.linalg.eigh(beta * others @ others.T)
    if gamma is None:
        # The sphere is not convex. But on it, the least eigenvalue of Φ only adds a constant, so it is subtracted. The
        # minimiser over the ball can then be moved to the sphere along that eigenvector, without raising the objective.
        root = (eigenvectors * np.sqrt((eigenvalues - eigenvalues[0]) / size)).T
        program = cp.Problem(cp.Minimize(cp.sum_squares(root @ d) / 2 - nu / size @ d), [cp.norm(d) <= 1])
    else:  # in units of ‖ν‖/t
        root = (eigenvectors * np.sqrt(1 + np.maximum(eigenvalues, 0) / t)).T
        program = cp.Problem(cp.Minimize(cp.sum_squares(root @ d) / 2 + (gamma * cp.norm(d) - nu @ d) / size))
    _solve(program, len(nu))
    atom = np.asarray(d.value)
    if gamma is not None:
        return atom * size / t
    flattest = eigenvectors[:, 0]
    rest = atom - (atom @ flattest) * flattest
    atom = rest + np.copysign(np.sqrt(max(1 - rest @ rest, 0)), nu @ flattest) * flattest
    return atom / np.linalg.norm(atom)


def _solve(program: cp.Problem, rows: int) -> None:
    with solver_log() as log:
        if any(attempt(program, backend) for backend in FALLBACKS):
            return
    zero = np.zeros(rows)
    nothing = Solution(coef=zero, objective=0.0, gap=np.inf, dual=zero, active_blocks=np.zeros((1, 1), bool))
    raise ConvergenceError(log.explain("No solver gave an atom.") + " Try fast.atom_update.", nothing)
