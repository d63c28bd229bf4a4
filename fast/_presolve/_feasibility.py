"""The range of the atoms, which under C ≥ 0 is a cone, and whether the exact or bounded form is feasible."""

from typing import NamedTuple

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc._errors import InfeasibleError
from bgsc.fast._gap._repair import ROW_ROUNDING, row_squares
from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._standard import Standard
from bgsc.fast._presolve._rotation import Presolve, Rotation

OUT_OF_RANGE = 32  # by how many epsilons of its terms rounding may have put X outside the range of D
INSIDE = 32 * DOUBLE  # of the largest term of a fit: so much of every atom puts it inside the cone despite rounding


class ClosestFit(NamedTuple):
    """For each group: C is a point of the least residual in the standard form, and R what it leaves there."""

    C: np.ndarray
    R: np.ndarray


def closest_in_range(standard: Standard) -> ClosestFit:
    """With coefficients of any sign."""
    _, dictionary, fit = standard
    return ClosestFit(dictionary.correlations(fit.X * reciprocal(row_squares(standard))), np.zeros(fit.X.shape))


def closest_fit(standard: Standard) -> ClosestFit:
    """Under C ≥ 0 this takes long, and it is enough to be within ε."""
    penalty, dictionary, fit = standard
    if not penalty.nonnegative:
        return closest_in_range(standard)
    columns = np.arange(len(penalty.tau))
    C = np.zeros((*fit.X.shape[:2], len(columns)))
    is_inside = np.zeros(len(C), bool)
    if not fit.eps.any():  # Whitened rows are the more accurate, if the signal is in the cone.
        whitening = reciprocal(np.sqrt(row_squares(standard)))
        whitened = Dictionary(whitening[..., None] * dictionary.A)
        C = whitened.nonnegative_fit(whitening * fit.X, columns)
        rounding = ROW_ROUNDING / 4 * (frobenius(whitening * fit.X) + frobenius(C))
        is_inside = frobenius(whitening * standard.residual(C)) <= rounding
    elif fit.X.shape[1] > 1:  # Each signal may stop at its share of ε.
        C = dictionary.nonnegative_fit(fit.X, columns, fit.eps / np.sqrt(2 * fit.X.shape[1]))
        is_inside = frobenius(standard.residual(C)) <= fit.eps
    if not is_inside.all():
        enough = fit.eps[~is_inside] / 2 * (fit.X.shape[1] == 1)
        C[~is_inside] = dictionary.nonnegative_fit(fit.X[~is_inside], columns, enough)
    return ClosestFit(C, standard.residual(C) * per_group(~is_inside))


def onto_cone(standard: Standard, closest: ClosestFit) -> Standard:
    """A group that has no room inside its bound, but is allowed, becomes the exact form of its closest fit."""
    _, dictionary, fit = standard
    is_outside = closest.R.any(axis=(1, 2)) & (frobenius(closest.R) >= fit.eps)
    X = np.where(per_group(is_outside), dictionary.image(closest.C), fit.X)
    return standard._replace(fit=fit._replace(X=X, eps=fit.eps * ~is_outside))


def inside_cone(standard: Standard, closest: ClosestFit, margin: float = INSIDE) -> Standard:
    """With the signals of the exact form just inside. On a face, where rounding decides, the dual is unbounded."""
    _, dictionary, fit = standard
    largest_terms = (closest.C * dictionary.norms()).max(axis=2, keepdims=True)
    X = dictionary.image(closest.C + margin * largest_terms * reciprocal(dictionary.norms()))
    return standard._replace(fit=fit._replace(X=np.where(per_group(fit.eps > 0), fit.X, X)))


def require_feasible(presolve: Presolve, rotation: Rotation, closest: ClosestFit, tol: float) -> None:
    """The least residual may exceed the bound by rounding, and by tol times what the unpenalised atoms leave of X.

    A signal that is solved by itself has the allowance of its whole group.
    """
    model = presolve.model
    if not (rotation.outside.any() or closest.R.any()):
        return
    sizes = _squared_sizes(rotation, closest)
    for signals in rotation.signals.indices[~_is_allowed(presolve, sizes, tol)]:
        group = int(model.data.groups[signals[0]])
        whole = Rotation(presolve, model.signals(np.flatnonzero(model.data.groups == group)[None]), np.zeros(1))
        sizes = _squared_sizes(whole, closest_fit(whole.standard))
        if not _is_allowed(presolve, sizes, tol):
            raise InfeasibleError(group, float(np.sqrt(sizes[0, 0])), model.problem.nonnegative)


def is_rounding(presolve: Presolve, rotation: Rotation, closest: ClosestFit) -> bool:
    """Whether one group's residual is no more than the rounding of its terms."""
    return bool(_is_allowed(presolve, _squared_sizes(rotation, closest), tol=0.0)[0])


def _squared_sizes(rotation: Rotation, closest: ClosestFit) -> np.ndarray:
    """Of the least residual, of the terms of the fit that has it, and of what the unpenalised atoms leave."""
    signals, norms = rotation.signals, rotation.scaling.norms
    outside = inner(rotation.outside, rotation.outside)
    least = outside + norms**2 * inner(closest.R, closest.R)
    of_fit = norms * np.linalg.norm(np.abs(closest.C) @ rotation.standard.dictionary.norms(), axis=1)
    terms = signals.size_of_terms() + of_fit
    penalty, dictionary, fit = rotation.standard
    left = rotation.standard.residual(dictionary.nonnegative_fit(fit.X, penalty.unpenalised))
    return np.array([least, terms**2, outside + norms**2 * inner(left, left)])


def _is_allowed(presolve: Presolve, squared_sizes: np.ndarray, tol: float) -> np.ndarray:
    problem = presolve.model.problem
    least_residual, terms, remainder = np.sqrt(squared_sizes)
    rounding = OUT_OF_RANGE * max(problem._precision, problem._signal_precision) * terms
    return least_residual <= (problem.max_residual or 0.0) + tol * remainder + rounding
