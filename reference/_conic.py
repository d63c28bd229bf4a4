"""One call to a conic solver, on a reduced problem that is scaled to unit size."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from bgsc.reference._backends import Backend, attempt
from bgsc.reference._lift import lift_arrays, lifted_dictionary
from bgsc.reference._presolve import Reduced
from bgsc.reference._program import penalty


class Fit(NamedTuple):
    """The constraint AY + residual_scales∘R = target, in which Y, R and each row are of unit size."""

    A: np.ndarray
    residual_scales: np.ndarray
    target: np.ndarray


def candidates(problem: Reduced, scale: float, backend: Backend, lifted: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """A primal Y and a dual θ, unless the solver fails. `scale` is an estimate of the optimum, from above."""
    unit_Y = scale / (problem.lam or 1)
    unit_R, target = np.sqrt(scale) if problem.lam else problem.max_residual, problem.B
    if problem.zero_nearly_fits:  # R is then the residual's change from B.
        unit_R, target = problem.excess / np.linalg.norm(problem.B), np.zeros(problem.B.shape)
    unit_rows = unit_Y * np.hypot.reduce(problem.A, axis=1, keepdims=True, initial=0) + unit_R
    fit = Fit(A=problem.A * (unit_Y / unit_rows), residual_scales=unit_R / unit_rows, target=target / unit_rows)

    found = _solve(problem, fit, backend, lifted)
    if found is None:
        return None
    Y, R, theta = found
    if problem.lam:
        Y = _onto_constraint(fit, Y, R)
    return Y * unit_Y, theta * (scale / unit_rows)


def _solve(problem: Reduced, fit: Fit, backend: Backend, lifted: bool) -> list[np.ndarray] | None:
    """Y, R and θ, in the units of `fit`."""
    A: Any = fit.A
    target, blocks = fit.target, problem.blocks
    bases: Any = np.hstack(problem.bases) if problem.bases else None
    signals = target.shape[1]
    residual_scales = np.tile(fit.residual_scales, signals)
    if lifted:
        lift = lift_arrays(A, target, blocks)
        A, target, blocks = lift.D, lift.x, lift.blocks
        bases = None if bases is None else lifted_dictionary(bases, signals)
        residual_scales = residual_scales.ravel("F")

    Y = cp.Variable((A.shape[1], *target.shape[1:]))
    R = cp.Variable(target.shape)
    objective = penalty(Y, blocks, np.ones(blocks.max() + 1), problem.p, bases, backend.approx)
    constraints = [(A @ Y + cp.multiply(residual_scales, R) if residual_scales.any() else A @ Y) == target]
    if problem.lam:
        objective += cp.sum_squares(R) / 2
    elif problem.max_residual:
        constraints += [_bound(problem, cp.vec(R, order="F"))]

    if not attempt(cp.Problem(cp.Minimize(objective), constraints), backend):
        return None
    return [
        np.reshape(np.asarray(Y.value), (-1, signals), order="C"),
        np.reshape(np.zeros(target.shape) if R.value is None else R.value, fit.target.shape, order="F"),
        -np.reshape(constraints[0].dual_value, fit.target.shape, order="F"),
    ]


def _bound(problem: Reduced, r: Any) -> cp.Constraint:
    """That the residual is within ε, for r in its own units."""
    if not problem.zero_nearly_fits:
        return cp.norm(r) <= 1
    length = np.linalg.norm(problem.B)
    direction = problem.B.ravel("F") / length
    return cp.sum_squares(np.sqrt(problem.excess) / length * r) + 2 * direction @ r + 1 <= 0


def _onto_constraint(fit: Fit, Y: np.ndarray, R: np.ndarray) -> np.ndarray:
    """The Y of the nearest pair that fits exactly. At a tiny λ, the solver's violation is far larger than R itself."""
    matrix = np.hstack([fit.A, np.diag(fit.residual_scales[:, 0])])
    inverse = np.linalg.pinv(matrix)
    pair = np.vstack([Y, R])
    for _ in range(2):  # The second removes the rounding errors of the first.
        pair = pair + inverse @ (fit.target - matrix @ pair)
    return pair[: len(Y)]
