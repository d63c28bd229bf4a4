"""The bounded form as a root in λ: at the λ whose residual has the norm ε, the penalised form has the same optimum.

Its dual point, divided by λ, is feasible for the bounded form too. So each λ gives a gap, once C meets the bound.
"""

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._gap._best import better_start
from bgsc.fast._gap._gap import ROUNDING_UNITS, measure, relative_gap
from bgsc.fast._gap._repair import length_to_bound
from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal
from bgsc.fast._methods._proximal_gradient import Fista
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._standard import Answer, Limits, Scaling, Standard
from bgsc.fast._model._whole import whole_dictionary
from bgsc.fast._routes._blocks import OperatorBlocks
from bgsc.fast._routes._path import Predictor
from bgsc.fast._routes._working_set import WorkingSet

MAX_SOLVES = 40
LOOSEST_TOL = 1e-2  # of a penalised solve
LAM_FACTOR = 2  # the most by which the secant changes λ at once, since a λ that is too small makes many blocks active
MAX_SAFE_FACTOR = 25  # and the most where the root is known to be no nearer
LEAST_LAM = 1000 * DOUBLE  # of λ_max. Correlations that are smaller may be rounding errors.
MIN_SLOPE = 0.01  # of log ‖R‖ in log λ, as the secant method takes it. The true slope lies between 0 and 1.


def root_in_lam(
    working_set: WorkingSet, signals: Signals, R: np.ndarray, limits: Limits, start: np.ndarray | None, least: float
) -> Answer:
    """R is the residual of the best unpenalised fit. A group is given up once λ falls to `least` times λ_max."""
    model = working_set.model
    eps = model.problem.max_residual or 0.0
    best = Answer.of_zero(R, len(model.atoms), is_penalised=False)
    last_lam, last_norm = largest_lam(model, signals, R), frobenius(R)
    least_lam = least * last_lam
    best.gap[last_norm > eps] = np.inf
    # ‖R‖ falls no faster than λ does, so the root is no higher than this.
    lam = last_lam * np.maximum(eps * reciprocal(last_norm), 1 / MAX_SAFE_FACTOR)
    predictor, C, tol = Predictor(start), np.zeros(best.C.shape), LOOSEST_TOL
    (groups,) = (last_norm > eps).nonzero()
    for _ in range(MAX_SOLVES):
        if limits.stop or not groups.size:
            break
        own = signals.take(groups)
        own_limits = limits.left_after(best.iterations, groups)._replace(tol=tol)
        penalised = working_set.solve(
            own._replace(X=own.X[:0]), lam[groups], own_limits, predictor.predict(lam[groups], groups)
        )
        C = C.copy()
        C[groups] = penalised.C
        predictor.add(lam.copy(), C)
        bounded, norm = _as_bounded(model, own, penalised, lam[groups])
        best.improve(groups, bounded)

        following = _secant_step(lam[groups], norm, last_lam[groups], last_norm[groups], eps)
        last_lam[groups], last_norm[groups], lam[groups] = lam[groups], norm, following
        is_open = (best.gap[groups] > limits.tol) & (best.iterations < limits.max_iter)[groups]
        is_open &= (following > least_lam[groups]) & (penalised.gap <= tol)
        # The gap in Ω is the penalised one over Ω's share. Until λ is near, that need only be as small as λ's error.
        final = limits.tol / 2 * last_lam[groups] * model.penalty.value(penalised.C) / penalised.objective
        error = np.abs(np.log(following / last_lam[groups]))
        tol = np.clip(np.maximum(final, LOOSEST_TOL * error**3), DOUBLE, LOOSEST_TOL).min(where=is_open, initial=1)
        groups = groups[is_open]
    return best


