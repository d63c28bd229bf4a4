"""The fast solver as scikit-learn's users expect it: a miss of `tol` is a warning, and the best answer is kept."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bgsc import ConvergenceError, Problem, Solution, fast

FLOATS = [np.float64, np.float32]  # Single precision is kept, as it sets the numerical rank of a block.
TOL = 1e-10  # scikit-learn expects results to agree to 1e-7, whatever the batch, and with weights for repeated samples


def solve(problem: Problem, **options: Any) -> Solution:
    """`fast.solve`, or the best that it found."""
    try:
        return fast.solve(problem, **options)
    except ConvergenceError as error:
        return error.solution


def path(problem: Problem, lams: np.ndarray, **options: Any) -> list[Solution]:
    """`fast.path` down decreasing λ, or the best that is found at each."""
    try:
        return fast.path(problem, lams, **options)
    except ConvergenceError:  # It ends the path, and holds only the solution that missed.
        solutions: list[Solution] = []
        for lam in lams:
            solutions.append(solve(problem.replace(lam=lam), init=solutions[-1] if solutions else None, **options))
        return solutions


def warn_if_missed(subject: str, gap: float, tol: float) -> None:
    if not gap <= tol:
        message = f"{subject} reached a relative gap of {gap:.2g}, not tol={tol:g}. Raise tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
