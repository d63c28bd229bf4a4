"""A problem of one group → the same problem at unit size, where a conic solver's absolute tolerances are relative."""

from typing import Any, NamedTuple

import numpy as np

from bgsc._inputs import LARGEST, SMALLEST
from bgsc._precision import as_given
from bgsc._problem import Problem
from bgsc.reference._penalty import p_norm

MAX_SIGNAL = 2.0**20  # the largest norm of a scaled X, when the residual is far smaller and sets the unit
LAM_RANGE = (1e-300, 1e300)  # of a scaled λ, within that of a double


class Scaled(NamedTuple):
    """`problem`, and the factors that take its C and Θ back to those of the original."""

    problem: Problem
    coef_unit: float
    signal_unit: float
    dual_unit: float


def scale(problem: Problem, X: np.ndarray, estimate: float) -> Scaled:
    """The problem for the group X, with D and the optimum near 1. `estimate` is of the optimum, from above.

    Every unit is a power of two, so nothing is rounded, unless a number leaves the range that a `Problem` takes.
    """
    signal_unit = power_of_two(p_norm(X, 2))
    if problem.lam:
        signal_unit = max(power_of_two(np.sqrt(estimate)), signal_unit / MAX_SIGNAL)
    atom_unit = power_of_two(p_norm(problem.D, 2, axis=0).max())
    coef_unit = signal_unit / atom_unit
    norm_unit = signal_unit if problem.reconstructed else coef_unit

    penalised = (problem.weights > 0) & np.isfinite(problem.weights)
    if problem.lam:
        objective_unit = signal_unit**2
        weight_unit = power_of_two(problem.weights[penalised].max())
    else:
        objective_unit = power_of_two(estimate)
        weight_unit = objective_unit / norm_unit

    scaled = problem.replace(
        D=as_given(without_tiny_columns(problem.D / atom_unit), problem._precision),
        X=as_given(without_tiny_columns(X / signal_unit), problem._signal_precision),
        groups="all",
        lam=problem.lam and np.clip(problem.lam * weight_unit * norm_unit / objective_unit, *LAM_RANGE),
        max_residual=problem.max_residual and problem.max_residual / signal_unit,
        weights=np.where(penalised, np.clip(problem.weights / weight_unit, SMALLEST, LARGEST), problem.weights),
    )
    return Scaled(scaled, coef_unit, signal_unit, dual_unit=objective_unit / signal_unit)


def without_tiny_columns(M: np.ndarray) -> np.ndarray:
    """M, with zeros for the columns that are too small for a `Problem`. No conic solver could see them."""
    return M * (p_norm(M, 2, axis=0) > 2 * SMALLEST)


def power_of_two(size: Any) -> Any:
    """The largest that is not above `size`, or 0."""
    return np.ldexp(np.sign(size) / 2, np.frexp(size)[1])