def root_by_gradient(model: Model, signals: Signals, R: np.ndarray, limits: Limits, start: np.ndarray | None) -> Answer:
    """For one group over an operator. Each step of the gradient method moves λ too, which saves the separate solves."""
    blocks, eps = OperatorBlocks(model), model.problem.max_residual or 0.0
    dictionary, scale = blocks.dictionary(signals.span)
    first_lam = largest_lam(model, signals, R)
    scaling = Scaling(signals.remainder, first_lam * eps / frobenius(R), eps, scale)
    standard = Standard(blocks.penalty, dictionary, scaling.fit)
    fista = Fista(standard, *better_start(standard, None if start is None else scaling.start(blocks.from_model(start))))
    best = Answer.of_zero(R, len(model.atoms), is_penalised=False)._replace(gap=np.full(1, np.inf))
    gap = 1.0
    while best.gap[0] > limits.tol and best.iterations[0] < limits.max_iter and not limits.stop:
        steps = fista.advance(limits.tol / gap, int(limits.left_after(best.iterations).max_iter[0]))  # type: ignore[index]
        lam = fista.mu * scaling.norms * scale
        if not lam > LEAST_LAM * first_lam:  # No λ meets the bound.
            break
        at_lam = Scaling(signals.remainder, lam, 0.0, scale)
        point = measure(standard._replace(fit=at_lam.fit), fista.C, R=fista.R)
        facts = point.C.copy(), point.Theta, point.primal, point.gap, np.full(1, steps), *np.zeros((2, 1), bool)
        penalised = at_lam.restore(Answer(*facts))
        bounded, _ = _as_bounded(model, signals, penalised._replace(C=blocks.to_model(penalised.C)), lam)
        best.improve(np.zeros(1, int), bounded)
        gap = min(bounded.gap[0], 1.0)
    return best


def largest_lam(model: Model, signals: Signals, R: np.ndarray) -> np.ndarray:
    """About λ_max for each group. A block with only a ridge counts by the λ at which it starts to fit R."""
    penalty = model.penalty
    Z = whole_dictionary(model, signals.span).correlations(R)
    largest = penalty.gauges(Z, 0.0).max(axis=1, initial=0)
    if penalty.has_ridge:
        of_ridges = np.square(Z).sum(axis=1) * reciprocal(penalty.rho) * penalty.per_column(penalty.slopes == 0)
        largest = np.maximum(largest, of_ridges.max(axis=1) * reciprocal(inner(R, R)))
    return np.where(largest > 0, largest, 1.0)


def dual_of_penalty(signals: Signals, penalised: Answer, lam: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dual point of a constrained form that a penalised answer gives, and a bound on Ω* there."""
    Theta = penalised.Theta / per_group(lam)
    value = penalised.objective * (1 - np.fmin(penalised.gap, 1))
    return Theta, np.maximum(inner(signals.remainder - penalised.Theta / 2, Theta) - value / lam, 0)


def _as_bounded(model: Model, signals: Signals, penalised: Answer, lam: np.ndarray) -> tuple[Answer, np.ndarray]:
    """The multiple of C that is on the bound, with its gap, which is infinite if there is none. Also returns ‖R‖."""
    eps, X = model.problem.max_residual or 0.0, signals.remainder
    fit = whole_dictionary(model, signals.span).image(penalised.C)
    factor = per_group(np.maximum(1 + length_to_bound(X - fit, fit, eps), 0))
    C = factor * penalised.C
    is_feasible = frobenius(X - factor * fit) <= eps + ROUNDING_UNITS * DOUBLE * frobenius(X)
    Theta, conjugate = dual_of_penalty(signals, penalised, lam)
    dual = inner(X, Theta) - eps * frobenius(Theta) - conjugate * model.penalty.has_ridge
    primal = model.penalty.value(C)
    rounding = ROUNDING_UNITS * DOUBLE * frobenius(X) * frobenius(Theta)
    gap = np.where(is_feasible, relative_gap(primal, primal + rounding, np.zeros(len(C)), dual), np.inf)
    return penalised._replace(C=C, Theta=Theta, objective=primal, gap=gap), frobenius(X - fit)


@np.errstate(all="ignore")
def _secant_step(
    lam: np.ndarray, norm: np.ndarray, last_lam: np.ndarray, last_norm: np.ndarray, eps: float
) -> np.ndarray:
    """On ‖R‖² as a function of λ², which is linear for the lasso while its support stays."""
    slope = (1 - (last_norm / norm) ** 2) / (1 - (last_lam / lam) ** 2)
    squared_factor = 1 + ((eps / norm) ** 2 - 1) / np.clip(np.nan_to_num(slope, nan=1.0), MIN_SLOPE, 1)
    least = np.clip(eps / norm, 1 / MAX_SAFE_FACTOR, 1 / LAM_FACTOR)
    return lam * np.sqrt(np.clip(squared_factor, least**2, LAM_FACTOR**2))
