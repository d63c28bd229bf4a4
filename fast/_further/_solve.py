"""Solve a batch with the further terms: block descent if it is penalised, and the surer methods on what that leaves."""

from collections.abc import Iterator

import numpy as np

from bgsc._partition import members_by_size
from bgsc._precision import DOUBLE
from bgsc._problem import weights_by_entry
from bgsc.fast._assemble import BATCH_SIGNALS, gather
from bgsc.fast._further import _cone
from bgsc.fast._further._best import Best
from bgsc.fast._further._choice import descent_work, splitting_iterations
from bgsc.fast._further._descent import Weighted, block_descent
from bgsc.fast._further._interior_point import interior_point
from bgsc.fast._further._model import Model
from bgsc.fast._further._patterns import Rotation
from bgsc.fast._further._splitting import splitting
from bgsc.fast._gap import Limits
from bgsc.fast._linalg._arrays import per_group
from bgsc.fast._linalg._nnls import ROUNDING_UNITS
from bgsc.fast._standard import Answer

SPREADS = 1.0, 1e2, 1e5, 1e8  # of the interior point's starts. One nearer the edges than the optimum is can stall.


def solve_batch(model: Model, lam: float, signals: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
    """`signals` has a row for each group, and `init` is groups × signals × atoms. λ is 0 unless penalised."""
    X, W = _data(model, signals)
    count = len(X)
    if lam and model.atoms.size:
        answer = block_descent(model, Weighted.of(model, X, W), lam, init, limits, descent_work(model, *signals.shape))
    else:
        C = np.zeros((*signals.shape, model.problem.D.shape[1])) if init is None else init.copy()
        answer = Answer(C, np.zeros(X.shape), np.zeros(count), np.full(count, np.inf), np.zeros(count, dtype=int))
    for groups in _sharing_rows(model, np.flatnonzero(~(answer.gap <= limits.tol))):
        if limits.stop:
            break
        rotation = Rotation(model, X[groups], W[groups])
        other = _solve_rotated(model, rotation, lam, Answer(*(field[groups] for field in answer)), limits)
        better = ~(answer.gap[groups] <= other.gap)
        for kept, new in zip(answer, other, strict=True):
            kept[groups[better]] = new[better]
    return answer


def examine(model: Model, tol: float) -> None:
    """Find out whether any rank is unclear, and refuse a group that is out of reach."""
    if model.problem.form == "penalised":
        model.unclear = any(Weighted.of(model, *_data(model, signals)).unclear for signals in _for_free_atoms(model))
        return
    # Under C ≥ 0 each signal takes long, so the first that is out of reach should not wait for a whole batch.
    for labels, rotation in _rotations(model, 1 if model.problem.nonnegative else BATCH_SIGNALS):
        model.unclear |= any(pattern.presolve.unclear for pattern, _ in rotation.patterns)
        _cone.require_feasible(model, rotation, labels, tol)


def lam_max(model: Model) -> float:
    """The least λ at which the fit that costs nothing is optimal."""
    penalty = model.penalty
    has_only_ridge = (penalty.slopes == 0) & (penalty.rho > 0)
    largest = 0.0
    for _, rotation in _rotations(model, BATCH_SIGNALS) if model.atoms.size else ():
        _, R, is_rounding = _cone.costless_fit(model, rotation)
        R *= per_group(~is_rounding)
        Z = rotation.fit.correlations(R)
        rounding = ROUNDING_UNITS * DOUBLE * np.linalg.norm(R, axis=2, keepdims=True) * rotation.fit.norms
        if ((Z if penalty.nonnegative else np.abs(Z)) > rounding)[..., has_only_ridge].any():
            return np.inf
        largest = penalty.lam_max(Z, largest)
    return largest


def _solve_rotated(model: Model, rotation: Rotation, lam: float, last: Answer, limits: Limits) -> Answer:
    """`last` gives the start, and the iterations so far."""
    fit, iterations = rotation.fit, last.iterations
    C, R, is_rounding = _cone.costless_fit(model, rotation)
    Theta, value, gap = np.zeros(R.shape), np.zeros(len(R)), np.zeros(len(R))
    costs = np.flatnonzero(~is_rounding & (np.linalg.norm(R, axis=(1, 2)) > fit.eps))
    if costs.size:
        best = Best(model.penalty, fit.take(costs), lam, limits, iterations[costs])
        best.update_dual(np.arange(len(costs)), R[costs] / (lam or 1))
        best.update_primal(np.arange(len(costs)), C[costs])
        _iterate(best, last.C[costs][..., model.atoms])
        C[costs], Theta[costs], value[costs], gap[costs] = best.C, best.Theta, model.penalty.value(best.C), best.gap
        iterations[costs] = best.iterations
    coef = rotation.coefficients(C, refit=is_rounding)
    objective = lam * value + rotation.residual_and_terms(coef)[0] ** 2 / 2 if lam else value
    return Answer(coef, rotation.dual(Theta, lam), objective, gap, iterations)


def _iterate(best: Best, start: np.ndarray) -> None:
    """Each method takes the groups that the last one left unfinished."""
    count, s, m = start.shape
    if max_iter := splitting_iterations(best.fit.X.shape[2], m, count * s):
        splitting(best, start, max_iter)
    interior_point(best, SPREADS[0])
    left = np.flatnonzero(best.unfinished())
    if left.size and best.penalty.nonnegative and not best.lam:
        inside, was_outside = _cone.inside_cone(best.fit.take(left))
        best.restart(left[was_outside], inside.X[was_outside], inside.eps[was_outside])
    for spread in SPREADS[1:]:
        interior_point(best, spread)


def _data(model: Model, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """X and W, as groups × signals × rows."""
    X = gather(model.problem.X, signals)
    W = model.problem.fit_weights
    return X, np.broadcast_to(W, X.shape) if model.by_row else gather(weights_by_entry(model.problem), signals)


def _sharing_rows(model: Model, groups: np.ndarray) -> np.ndarray:
    """The groups that can be rotated together, one set to a row."""
    return groups[None] if model.by_row and groups.size else groups[:, None]


def _rotations(model: Model, max_signals: int) -> Iterator[tuple[np.ndarray, Rotation]]:
    """All of the problem's groups, a few at a time, with their labels."""
    for labels, signals in members_by_size(model.problem.groups):
        for some in np.array_split(np.arange(len(labels)), min(len(labels), -(-signals.size // max_signals))):
            for groups in _sharing_rows(model, some):
                yield labels[groups], Rotation(model, *_data(model, signals[groups]))


def _for_free_atoms(model: Model) -> list[np.ndarray]:
    """Batches that show every pattern of weights, if the free atoms are enough to have an unclear rank."""
    count = 1 if model.by_row else len(model.problem.groups)
    has_rank = len(model.free) > model.penalty.parts
    return np.array_split(np.arange(count)[:, None], -(-count // BATCH_SIGNALS)) if has_rank else []
