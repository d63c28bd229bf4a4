"""The fast solver as scikit-learn's users expect it: a miss of `tol` is a warning, and the best answer is kept."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bgsc import ConvergenceError, Problem, Solution, fast
from bgsc.fast._solve import options_of, require_supported, solutions

TOL = 1e-10  # scikit-learn expects results to agree to 1e-7, whatever the batch, and with weights for repeated samples


def solve(problem: Problem, **options: Any) -> Solution:
    """`fast.solve`, or the best that it found."""
    try:
        return fast.solve(problem, **options)
    except ConvergenceError as error:
        return error.solution


def path(
    problem: Problem, lams: np.ndarray, init: np.ndarray | None, tol: float, max_iter: int | None
) -> Iterator[Solution]:
    """`fast.path` down decreasing λ, or the best found at each. They come one at a time, to save memory."""
    require_supported(problem)
    distinct, counts = (array[::-1].tolist() for array in np.unique(lams, return_counts=True))
    found = solutions(problem.replace(lam=distinct[0]), distinct, init, options_of(tol, max_iter, 1), may_miss=True)
    for solution, count in zip(found, counts, strict=True):
        yield from [solution] * count


def warn_if_missed(subject: str, gap: float, tol: float) -> None:
    if not gap <= tol:
        message = f"{subject} reached a relative gap of {gap:.2g}, not tol={tol:g}. Raise tol to accept that gap."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
