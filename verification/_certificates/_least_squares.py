"""Least-squares fits in plain floating point, with C ≥ 0 where that is asked. They only propose points."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._truncation._span import MAY_DECREASE, nonnegative_multiples
from bgsc.verification._certificates._arithmetic._rank import RankRule, unit_svd
from bgsc.verification._certificates._truncation import TruncatedProblem

PASSES = 3  # Each mends the rounding of the one before.
LSMR_TOL = 1e-6  # of one pass
MAX_LSMR_STEPS = 200


def unpenalised_fit(truncated: TruncatedProblem) -> np.ndarray:
    """The best fit by the unpenalised atoms alone. Without C ≥ 0 it has the least norm for unit atoms."""
    C = np.zeros((len(truncated.is_unpenalised), truncated.X.shape[1]))
    for _ in range(2 * bool(truncated.is_unpenalised.any())):  # The second mends the rounding of the first.
        C += signed_step(truncated, truncated.residual(C).centre)
    for _ in range(PASSES * bool((truncated.is_unpenalised & truncated.is_nonnegative).any())):
        C += fitting_step(truncated, truncated.residual(C).centre, C, truncated.is_unpenalised)
    return C


def signed_step(truncated: TruncatedProblem, R: np.ndarray) -> np.ndarray:
    """The step that removes most of R with the unpenalised atoms that may have either sign."""
    step = np.zeros((len(truncated.is_unpenalised), R.shape[1]))
    for pattern in truncated.patterns:
        if span := pattern.span_of(truncated.is_unpenalised & ~truncated.is_nonnegative):
            step[:, pattern.signals] = span.least_squares(pattern.roughly_weighted(R[:, pattern.signals]))
    return step


def fitting_step(truncated: TruncatedProblem, R: np.ndarray, C: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """The step from C, in these atoms, that removes most of its residual R and keeps C ≥ 0."""
    if truncated.is_operator and not truncated.is_unpenalised[atoms].all():
        return np.column_stack(
            [_step_by_products(truncated, *each, atoms) for each in zip(truncated.W.T, R.T, C.T, strict=True)]
        )
    step = np.zeros(C.shape)
    for pattern in truncated.patterns:
        place = np.ix_(atoms, pattern.signals)
        M = pattern.atoms(atoms) * (1 if pattern.roots is None else pattern.roots.centre)
        target = pattern.roughly_weighted(R[:, pattern.signals])
        step[place] = bounded_step(M, target, C[place], truncated.is_nonnegative[atoms])
    return step


def _step_by_products(
    truncated: TruncatedProblem, w: np.ndarray, r: np.ndarray, c: np.ndarray, atoms: np.ndarray
) -> np.ndarray:
    """The same for one signal, by LSMR. An entry that would go below 0 stops there, and the others go on."""
    roots, step = np.sqrt(w), np.zeros(len(c))
    for _ in range(PASSES):
        A, target = truncated.A[:, atoms], roots * (r - truncated.A @ step)
        M = LinearOperator(A.shape, lambda y, A=A: roots * (A @ y), lambda z, A=A: A.T @ (roots * z), dtype=float)
        if not (atoms.any() and 0 < (size := np.linalg.norm(target)) < np.inf):
            break
        step[atoms] += size * lsmr(M, target / size, atol=LSMR_TOL, btol=LSMR_TOL, conlim=0, maxiter=MAX_LSMR_STEPS)[0]
        stops = truncated.is_nonnegative & (step < -c)
        if not stops.any():
            break
        step[stops], atoms = -c[stops], atoms & ~stops
    return step


def bounded_step(M: np.ndarray, R: np.ndarray, C: np.ndarray, is_nonnegative: np.ndarray) -> np.ndarray:
    """The same for any matrix M. Directions that are only its rounding errors are left out."""
    step = np.zeros(C.shape)
    if not (M.any() and np.isfinite(M).all()):
        return step
    svd = unit_svd(M, RankRule(DOUBLE))
    unit = svd.S[:, None] * svd.V.T
    for t, r in enumerate(R.T @ svd.U):
        size = np.abs(r).max()  # The tolerance of nnls is absolute.
        if not 0 < size < np.inf:
            continue
        room = np.where(is_nonnegative, C[:, t] * svd.norms / size, np.inf)
        step[:, t] = _step_within(unit, r / size, room) * size / svd.norms
    return np.where(is_nonnegative[:, None], np.maximum(step, -C), step)


def _step_within(unit: np.ndarray, r: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The step ≥ −room that fits r best. An atom is taken to have no bound until its step would pass that."""
    is_loose = room > MAY_DECREASE
    while True:
        loose, tight = unit[:, is_loose], unit[:, ~is_loose]
        step = np.zeros(len(room))
        step[is_loose] = np.linalg.lstsq(loose, r)[0]
        if tight.size and np.abs(r - unit @ step).max() > 1 / MAY_DECREASE:  # The atoms in use are not enough.
            # The others start again from 0, so that they can go down too. They fit what the loose ones cannot.
            both = np.column_stack([tight, r + tight @ room[~is_loose]])
            both -= loose @ np.linalg.lstsq(loose, both)[0]
            step[~is_loose] = nonnegative_multiples(both[:, :-1], both[:, -1]) - room[~is_loose]
            step[is_loose] = np.linalg.lstsq(loose, r - tight @ step[~is_loose])[0]
        overshoots = is_loose & (step < -room)
        if not overshoots.any():
            return step
        is_loose &= ~overshoots
