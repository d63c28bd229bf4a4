"""What the atoms can reach, which under C ≥ 0 is a cone: the least residual, and the fit that costs nothing."""

import numpy as np

from bgsc._errors import InfeasibleError
from bgsc._precision import DOUBLE
from bgsc.fast._further._model import Model
from bgsc.fast._further._patterns import Rotated, Rotation
from bgsc.fast._linalg._arrays import frobenius, inner, reciprocal
from bgsc.fast._linalg._nnls import nnls
from bgsc.fast._presolve._feasibility import OUT_OF_RANGE

INSIDE = 32 * DOUBLE  # of the largest term of a fit: so much of every atom puts it inside the cone despite rounding


def nonnegative_fit(fit: Rotated, columns: np.ndarray, within_bound: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The C ≥ 0 on these columns that leaves the least residual, and that residual.

    If `within_bound`, it is enough for each signal to be within its share of ε.
    """
    shares = within_bound * fit.eps / np.sqrt(fit.X.shape[1])
    C, R = np.zeros((*fit.X.shape[:2], fit.A.shape[2])), fit.X.copy()
    if columns.size and R.size:
        for group, signal in np.ndindex(R.shape[:2]):
            A, norms = fit.atoms(group, signal, columns)
            C[group, signal, columns], R[group, signal] = nnls(A, fit.X[group, signal], norms, shares[group])
    return C, R


def costless_fit(model: Model, rotation: Rotation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best C with Ω(C) = 0, its residual, and whether that is only the rounding of X, for each group."""
    fit = rotation.fit
    C, R = nonnegative_fit(fit, np.flatnonzero(model.penalty.costless))
    if not C.any():
        return C, R, frobenius(R) == 0
    terms = rotation.residual_and_terms(rotation.coefficients(C))[1]
    return C, R, frobenius(R) <= OUT_OF_RANGE * DOUBLE * terms


def inside_cone(fit: Rotated) -> tuple[Rotated, np.ndarray]:
    """The exact fit of signals just inside the cone, and whether each group was out of reach without that.

    Rounding puts a signal on a face to either side of it, and outside the dual is unbounded.
    """
    C, R = nonnegative_fit(fit, np.arange(fit.A.shape[2]))
    largest_terms = (C * fit.norms).max(axis=2, keepdims=True)
    X = fit.image(C + INSIDE * largest_terms * reciprocal(fit.norms))
    return fit._replace(X=X, eps=np.zeros(len(X))), frobenius(R) >= fit.eps


def require_feasible(model: Model, rotation: Rotation, labels: np.ndarray, tol: float) -> None:
    """X may be out of reach by its bound, by rounding, and by tol times what the free atoms leave of it."""
    problem, fit = model.problem, rotation.fit
    if problem.nonnegative:
        columns = np.arange(len(model.atoms))
        C, R = nonnegative_fit(fit, columns, within_bound=True)
        again = np.flatnonzero((frobenius(R) > fit.eps) & (fit.eps > 0))
        C[again], R[again] = nonnegative_fit(fit.take(again), columns)
    else:
        C, R = fit.correlations(fit.X * reciprocal(fit.e)), np.zeros(fit.X.shape)
    least_residual = np.sqrt(inner(R, R) + fit.outside)
    allowed = (problem.max_residual or 0.0) + tol * np.sqrt(inner(fit.X, fit.X) + fit.outside)
    if (least_residual > allowed).any():
        terms = rotation.residual_and_terms(rotation.coefficients(C))[1]
        allowed += OUT_OF_RANGE * max(problem._precision, problem._signal_precision) * terms
    for group in np.flatnonzero(least_residual > allowed)[:1]:
        raise InfeasibleError(int(labels[group]), float(least_residual[group]), problem.nonnegative)
