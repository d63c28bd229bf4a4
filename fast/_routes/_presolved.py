"""The most reliable route, for all three forms: presolve some blocks into orthogonal rows, and try every method."""

from collections.abc import Iterator

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._gap._gap import ROUNDING_UNITS, is_small_lam
from bgsc.fast._linalg._arrays import frobenius, inner, used_columns
from bgsc.fast._methods._near_bound import shrink_to_bound, surplus_of, widen_margin
from bgsc.fast._methods._within_bound import move_within_bound
from bgsc.fast._model._model import Signals
from bgsc.fast._model._standard import Answer, Limits, Standard
from bgsc.fast._plan import Method, methods_after_presolve
from bgsc.fast._presolve._feasibility import (
    ClosestFit,
    closest_fit,
    closest_in_range,
    inside_cone,
    is_rounding,
    onto_cone,
    require_feasible,
)
from bgsc.fast._presolve._rotation import Presolve, Rotation
from bgsc.fast._routes._run import run

WIDE_MARGIN = 0.01  # of tol, by which a signal is moved into the cone to find a dual point


def solve_presolved(
    presolve: Presolve, signals: Signals, lam: np.ndarray, limits: Limits, start: np.ndarray | None
) -> Answer:
    """λ is 0 unless penalised. The start and the answer have all the model's columns."""
    count = len(lam)
    width = len(presolve.model.atoms)
    answer = Answer.of_zero(signals.remainder, width, is_penalised=True)
    answer.gap[:] = np.inf
    for groups in np.arange(count).reshape(1 if signals.span.is_shared else count, -1):
        if limits.stop:
            break
        own_start = None if start is None else start[groups][..., presolve.columns]
        own_limits = limits.left_after(np.zeros(count, int), groups)
        own = _solve_together(presolve, signals.take(groups), lam[groups], own_limits, own_start)
        C = np.zeros((*own.C.shape[:2], width))
        C[..., presolve.columns] = own.C
        answer.replace(groups, own._replace(C=C))
    return answer


def _solve_together(
    presolve: Presolve, signals: Signals, lam: np.ndarray, limits: Limits, start: np.ndarray | None
) -> Answer:
    rotation = _rotation(presolve, signals, lam, limits.tol)
    standard, near_bound = widen_margin(rotation.standard, limits.tol)
    is_constrained = not standard.fit.penalised
    is_cone = is_constrained and standard.penalty.nonnegative
    if is_constrained:
        require_feasible(presolve, rotation, closest_in_range(standard), limits.tol)
    answer, may_improve = _unpenalised_answer(rotation)
    may_improve[near_bound] = True
    with np.errstate(over="ignore", invalid="ignore"):
        start = None if start is None else rotation.scaling.start(start)

    (groups,) = (may_improve & standard.fit.X.any(axis=(1, 2))).nonzero()
    if groups.size:
        own = _iterate(standard, groups, limits.left_after(answer.iterations, groups), start, answer.C, is_cone)
        answer.replace(groups, own)
    (groups,) = ((answer.gap > limits.tol) & may_improve).nonzero()
    if is_cone and groups.size and not limits.stop:
        _within_cone(presolve, signals, standard, answer, groups, limits)
    for g in near_bound:
        surplus = surplus_of(rotation.remainder[g], presolve.model.problem.max_residual or 0.0)
        shrink_to_bound(standard, answer, g, surplus / rotation.scaling.norms[g] ** 2)
    return rotation.restore(answer)._replace(unclear=np.full(len(lam), rotation.unclear))


def _within_cone(
    presolve: Presolve, signals: Signals, standard: Standard, answer: Answer, groups: np.ndarray, limits: Limits
) -> None:
    """Finish the groups that the quicker methods left. Under C ≥ 0 they may be infeasible, or only just feasible."""
    for g in groups[:, None]:
        rotation = Rotation(presolve, signals.take(g), np.zeros(1))
        closest = closest_fit(rotation.standard)
        require_feasible(presolve, rotation, closest, limits.tol)
        on_cone = onto_cone(standard.take(g), closest)
        for own in (on_cone, inside_cone(on_cone, closest)):
            if answer.gap[g] > limits.tol and (own_limits := limits.left_after(answer.iterations, g)).max_iter > 0:
                answer.improve(g, _iterate(own, np.zeros(1, int), own_limits, None, answer.C[g]))
        own_limits = limits.left_after(answer.iterations, g)
        if answer.gap[g] > limits.tol and own_limits.max_iter > 0 and not standard.fit.eps[g]:
            answer.improve(g, _on_a_face(presolve, rotation, closest, own_limits, answer.C[g]))


