"""From the model's answer to the user's: fit the unpenalised atoms, and add the effect of rounding C to the gap."""

from typing import NamedTuple

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc._operator import size_of_terms
from bgsc.fast._gap._gap import ROUNDING_UNITS, TINY
from bgsc.fast._linalg._arrays import frobenius, inner, reciprocal, times, used_columns
from bgsc.fast._linalg._double_double import DoubleDouble, double_double
from bgsc.fast._model._exact_span import ExactSpan
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._standard import Answer
from bgsc.fast._presolve._rotation import Presolve, Rotation

NEGLIGIBLE = 0.01  # of tol. A rounding error that may cost more is measured, in double-double.
SETTLED = 1e-12  # With no larger gap, the model's residual is its optimum's, as far as doubles can tell.
MAX_EXACT_ENTRIES = 2**24  # of the atoms of a sparse D that are in use. Past this, their fit is left in doubles.


class Restored(NamedTuple):
    """An `Answer` over the atoms and rows of the model's `data`, with its intercept as groups × signals × parts."""

    answer: Answer
    intercept: np.ndarray
    is_lost_to_rounding: np.ndarray  # for each group: whether it was within tol until its coefficients were rounded


def restore(
    model: Model, presolve: Presolve | None, signals: Signals, answer: Answer, lam: float, tol: float
) -> Restored:
    """λ is 0 unless penalised. `presolve` is that of all the blocks, if D is an array."""
    span = signals.span
    C = model.to_user(answer.C)
    span_coef = np.empty((*C.shape[:2], 0))
    is_doubtful = answer.may_cancel | bool(model.bases and model.bases.may_cancel)
    if span.atoms.size or model.penalty.unpenalised.size:
        span_coef, terms = fit_span_atoms(model, signals, answer.C)
        error = ROUNDING_UNITS * DOUBLE * terms
        if lam:
            is_doubtful |= error**2 > NEGLIGIBLE * tol * answer.objective
        else:
            is_doubtful |= (error > NEGLIGIBLE * tol * frobenius(signals.remainder)) | (answer.objective == 0)
    was_solved = answer.gap <= tol
    if span.unclear:
        answer.unclear[:] = True
    if np.count_nonzero(is_doubtful):
        (groups,) = is_doubtful.nonzero()
        own = signals.take(groups)
        has_zero_penalty = model.penalty.value(answer.C[groups]) == 0
        C[groups], span_coef[groups], R, slack = _in_double_double(model, own, C[groups], has_zero_penalty)
        cost = _cost(model, answer.C[groups], C[groups])
        if lam:
            _count_objective(answer, groups, inner(R, R) / 2 + lam * cost, R, has_zero_penalty, slack)
        else:
            _count_violation(model, presolve, own, answer, groups, cost, R, frobenius(slack) * has_zero_penalty)
    C[..., model.projected_out] = span_coef[..., : len(model.projected_out)]
    answer = answer._replace(C=C, Theta=span.weighted(answer.Theta))
    return Restored(answer, span_coef[..., len(model.projected_out) :], was_solved & (answer.gap > tol))


