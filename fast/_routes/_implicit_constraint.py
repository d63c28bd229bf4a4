"""The exact and bounded forms of one group over a sparse D or an operator, which cannot be presolved.

Least squares by LSMR says whether the constraint is feasible. The exact form is then a sequence of penalised ones, by
the method of multipliers, and the bounded form is a root in λ.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc._errors import InfeasibleError
from bgsc.fast import _plan
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._gap._gap import relative_gap
from bgsc.fast._linalg._arrays import frobenius, inner, used_columns
from bgsc.fast._model._implicit import ImplicitDictionary, implicit_dictionary
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._standard import Answer, Limits, Scaling, Standard
from bgsc.fast._presolve._feasibility import OUT_OF_RANGE
from bgsc.fast._routes._root import MAX_SOLVES, dual_of_penalty, largest_lam, root_by_gradient, root_in_lam
from bgsc.fast._routes._run import run
from bgsc.fast._routes._working_set import WorkingSet

UNPENALISED_LIMITS = Limits(1e-14, 5000, [])  # so tight because this fit's gap is of second order in the residual
CONE_LIMITS = Limits(1e-12, 1000, [])  # of the search for the nearest point of the non-negative cone
LOOSEST_TOL = 1e-3  # of a penalised solve
LAM_FACTOR = 4  # by which λ falls at once
RESIDUAL_FACTOR = 4  # by which a step of the multipliers must lower the residual, or else λ falls


class Constraint(NamedTuple):
    """‖X − CAᵀ‖ ≤ ε. A residual may pass ε by `rounding`."""

    dictionary: ImplicitDictionary
    X: np.ndarray
    eps: float
    rounding: float

    def excess(self, C: np.ndarray) -> float:
        return float(np.linalg.norm(self.X - self.dictionary.image(C))) - self.eps


def solve_implicit_constraint(model: Model, signals: Signals, limits: Limits, start: np.ndarray | None) -> Answer:
    X, eps = signals.remainder, model.problem.max_residual or 0.0
    dictionary = implicit_dictionary(model.implicit_columns, signals.span)
    given = Constraint(dictionary, X, eps, OUT_OF_RANGE * DOUBLE * float(np.linalg.norm(X)))
    is_tall = len(model.data.X) > len(model.atoms)
    if not model.is_operator or (is_tall and not model.penalty.nonnegative):
        return _solve(model, signals, _made_feasible(model, signals, given, limits.tol), limits, start)
    # Here the test of feasibility can take longer than the solve, so it comes second.
    answer = _solve(model, signals, given, limits, start)
    if answer.gap[0] <= limits.tol or (moved := _made_feasible(model, signals, given, limits.tol)) is given:
        return answer
    return _solve(model, signals, moved, limits, start)


def _solve(model: Model, signals: Signals, constraint: Constraint, limits: Limits, start: np.ndarray | None) -> Answer:
    signals = signals._replace(remainder=constraint.X)
    answer = Answer.of_zero(constraint.X, len(model.atoms), is_penalised=False)
    answer.C[:] = unpenalised_fit(model, signals)
    R = constraint.X - constraint.dictionary.image(answer.C)
    if np.linalg.norm(R) <= constraint.eps + constraint.rounding:
        return answer
    if constraint.eps and model.is_operator:
        return root_by_gradient(model, signals, R, limits, start)
    if constraint.eps:
        return root_in_lam(WorkingSet(model), signals, R, limits, start, least=0.0)
    lam = largest_lam(model, signals, R) / LAM_FACTOR**2
    return _method_of_multipliers(WorkingSet(model), signals, constraint, lam, limits, start)


def unpenalised_fit(model: Model, signals: Signals) -> np.ndarray:
    """The best C with Ω(C) = 0, which is the optimum from λ_max on."""
    penalty, X = model.penalty, signals.remainder
    C = np.zeros((*X.shape[:2], len(model.atoms)))
    if penalty.unpenalised.size:
        atoms = implicit_dictionary(model.implicit_columns[:, penalty.unpenalised], signals.span)
        own = _nonnegative_fit(atoms, X, UNPENALISED_LIMITS)[0] if penalty.nonnegative else C[..., penalty.unpenalised]
        C[..., penalty.unpenalised] = atoms.refitted(
            X, own, own > 0 if penalty.nonnegative else True, penalty.nonnegative
        )
    return C


def _nonnegative_fit(atoms: ImplicitDictionary, X: np.ndarray, limits: Limits, enough: float = 0.0) -> tuple:
    """Non-negative least squares by descent, until the residual is small `enough`. Also returns a bound below it."""
    m = atoms.A.shape[1]
    nothing = Penalty(np.ones(m, int), np.zeros(m), np.zeros(m), np.zeros(m), nonnegative=True)
    scaling = Scaling(X, frobenius(X) + (not X.any()), 0.0, 1.0)
    standard = Standard(nothing, atoms, scaling.fit)

    def methods(best: BestIterate) -> Iterator[_plan.Method]:
        for sweeps in np.diff(np.geomspace(1, limits.max_iter, 8).astype(int)):
            if np.sqrt(2 * best.point.primal[0]) * scaling.norms[0] > enough:
                yield from _plan.methods_for_implicit(best, int(sweeps))

    point = run(standard, methods, limits, None).point
    return point.C * scaling.norms, float(np.sqrt(2 * max(point.dual[0], 0)) * scaling.norms[0])


def _made_feasible(model: Model, signals: Signals, constraint: Constraint, tol: float) -> Constraint:
    """The constraint, with X moved to its closest fit if it is slightly infeasible.

    X may be infeasible by its rounding, and by `tol` times its remainder. Any more raises `InfeasibleError`.
    """
    problem, (dictionary, X, _, _) = model.problem, constraint
    size = float(np.linalg.norm(signals.span.weighted(signals.X)))
    allowed = constraint.eps + constraint.rounding
    if np.linalg.norm(X) <= allowed:
        return constraint
    if problem.nonnegative and model.atoms.size:
        C, least = _nonnegative_fit(dictionary, X, CONE_LIMITS, allowed)
        is_outside = least > allowed
    else:
        C, has_converged = dictionary.least_squares(X, enough=(allowed - constraint.rounding / 2) / np.linalg.norm(X))
        is_outside = has_converged and constraint.excess(C) > constraint.rounding
    if not is_outside:
        return constraint
    least_residual = constraint.excess(C) + constraint.eps
    rounding = OUT_OF_RANGE * max(problem._precision, problem._signal_precision) * size
    if least_residual > constraint.eps + tol * np.linalg.norm(X) + rounding:
        raise InfeasibleError(int(model.data.groups[signals.indices[0, 0]]), least_residual, problem.nonnegative)
    return constraint._replace(X=dictionary.image(C), eps=0.0)


def _method_of_multipliers(
    working_set: WorkingSet,
    signals: Signals,
    constraint: Constraint,
    lam: np.ndarray,
    limits: Limits,
    start: np.ndarray | None,
) -> Answer:
    """Solve the penalised form for X + λΘ, whose residual over λ is the next Θ."""
    model, (dictionary, X, _, rounding) = working_set.model, constraint
    best = Answer.of_zero(X, len(model.atoms), is_penalised=False)._replace(gap=np.full(1, np.inf))
    multiplier = np.zeros_like(X)
    size = misfit = np.linalg.norm(X)
    for _ in range(MAX_SOLVES):
        own_limits = limits.left_after(best.iterations)._replace(tol=max(limits.tol / 4, LOOSEST_TOL * misfit / size))
        shifted = signals._replace(X=signals.X[:0], remainder=X + lam * multiplier)
        answer = working_set.solve(shifted, lam, own_limits, start)
        start = answer.C
        R = X - dictionary.image(answer.C)
        last_misfit, misfit = misfit, np.linalg.norm(R)
        multiplier += R / lam

        is_near = misfit <= np.sqrt(limits.tol) * size  # The repair's error is of second order.
        C, feasible = _repaired(constraint, model.penalty, answer.C, limits.tol) if is_near else (answer.C, None)
        Theta, conjugate = dual_of_penalty(shifted, answer, lam)
        primal, gap = model.penalty.value(C), np.ones(1)  # Nearly feasible is not enough.
        if feasible is not None:
            upper = np.maximum(primal, model.penalty.value(feasible))
            violation = np.full(1, max(constraint.excess(C) - rounding, 0) / size)
            gap = relative_gap(primal, upper, violation, inner(X, Theta) - conjugate * model.penalty.has_ridge)
        best.improve(np.zeros(1, int), answer._replace(C=C, Theta=Theta, objective=primal, gap=gap))
        if best.gap[0] <= limits.tol or best.iterations[0] >= limits.max_iter or limits.stop:
            break
        if misfit > max(last_misfit / RESIDUAL_FACTOR, limits.tol * size, rounding):
            lam = lam / LAM_FACTOR
    return best


def _repaired(
    constraint: Constraint, penalty: Penalty, C: np.ndarray, tol: float
) -> tuple[np.ndarray, np.ndarray | None]:
    """C fitted to X on its own support, and a feasible point near that, for which any atom may help."""
    dictionary, X, _, rounding = constraint
    atoms = used_columns(C)
    answer, own = np.zeros_like(C), C[..., atoms]
    answer[..., atoms] = dictionary.take_columns(atoms).refitted(X, own, own != 0, penalty.nonnegative)
    needs_others = rounding < constraint.excess(answer) <= tol * np.linalg.norm(X)
    feasible = dictionary.refitted(X, answer, True, penalty.nonnegative) if needs_others else answer
    return answer, feasible if constraint.excess(feasible) <= rounding else None
