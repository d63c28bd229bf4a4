"""Whether the constraint of the exact or bounded form can be met."""

import numpy as np

from bgsc._errors import InfeasibleError
from bgsc.fast._linalg._arrays import reciprocal, times
from bgsc.fast._linalg._double_double import rounded
from bgsc.fast._presolve._pipeline import Presolve

OUT_OF_RANGE = 32  # by how many epsilons of its terms rounding may have put X outside the range of D


def require_feasible(presolve: Presolve, batches: list[np.ndarray], tol: float) -> None:
    """X may lie outside the range of D by its bound, by rounding, and by tol times what unpenalised atoms leave."""
    problem = presolve.problem
    penalised_rank = len(presolve.rotated()[0].A) if presolve.standard else 0
    unpenalised_rank = presolve.unpenalised.rank if presolve.unpenalised else 0
    if penalised_rank + unpenalised_rank == len(problem.D):
        return
    X = problem.X.reshape(len(problem.D), -1).T
    squares = np.empty((3, len(X)))
    for signals in batches:
        squares[:, signals] = [(part**2).sum(axis=2) for part in _least_squares(presolve, X[signals])]
    least_residual, terms, remainder = (np.sqrt(np.bincount(problem.groups, row)) for row in squares)
    rounding = OUT_OF_RANGE * max(problem._precision, problem._signal_precision) * terms
    infeasible = np.flatnonzero(least_residual > presolve.max_residual + tol * remainder + rounding)
    if infeasible.size:
        raise InfeasibleError(int(infeasible[0]), float(least_residual[infeasible[0]]))


def _least_squares(presolve: Presolve, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X outside the range, |X| + |D||C| for the least-norm C that fits the rest, and X outside the unpenalised span."""
    remainder = presolve.remainder(X)
    if presolve.standard:
        rows, standard = presolve.rotated()
        inside, outside = rows.split(remainder)
        Y = times(inside * reciprocal(standard.spectrum().e), rows.A)
    else:
        outside = rounded(remainder)
        Y = np.zeros((*X.shape[:2], presolve.width))
    C = presolve.to_user(Y, X)
    terms = np.abs(X) + times(np.abs(C), np.abs(presolve.problem.D).T)
    return outside, terms, rounded(remainder)
