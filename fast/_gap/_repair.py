"""Feasible points near given coefficients, in the exact and bounded forms. The dictionary has orthogonal rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal
from bgsc.fast._model._dictionary import OrthogonalRows
from bgsc.fast._model._standard import Standard, ridge_for_bound

RCOND = 1e-10  # the fit is not restored along directions of the support that are weaker than this
ROW_ROUNDING = 64 * DOUBLE  # of a row's residual, relative to the norms of the row and of C
MAY_DECREASE = 1e1, 1e4, 1e8  # Under C ≥ 0, a repair may lower an entry's fit by so many times the residual.


def row_squares(standard: Standard) -> np.ndarray:
    """The squared norms e of the rows: one set for all signals, or one for each."""
    return cast(OrthogonalRows, standard.dictionary).e()


def nearest_feasible(standard: Standard, C: np.ndarray, R: np.ndarray) -> np.ndarray:
    """By the shortest step that brings the residual R within ε. It ignores C ≥ 0: see `nonnegative_repair`."""
    e = row_squares(standard)
    rho = ridge_for_bound(R, e, standard.fit.eps)
    return C + standard.dictionary.correlations(R * reciprocal(e + per_group(rho)))


def length_to_bound(R: np.ndarray, change: np.ndarray, eps: np.ndarray | float) -> np.ndarray:
    """The t nearest to zero with ‖R − t·change‖ = ε, or else the one that comes closest."""
    inverse_square = reciprocal(inner(change, change))
    closest = inner(R, change) * inverse_square
    least = R - per_group(closest) * change
    half_chord = np.sqrt(np.maximum(eps**2 - inner(least, least), 0) * inverse_square)
    return closest - np.copysign(half_chord, closest)


def on_support(group: Standard, C: np.ndarray, support: np.ndarray, fit: np.ndarray, rho: float) -> np.ndarray:
    """One group's C, as signals × columns, with zeros off the support, and with CAᵀ = `fit` restored on the rest.

    The rows are whitened, with the ridge ρ, so that an error in the fit counts for what it would cost to repair.
    Under C ≥ 0 the relative change is least, which keeps the signs.
    """
    penalty, dictionary, _ = group
    whitening = np.broadcast_to(reciprocal(np.sqrt(row_squares(group) + rho)), fit.shape)
    C = C * support
    are_alike = dictionary.is_shared and not penalty.is_entrywise
    for t in range(1 if are_alike else len(C)):
        signals = slice(None) if are_alike else slice(t, t + 1)
        A = dictionary.of_signal(t).A
        C[signals] *= A.any(axis=0)
        (columns,) = (support[t] & A.any(axis=0)).nonzero()
        sizes = np.sqrt(np.abs(C[t, columns])) if penalty.nonnegative else 1
        matrix = whitening[t, :, None] * A[:, columns] * sizes
        missing = (fit[signals] - C[signals] @ A.T) * whitening[t]
        C[signals, columns] += np.linalg.lstsq(matrix, missing.T, rcond=RCOND)[0].T * sizes
    return np.maximum(C, 0) if penalty.nonnegative else C


def nonnegative_repair(group: Standard, C: np.ndarray) -> np.ndarray | None:
    """A feasible point near one group's C ≥ 0, if one is found. Both are 1 × signals × columns."""
    if group.fit.eps[0]:
        return _within_bound(group, C)
    whitening = np.broadcast_to(reciprocal(np.sqrt(row_squares(group))), group.fit.X.shape[1:])
    sizes = np.linalg.norm(whitening * group.fit.X, axis=2) + np.linalg.norm(C, axis=2)
    if (np.linalg.norm(whitening * group.residual(C), axis=2) <= ROW_ROUNDING * sizes).all():
        return C
    C = on_support(group, C[0], C[0] > 0, group.fit.X[0], 0.0)[None]
    for t, c in enumerate(C[0]):
        A, x = whitening[t, :, None] * group.dictionary.of_signal(t).A, whitening[t] * group.fit.X[0, t]
        rounding = ROW_ROUNDING * sizes[0, t]
        steps = _signed_steps(A, x - A @ c, c) if np.linalg.norm(x - A @ c) > rounding else iter([0 * c])
        step = next((step for step in steps if np.linalg.norm(x - A @ (c + step)) <= rounding), None)
        if step is None:
            return None
        c += step
    return C


def _within_bound(group: Standard, C: np.ndarray) -> np.ndarray | None:
    """Move C within the bound. At an optimum, scaling C raises Ω least. If that fails, try a non-negative step."""
    R, eps = group.residual(C), group.fit.eps
    rounding = ROW_ROUNDING * (1 + np.linalg.norm(C @ group.dictionary.norms()))
    if frobenius(R) <= eps:
        return C
    for is_multiple in (True, False):
        direction = C
        if not is_multiple:
            steps = [
                next(_signed_steps(group.dictionary.of_signal(t).A, R[0, t], c), 0 * c) for t, c in enumerate(C[0])
            ]
            direction = np.array([steps])
        moved = C + length_to_bound(R, group.dictionary.image(direction), eps) * direction
        if moved.min() >= 0 and frobenius(group.residual(moved)) <= eps + rounding:
            return moved
    return None


def _signed_steps(A: np.ndarray, r: np.ndarray, c: np.ndarray) -> Iterator[np.ndarray]:
    """Those that fit r best, while each entry of c ≥ 0 may go down by ever more. The caller checks them."""
    from scipy.optimize import nnls  # slow to import, and seldom needed

    inverse_norms, size = reciprocal(np.linalg.norm(A, axis=0)), np.linalg.norm(r) or 1
    for factor in MAY_DECREASE:
        decrease = np.minimum(c, factor * size * inverse_norms)
        with suppress(RuntimeError):  # It has run out of iterations.
            yield nnls(A * inverse_norms, (r + A @ decrease) / size)[0] * size * inverse_norms - decrease
