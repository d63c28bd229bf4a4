"""Whether the constraint of the exact or bounded form can be met."""

import numpy as np

from bgsc._errors import InfeasibleError
from bgsc._problem import Problem
from bgsc.fast._factor import reciprocal
from bgsc.fast._reduction import Reduction
from bgsc.fast._standard import times
from bgsc.fast._twofold import Twofold, rounded

OUT_OF_RANGE = 32  # by how many epsilons of its terms rounding may have put X outside the range of D


def require_feasible(problem: Problem, reduction: Reduction, batches: list[np.ndarray], tol: float) -> None:
    """X may lie outside the range of D by its bound, by rounding, and by tol times what unpenalised atoms leave."""
    rank = len(reduction.rotated()[0].A) if reduction.standard else 0
    if rank + (reduction.free.rank if reduction.free else 0) == len(problem.D):
        return
    X = problem.X.reshape(len(problem.D), -1).T
    squares = np.empty((3, len(X)))
    for signals in batches:
        remainder = reduction.remainder(X[signals])
        outside, terms = _least_squares(reduction, X[signals], remainder)
        squares[:, signals] = [(part**2).sum(axis=2) for part in (outside, terms, rounded(remainder))]
    least, terms, size = (np.sqrt(np.bincount(problem.groups, row)) for row in squares)
    rounding = OUT_OF_RANGE * max(problem._precision, problem._signal_precision) * terms
    if (beyond := np.flatnonzero(least > reduction.max_residual + tol * size + rounding)).size:
        raise InfeasibleError(int(beyond[0]), float(least[beyond[0]]))


def _least_squares(
    reduction: Reduction, X: np.ndarray, remainder: np.ndarray | Twofold
) -> tuple[np.ndarray, np.ndarray]:
    """The part of X outside the range, and |X| + |D||C| for the C of least norm that fits the rest."""
    outside, Y = rounded(remainder), np.zeros((*X.shape[:2], reduction.width))
    if reduction.standard:
        rows, standard = reduction.rotated()
        inside, outside = rows.split(remainder)
        Y = times(inside * reciprocal(standard.spectrum().e), rows.A)
    C = reduction.to_user(Y, X)
    return outside, np.abs(X) + times(np.abs(C), np.abs(reduction.D).T)
