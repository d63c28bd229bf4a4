"""One call to a conic solver, on a reduced problem that is scaled to unit size."""

from typing import Any

import cvxpy as cp
import numpy as np

from bgsc.reference._backends import Backend, attempt
from bgsc.reference._lift import lift_arrays, lifted_dictionary
from bgsc.reference._presolve import Reduced
from bgsc.reference._program import penalty


def candidates(problem: Reduced, scale: float, backend: Backend, lifted: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """A primal Y and a dual θ, unless the solver fails. `scale` is an estimate of the optimum, from above."""
    unit_Y = scale / (problem.lam or 1)
    unit_R = np.sqrt(scale) if problem.lam else problem.max_residual
    unit_rows = unit_Y * np.hypot.reduce(problem.A, axis=1, keepdims=True, initial=0) + unit_R
    scaled = problem._replace(A=problem.A * (unit_Y / unit_rows), B=problem.B / unit_rows)
    residual_scales = unit_R / unit_rows

    found = _solve(scaled, residual_scales, backend, lifted)
    if found is None:
        return None
    Y, R, theta = found
    if problem.lam:
        Y = _onto_constraint(scaled, residual_scales, Y, R)
    return Y * unit_Y, theta * (scale / unit_rows)


def _solve(problem: Reduced, residual_scales: np.ndarray, backend: Backend, lifted: bool) -> list[np.ndarray] | None:
    """Y, R and θ for the fit AY + residual_scales∘R = B, with λ or ε taken as 1."""
    A: Any = problem.A
    B, blocks = problem.B, problem.blocks
    bases: Any = np.hstack(problem.bases) if problem.bases else None
    signals = B.shape[1]
    residual_scales = np.tile(residual_scales, signals)
    if lifted:
        lift = lift_arrays(A, B, blocks)
        A, B, blocks = lift.D, lift.x, lift.blocks
        bases = None if bases is None else lifted_dictionary(bases, signals)
        residual_scales = residual_scales.ravel("F")

    Y = cp.Variable((A.shape[1], *B.shape[1:]))
    R = cp.Variable(B.shape)
    objective = penalty(Y, blocks, np.ones(blocks.max() + 1), problem.p, bases, backend.approx)
    fit = A @ Y + cp.multiply(residual_scales, R) if residual_scales.any() else A @ Y
    constraints = [fit == B]
    if problem.lam:
        objective += cp.sum_squares(R) / 2
    elif problem.max_residual:
        constraints += [cp.norm(cp.vec(R, order="F")) <= 1]

    if not attempt(cp.Problem(cp.Minimize(objective), constraints), backend):
        return None
    return [
        np.reshape(np.asarray(Y.value), (-1, signals), order="C"),
        np.reshape(np.zeros(B.shape) if R.value is None else R.value, problem.B.shape, order="F"),
        -np.reshape(constraints[0].dual_value, problem.B.shape, order="F"),
    ]


def _onto_constraint(problem: Reduced, residual_scales: np.ndarray, Y: np.ndarray, R: np.ndarray) -> np.ndarray:
    """The Y of the nearest pair that fits exactly. At a tiny λ, the solver's violation is far larger than R itself."""
    matrix = np.hstack([problem.A, np.diag(residual_scales[:, 0])])
    inverse = np.linalg.pinv(matrix)
    pair = np.vstack([Y, R])
    for _ in range(2):  # The second removes the rounding errors of the first.
        pair = pair + inverse @ (problem.B - matrix @ pair)
    return pair[: len(Y)]
