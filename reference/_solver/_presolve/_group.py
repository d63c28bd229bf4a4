"""The transforms, applied to one group's signals, and the way back."""

from collections.abc import Callable

import numpy as np

from bgsc._partition import members
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._presolve import _rank
from bgsc.reference._solver._presolve._dictionary import PresolvedDictionary
from bgsc.reference._solver._presolve._double_double import DoubleDouble, widen
from bgsc.reference._solver._presolve._reduced import Reduced
from bgsc.reference._solver._presolve._unpenalised import LAST_PLACES

OUT_OF_RANGE = 32  # by how many epsilons of its terms rounding may have put X outside the range of D


class PresolvedGroup:
    """One group's `reduced` problem, and the way back from it.

    Attributes:
        exact_fit: Unpenalised coefficients that give X to its last places, if there are any. Nothing is then left.
        target, scale: The part of X outside the unpenalised span, and its norm.
        outside, least_residual: The part of X that no block reaches, and its norm.
        constant: What that part adds to the objective.
    """

    def __init__(self, dictionary: PresolvedDictionary, X: np.ndarray) -> None:
        self.dictionary = dictionary
        self.problem = dictionary.problem
        self.X = X

        rest, self.exact_fit = dictionary.unpenalised.remove_from(X)
        self.target = rest.high
        self.scale = float(p_norm(self.target, 2))

        self.outside = dictionary.range.outside(rest)
        self.least_residual = float(p_norm(self.outside, 2))
        self.constant = self.least_residual**2 / 2 if self.problem.lam else 0.0

        B = dictionary.rows.forward(rest - self.outside)
        max_residual, excess = self._bound(rest, np.vdot(B, B))
        penalty = dictionary.penalised.penalty
        self.reduced = Reduced(dictionary.rows.A, B, penalty, self.problem.lam, max_residual, excess)

    @property
    def out_of_range(self) -> float:
        """The norm of what X loses in being projected onto the range of D. A bound that allows for it loses nothing."""
        return 0 if self.reduced.max_residual else self.least_residual

    def _bound(self, target: DoubleDouble, reached: float) -> tuple[float, float]:
        """What `outside` leaves of ε, and `Reduced.excess`. `reached` is ‖B‖²."""
        bound = min(self.problem.max_residual or 0, 2 * self.scale)  # Any larger one says the same.
        if bound <= self.least_residual:
            return 0, reached
        excess = _excess(target, bound)
        if excess < reached / 2:  # Each formula is used where less cancels in it.
            return np.sqrt(reached - excess), excess
        return np.sqrt(bound - self.least_residual) * np.sqrt(bound + self.least_residual), excess

    def feasible(self, tol: float) -> bool:
        """Whether the constraint can be met, to `tol` of what the unpenalised atoms leave, or to rounding."""
        problem = self.problem
        shortfall = self.least_residual - (problem.max_residual or 0) - tol * self.scale
        if problem.lam or shortfall <= 0:
            return True
        row_norms = _rank.atom_norms(self.reduced.A.T)[:, None]
        Y = np.linalg.lstsq(self.reduced.A / row_norms, self.reduced.B / row_norms)[0]
        precision = max(problem._precision, problem._signal_precision)
        return bool(shortfall <= OUT_OF_RANGE * precision * p_norm(self.terms(self.coefficients(Y)), 2))

    def coefficients(self, Y: np.ndarray) -> np.ndarray:
        """C. The unpenalised atoms fit what the others leave once they are rounded."""
        unpenalised = self.dictionary.unpenalised
        C = self.dictionary.penalised.back(Y)
        if self.exact_fit is not None:
            C[unpenalised.atoms] = self.exact_fit
        elif unpenalised.rank:
            C[unpenalised.atoms] = unpenalised.least_squares(self.residual(C), self.scale)
        return C

    def dual(self, theta: np.ndarray) -> np.ndarray:
        """Θ, with its best extension to the directions that no block reaches."""
        Theta = self.dictionary.rows.back(theta)
        if self.reduced.lam:
            return Theta + self.outside
        return Theta + p_norm(theta, 2) * (self.outside / (self.reduced.max_residual or np.inf))

    def objective(self, C: np.ndarray) -> float:
        """The objective at C as it was rounded."""
        problem = self.problem
        penalised = self.dictionary.penalised
        Omega = problem.weights[penalised.labels] @ [p_norm(part, problem.p) for part in penalised.parts(C)]
        if not problem.lam:
            return float(Omega)
        R = self.residual(C).high
        return float(np.vdot(R, R) / 2 + problem.lam * Omega)

    def violation(self, C: np.ndarray) -> float:
        """By what part of ‖X‖ the rounded C misses the constraint. Nearly dependent atoms can need a huge C."""
        if self.reduced.lam or not self.X.any():
            return 0.0
        misfit = p_norm(self.dictionary.range.joint_basis.T @ self.residual(C).high, 2)
        return float((misfit - self.reduced.max_residual) / p_norm(self.X, 2))

    def active_unpenalised(self, C: np.ndarray, tol: float) -> np.ndarray:
        """Whether each block is unpenalised and, in some entry, fits more than the errors of X and of other blocks."""
        return self.dictionary.unpenalised.active(C, tol * self.scale + LAST_PLACES * self.terms(C))

    def terms(self, C: np.ndarray) -> np.ndarray:
        """|X| + |D||C|: the size of what is summed in each entry of the residual."""
        return np.abs(self.X) + np.abs(self.problem.D) @ np.abs(C)

    def residual(self, C: np.ndarray) -> DoubleDouble:
        return widen(self.X) - widen(self.problem.D) @ C


def range_projection(dictionary: PresolvedDictionary) -> Callable:
    """X − DC → the same with DC projected onto the numerical range of D. So is X, if it must be and may be."""
    problem = dictionary.problem
    if problem.lam or dictionary.range.is_everything:
        return lambda R: R
    X = problem.X.reshape(len(problem.D), -1)
    outside = np.zeros(X.shape)
    for signals in members(problem.groups):
        group = PresolvedGroup(dictionary, X[:, signals])
        if group.reduced.max_residual or not group.feasible(tol=0):
            outside[:, signals] = group.outside
    basis = dictionary.range.joint_basis
    return lambda R: basis @ (basis.T @ R) + outside


def range_coordinates(dictionary: PresolvedDictionary) -> Callable:
    """X − DC → its coordinates in the numerical range of D, so that the equations DC = X are independent.

    One more row has the part of each signal that is out of reach, unless rounding explains it.
    """
    problem = dictionary.problem
    X = problem.X.reshape(len(problem.D), -1)
    basis = np.hstack([dictionary.range.joint_basis, np.zeros((len(X), 1))])
    outside = np.zeros((basis.shape[1], X.shape[1]))
    for signals in members(problem.groups):
        group = PresolvedGroup(dictionary, X[:, signals])
        if not group.feasible(tol=0):
            outside[-1, signals] = p_norm(group.outside, 2, axis=0)
    return lambda R: basis.T @ R + outside


def _excess(X: DoubleDouble, bound: float) -> float:
    """‖X‖² − bound²."""
    row = DoubleDouble(X.high.reshape(1, -1), X.low.reshape(1, -1))
    column = DoubleDouble(row.high.T, row.low.T)
    scalar = np.array([[bound]])
    return (row @ column - widen(scalar) @ scalar).high.item()
