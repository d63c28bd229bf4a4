"""Drop the directions that no block reaches. What X has in them is a constant of the problem."""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc.reference._solver._presolve import _rank
from bgsc.reference._solver._presolve._blocks import PenalisedBlocks
from bgsc.reference._solver._presolve._double_double import DoubleDouble, widen
from bgsc.reference._solver._presolve._span import Span


class Range:
    """The directions that the penalised blocks add to the unpenalised span.

    Attributes:
        projected: The blocks' columns, off that span.
        rank, unclear: The number of directions, and whether another number would do as well.
        is_everything: Whether no direction is left.
        spanning: Vectors that span them, and lie in the range of `projected` to twice the working precision.
        basis, joint_basis: An orthonormal basis of them, and the same after one of the unpenalised span.
    """

    def __init__(self, problem: Problem, unpenalised: Span, penalised: PenalisedBlocks) -> None:
        _, self.projected = unpenalised.project(penalised.columns)
        self.rank, self.unclear = _added_rank(problem, unpenalised, penalised.columns.high * penalised.to_unit)
        self.is_everything = unpenalised.rank + self.rank == len(problem.D)
        self.spanning = self._spanning_vectors(penalised.to_unit)
        orthonormal = np.linalg.qr(np.hstack([unpenalised.basis.high, self.spanning.high])).Q
        self.basis = orthonormal[:, unpenalised.rank :][:, : self.rank]
        self.joint_basis = np.hstack([unpenalised.basis.high, self.basis])

    def _spanning_vectors(self, to_unit: np.ndarray) -> DoubleDouble:
        """The leading left singular vectors, times their singular values."""
        unit = self.projected.high * to_unit
        if self.is_everything:
            return widen(unit)
        Vt = np.linalg.svd(unit, full_matrices=False).Vh
        return self.projected @ (to_unit * Vt[: self.rank]).T

    def outside(self, X: DoubleDouble) -> np.ndarray:
        """The part that no block reaches, of an X that is off the unpenalised span."""
        if self.is_everything:
            return np.zeros(X.high.shape)
        coordinates = np.linalg.lstsq(self.spanning.high, X.high, rcond=DOUBLE)[0]
        rest = (X - self.spanning @ coordinates).high
        for _ in range(2):  # The second removes the rounding errors of the first.
            rest = rest - self.joint_basis @ (self.joint_basis.T @ rest)
        return rest


def _added_rank(problem: Problem, unpenalised: Span, unit: np.ndarray) -> _rank.Rank:
    """How many directions the `unit` columns add to the unpenalised span. Only a constraint cuts any."""
    most = min(unit.shape[1], len(unit) - unpenalised.rank)
    if problem.lam:
        return _rank.Rank(most, unclear=False)
    S = np.linalg.svdvals(np.hstack([unpenalised.basis.high * unpenalised.S, unit]))
    atoms = np.count_nonzero(problem.D.any(axis=0) & np.isfinite(problem.weights[problem.blocks]))
    joint = _rank.numerical_rank(S, len(unit), int(atoms), problem._precision)
    return _rank.Rank(min(max(joint.value - unpenalised.rank, 0), most), joint.unclear)
