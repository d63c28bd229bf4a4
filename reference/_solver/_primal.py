"""Step 5: move a solver's point to a feasible one nearby, and make its inactive blocks exactly zero."""

from collections.abc import Iterator

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._reduced import Reduced
from bgsc.reference._solver._scaled import Units
from bgsc.reference._truncation._span import (
    MAY_DECREASE,
    atom_norms,
    least_squares,
    nonnegative_fit,
    nonnegative_multiples,
)

ROUNDING = 16 * DOUBLE  # of an entry of AY − B, relative to its terms
FACE_ROUNDING = 1e3  # Rounding D bends a face of the cone as much in a weak row as in a strong one, up to this ratio.
CANCELLATION = 1e3  # of a block's terms over their sum, from which its coefficients are sought again
CHEAP_REPAIR = 1e-10  # of the objective. A repair that costs less ends the search for a cheaper one.
MAX_REFINEMENTS = 10  # Each gains about 16 digits, and the weights can span 120.
NEAR_ZERO = (1e-5, 1e-7, 1e-9, 1e-11, 1e-13)  # shares of the objective and of the fit, below which zero is tried


def is_feasible(reduced: Reduced, units: Units, Y: np.ndarray) -> bool:
    """To within the rounding errors of each row."""
    if reduced.lam:
        return True
    if reduced.zero_nearly_fits:
        return bool(_surplus(reduced, Y) <= CHEAP_REPAIR * reduced.excess)
    row_norms = np.maximum(units.rows - units.residual, 0)
    by_row = row_norms * p_norm(Y / units.coef[:, None], 2, axis=0)
    of_all_rows = (reduced.lengths * np.abs(Y)).sum(axis=0)
    terms = np.abs(reduced.B) + np.minimum(by_row * (FACE_ROUNDING if reduced.nonnegative else 1), of_all_rows)
    beyond_rounding = np.maximum(np.abs(reduced.B - reduced.fit(Y)) - ROUNDING * terms, 0)
    return bool(p_norm(beyond_rounding, 2) <= reduced.max_residual)


def without_cancellation(reduced: Reduced, Y: np.ndarray) -> np.ndarray:
    """Y with the same fit, but smaller coefficients where opposed atoms of a reconstructed block cancel.

    Under C ≥ 0 such a block keeps its dependent atoms, and opposed ones can grow together without changing the penalty.
    """
    penalty, Y = reduced.penalty, Y.copy()
    if penalty.D is None or not reduced.nonnegative:
        return Y
    for atoms in penalty.atoms:
        atoms = atoms[penalty.l1[atoms] + penalty.ridge[atoms] == 0]
        L, norms = penalty.D[:, atoms], atom_norms(penalty.D[:, atoms])
        terms, sums = norms @ Y[atoms], p_norm(L @ Y[atoms], 2, axis=0)
        for t in np.flatnonzero((terms > CANCELLATION * sums) & (sums > 0)):
            part = L @ Y[atoms, t]
            y = nonnegative_multiples(L / norms, part / sums[t]) * sums[t] / norms
            if p_norm(L @ y - part, 2) <= ROUNDING * terms[t] and norms @ y < terms[t]:
                Y[atoms, t] = y
    return Y


def with_fit(reduced: Reduced, units: Units, Y: np.ndarray, fit: np.ndarray, may_move: np.ndarray) -> np.ndarray:
    """Y, moved so that AY is that fit as nearly as the residual's unit asks. A solver's error can be far above that."""
    Y = Y.copy()
    for places, A in reduced.parts:
        rows = units.rows[:, places[:1]]
        M = A * units.coef / rows
        target = fit[:, places] / rows
        start = Y[:, places] / units.coef[:, None]
        slack = np.diag(units.residual / rows[:, 0]) if units.residual else M[:, :0]
        if reduced.nonnegative and not units.residual:
            for t, movable in enumerate(may_move[:, places].T):
                start[movable, t : t + 1] = _in_cone(M[:, movable], rows, target[:, [t]], start[movable, t : t + 1])
        else:
            movable = may_move[:, places]
            if reduced.nonnegative:
                movable = movable & (start > MAY_DECREASE * p_norm(target - M @ start, 2, axis=0))
            start = _nearest(M, slack, target, start, movable)
        Y[:, places] = start * units.coef[:, None]
    return np.maximum(Y, 0) if reduced.nonnegative else Y


def _nearest(M: np.ndarray, slack: np.ndarray, target: np.ndarray, Y: np.ndarray, movable: np.ndarray) -> np.ndarray:
    """The Y of the pair (Y, S) nearest to (Y, 0) that has MY + slack·S = target. Like signals share a step."""
    alike: dict[bytes, list[int]] = {}
    for t, column in enumerate(movable.T):
        alike.setdefault(column.tobytes(), []).append(t)
    for signals in map(np.array, alike.values()):
        place = np.ix_(movable[:, signals[0]], signals)
        matrix = np.hstack([M[:, movable[:, signals[0]]], slack])
        pair = np.vstack([Y[place], np.zeros((slack.shape[1], len(signals)))])
        for _ in range(2):  # The second removes the rounding errors of the first.
            S = pair[place[0].size :]
            pair = pair + least_squares(matrix, target[:, signals] - M @ Y[:, signals] - slack @ S)
            Y[place] = pair[: place[0].size]
    return Y