def fit_span_atoms(model: Model, signals: Signals, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares coefficients of the span's atoms, and the size of the terms in each group's residual."""
    span = signals.span
    of_X = span.coordinates(span.weighted(signals.X))
    if span.is_shared:
        used = used_columns(Y)
        Y_used, coordinates = Y[..., used], model.coordinates(used)
        of_fit, terms = times(Y_used, coordinates), times(np.abs(Y_used), np.abs(coordinates))
    else:
        terms = of_fit = span.coordinates(span.weighted(model.raw_image(Y)))
    span_coef = span.coefficients(of_X - of_fit)
    size = frobenius(of_X) + frobenius(terms) + frobenius(np.abs(span_coef) * span.norms)
    if model.penalty.unpenalised.size:
        norms = np.linalg.norm(model.dense_columns(model.penalty.unpenalised), axis=1) if not model.is_implicit else 1
        C = Y[..., model.penalty.unpenalised] * model.scales[model.penalty.unpenalised]
        size += frobenius(C * norms) * span.roots.max()
    return span_coef, size


def _in_double_double(
    model: Model, signals: Signals, C: np.ndarray, has_zero_penalty: np.ndarray
) -> tuple[np.ndarray, ...]:
    """C, the span's coefficients, the weighted residual, and the rounding error that each of its entries may have.

    A group that `has_zero_penalty` may have an optimum of 0, so it is fitted entry by entry.
    """
    span = signals.span
    used = used_columns(C)
    if model.is_operator or (model.is_implicit and len(model.data.X) * len(used) > MAX_EXACT_ENTRIES):
        left = double_double(signals.X - (model.data.D @ C[0].T).T)
        atoms, used = np.empty((len(model.data.X), 0)), used[:0]
    else:
        atoms = model.data.D[:, used].toarray() if model.is_implicit else model.data.D[:, used]
        left = _less_fit(signals.X, C[..., used], atoms)
    span_coef = np.zeros((*C.shape[:2], span.atoms.shape[1]))
    for is_entrywise in (False, True):
        wanted = np.broadcast_to((has_zero_penalty == is_entrywise)[:, None], C.shape[:2])
        for roots, own in span.patterns(wanted) if span.atoms.size else ():
            exact = span.exact(roots)
            span_coef[own] = (exact.fit_entrywise if is_entrywise else exact.fit)(left[own])[0]
    for place in np.argwhere(has_zero_penalty[:, None] & C[..., used].any(axis=2)):
        g, t = place
        roots = span.roots[g % len(span.roots), t % span.roots.shape[1]]
        C[g, t, used], span_coef[g, t] = _refitted(model, atoms, roots, signals.X[g, t], C[g, t, used], span_coef[g, t])
    if used.size:
        left = _less_fit(signals.X, C[..., used], atoms)
    R = _less_fit(left, span_coef, span.atoms).high * span.roots
    of_fit = (
        size_of_terms(model.data.D, C[0].T).T if model.is_implicit else times(np.abs(C[..., used]), np.abs(atoms).T)
    )
    terms = np.abs(signals.X) + of_fit + times(np.abs(span_coef), np.abs(span.atoms).T)
    return C, span_coef, R, ROUNDING_UNITS * DOUBLE * span.roots * model.data.moduli(terms)


def _less_fit(X: np.ndarray | DoubleDouble, C: np.ndarray, atoms: np.ndarray) -> DoubleDouble:
    fit = double_double(C.reshape(C.shape[0] * C.shape[1], -1)) @ atoms.T if atoms.size else np.zeros(X.shape)
    return double_double(X) - fit.reshape(*X.shape)


def _refitted(
    model: Model, atoms: np.ndarray, roots: np.ndarray, x: np.ndarray, c: np.ndarray, span_coef: np.ndarray
) -> tuple:
    """One signal's unpenalised coefficients, c and the span's, moved within their support to fit the signal best."""
    c = c.copy()
    while True:
        (support,) = c.nonzero()
        both = np.hstack([atoms[:, support], model.span.atoms])
        if not both.size:
            return c, np.empty(0)
        span, start = ExactSpan(both, roots, model.problem._precision), np.append(c[support], span_coef)
        fitted = span.fit_entrywise(double_double(x[None]), start[None])[0][0]
        c[support] = fitted[: len(support)]
        if not model.problem.nonnegative or c.min() >= 0:
            return c, fitted[len(support) :]
        c[c < 0] = 0


def _cost(model: Model, Y: np.ndarray, C: np.ndarray) -> np.ndarray:
    """Ω for each group. The reconstructed penalty can change as C is rounded."""
    if not (model.bases and model.bases.may_cancel):
        return model.penalty.value(Y)
    weights, p = model.problem.weights, model.problem.p
    return sum((weights[labels] @ norms for labels, norms in model.bases.reconstructed_norms(C, p)), np.zeros(len(C)))


def _count_objective(
    answer: Answer,
    groups: np.ndarray,
    objective: np.ndarray,
    R: np.ndarray,
    has_zero_penalty: np.ndarray,
    slack: np.ndarray,
) -> None:
    """An optimum that may be zero has no relative gap. It is enough that C is optimal for a signal within the slack."""
    dual = answer.objective[groups] * (1 - np.minimum(answer.gap[groups], 1))
    gap = np.maximum(np.abs(objective - dual) / (np.maximum(objective, dual) + TINY), answer.gap[groups])
    is_met = (np.abs(R) <= slack).all(axis=(1, 2))
    is_near = (np.abs(R - answer.Theta[groups]) <= slack).all(axis=(1, 2)) & (frobenius(R) <= frobenius(slack))
    is_near &= answer.gap[groups] < SETTLED
    answer.gap[groups] = np.where(has_zero_penalty & (is_met | is_near), 0, gap)
    answer.objective[groups] = objective


def _count_violation(
    model: Model,
    presolve: Presolve | None,
    signals: Signals,
    answer: Answer,
    groups: np.ndarray,
    cost: np.ndarray,
    R: np.ndarray,
    slack: np.ndarray,
) -> None:
    """Raise the gap to the residual's relative excess over its bound, within the range and beyond a few ulps of X."""
    excess = frobenius(R) - (model.problem.max_residual or 0.0)
    last_places = np.maximum(slack, ROUNDING_UNITS * DOUBLE * signals.size_of_terms())
    for g in np.flatnonzero(excess > last_places):
        if presolve is None:
            break
        rotation = Rotation(presolve, signals.take(slice(g, g + 1)), np.zeros(1))
        squares = sum(np.square(pattern.in_range(R[g][own[1]])).sum() for pattern, own in rotation.patterns)
        excess[g] = np.sqrt(squares) - rotation.eps[0]
    violation = (excess - last_places) * reciprocal(frobenius(signals.remainder))
    change = np.abs(cost - answer.objective[groups]) * reciprocal(cost)
    answer.gap[groups] = np.maximum(answer.gap[groups] + change, violation)
    answer.objective[groups] = cost