def _on_a_face(
    presolve: Presolve, rotation: Rotation, closest: ClosestFit, limits: Limits, start: np.ndarray
) -> Answer:
    """Where the cone nearly holds a line, rounding X can multiply the optimum, and the dual is all but unbounded.

    A signal further inside has a bounded dual point. If the atoms that it uses fit X to rounding, that fit stands for
    X, and the same dual point serves it.
    """
    _, dictionary, fit = standard = rotation.standard
    first = np.zeros(1, int)
    further = _iterate(inside_cone(standard, closest, WIDE_MARGIN * limits.tol), first, limits, None, start)
    C = dictionary.nonnegative_fit(fit.X, used_columns(further.C))
    face = ClosestFit(C, standard.residual(C))
    if not is_rounding(presolve, rotation, face):
        return further._replace(gap=np.full(1, np.inf))
    best = BestIterate(onto_cone(standard, face), limits)
    for proposal in (C, further.C):
        best.update(first, proposal, further.Theta)
    return best.answer()._replace(iterations=further.iterations)


def _rotation(presolve: Presolve, signals: Signals, lam: np.ndarray, tol: float) -> Rotation:
    """Double precision will do unless λ is small, or is so for the cheapest block. Under a constraint λ is 0."""
    model, columns = presolve.model, presolve.columns
    if lam.all() and columns.size:
        largest = (np.linalg.norm(model.dense_columns(columns), axis=1) * model.scales[columns]).max()
        sizes = frobenius(signals.remainder) * signals.span.roots.max() * largest
        if not is_small_lam(lam * presolve.penalty.least_slope / np.where(sizes > 0, sizes, 1), tol):
            return Rotation(presolve, signals, lam, is_accurate=False)
    return Rotation(presolve, signals, lam)


def _unpenalised_answer(rotation: Rotation) -> tuple[Answer, np.ndarray]:
    """The best fit with Ω = 0, and which groups a fit with Ω > 0 could improve."""
    penalty, dictionary, fit = standard = rotation.standard
    answer = Answer.of_zero(fit.X, len(penalty.tau), is_penalised=False)
    if not penalty.unpenalised.size:
        return answer, frobenius(fit.X) > fit.eps
    answer.C[:] = dictionary.nonnegative_fit(fit.X, penalty.unpenalised)
    R = standard.residual(answer.C)
    signals = rotation.signals
    terms = frobenius(signals.span.weighted(signals.X)) / rotation.scaling.norms
    terms += np.linalg.norm(answer.C @ dictionary.norms(), axis=1)
    if fit.penalised:  # Nothing is proved of it yet.
        answer.objective[:], answer.gap[:] = inner(R, R) / (2 * fit.mu), R.any(axis=(1, 2))
    return answer, frobenius(R) > np.maximum(fit.eps, ROUNDING_UNITS * DOUBLE * terms * answer.C.any(axis=(1, 2)))


def _iterate(
    standard: Standard,
    groups: np.ndarray,
    limits: Limits,
    start: np.ndarray | None,
    unpenalised: np.ndarray,
    may_be_infeasible: bool = False,
) -> Answer:
    """The `unpenalised` fit is proposed first, as it is often optimal, and a start from elsewhere would hide that."""

    def methods(best: BestIterate) -> Iterator[Method]:
        if best.standard.penalty.unpenalised.size and best.standard.fit.penalised:
            best.update(np.arange(len(groups)), unpenalised[groups])
        yield from methods_after_presolve(best, may_be_infeasible)

    best = run(standard.take(groups), methods, limits, None if start is None else start[groups])
    move_within_bound(best)
    return best.answer()