def onto_bound(reduced: Reduced, units: Units, Y: np.ndarray, may_move: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """In the bounded form, the cheapest point found that has a residual of ε. `others` are points to go towards."""
    if not reduced.max_residual:
        return Y
    cost = reduced.objective(Y)
    feasible = []
    for point in _near_bound(reduced, units, Y, may_move, others):
        if is_feasible(reduced, units, point):
            feasible.append(point)
            if reduced.objective(point) <= cost * (1 + CHEAP_REPAIR):
                break
    return min(feasible, key=reduced.objective, default=Y)


def _near_bound(
    reduced: Reduced, units: Units, Y: np.ndarray, may_move: np.ndarray, others: tuple[np.ndarray, ...]
) -> Iterator[np.ndarray]:
    yield _along(reduced, Y, Y)  # At an optimum, no direction is cheaper than this one.
    yield Y
    yield _along(reduced, Y, with_fit(reduced, units, Y, reduced.B, may_move) - Y)
    for other in others:
        yield _along(reduced, Y, other - Y)


def _along(reduced: Reduced, Y: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Y + t·step, for the t nearest to 0 that gives a residual of ε. It is NaN if there is none."""
    change = reduced.fit(step)
    length = p_norm(change, 2)
    for _ in range(2):  # The second removes the rounding errors of the first.
        surplus = _surplus(reduced, Y)
        gain = np.vdot(reduced.B - reduced.fit(Y), change / length).real
        Y = Y + surplus / (gain + np.copysign(np.sqrt(gain**2 - surplus), gain)) * (step / length)
    return np.maximum(Y, 0) if reduced.nonnegative else Y


def _surplus(reduced: Reduced, Y: np.ndarray) -> float:
    """‖B − AY‖² − ε²."""
    AY = reduced.fit(Y)
    if reduced.zero_nearly_fits:
        return reduced.excess - np.vdot(2 * reduced.B - AY, AY).real
    misfit = p_norm(reduced.B - AY, 2)
    return (misfit - reduced.max_residual) * (misfit + reduced.max_residual)


def closest_fit(reduced: Reduced, units: Units) -> np.ndarray:
    """A Y of the least residual, at any cost. Without C ≥ 0 that residual is zero."""
    Y = np.zeros_like(reduced.origin)
    for places, A in reduced.parts:
        rows = p_norm(A * units.coef, 2, axis=1)[:, None]
        rows[rows == 0] = 1
        M, target = A * units.coef / rows, reduced.B[:, places] / rows
        if not reduced.nonnegative:
            Y[:, places] = _solve_each_row(M, target)
            continue
        for t, x in zip(places, target.T[..., None], strict=True):
            Y[:, [t]] = _in_cone(M, rows, x, Y[:, [t]])
    return without_cancellation(reduced, Y * units.coef[:, None])


def _in_cone(M: np.ndarray, rows: np.ndarray, x: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The y ≥ 0 that fits x. M and x were divided by `rows`, which is more accurate only if x is in the cone."""
    y = nonnegative_fit(M, x, start)
    if p_norm(rows * (x - M @ y), 2) > ROUNDING * p_norm(rows * x, 2):
        return nonnegative_fit(M * rows, x * rows, start)
    return y


def _solve_each_row(M: np.ndarray, target: np.ndarray) -> np.ndarray:
    """MY = target, to the rounding of each row. A row that is met is left alone, as its errors may dwarf the others."""
    Y = least_squares(M, target)
    Y = Y + least_squares(M, target - M @ Y)
    for _ in range(MAX_REFINEMENTS):
        misfit = target - M @ Y
        is_missed = np.abs(misfit) > ROUNDING * (np.abs(target) + np.abs(M) @ np.abs(Y))
        if not is_missed.any():
            break
        Y = Y + least_squares(M, misfit * is_missed)
    return Y


def sparser_points(reduced: Reduced, units: Units, Y: np.ndarray) -> Iterator[np.ndarray]:
    """Y with ever fewer of its small blocks set to zero, and the others moved to make up for them.

    Where a term makes single coefficients zero, those are tried. Large atoms can do much of the fit for a tiny share
    of the objective, so both shares must be small.
    """
    penalty = reduced.penalty
    is_penalised = ~reduced.truncated.is_unpenalised[reduced.truncated.atoms, None]
    shares = np.abs(Y) * np.maximum(is_penalised / units.coef[:, None], reduced.lengths / p_norm(reduced.B, 2))
    is_entrywise = (penalty.l1 > 0) | reduced.nonnegative | (penalty.p == 1 and penalty.D is None)
    shares = np.where(is_entrywise[:, None], shares, penalty.block_norms(shares, np.inf)[penalty.blocks, None])
    fit = reduced.fit(Y) if units.residual else reduced.B
    counts = {np.count_nonzero(Y)}
    for threshold in NEAR_ZERO:
        support = shares > threshold
        if (count := np.count_nonzero(Y * support)) not in counts:
            counts.add(count)
            yield onto_bound(reduced, units, with_fit(reduced, units, Y * support, fit, support), support)
