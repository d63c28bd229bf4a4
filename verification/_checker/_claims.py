"""Judge what a solver reports with a right answer: its objective, its gap and its dual point."""

import numpy as np

from bgsc import Problem, _objective
from bgsc._arguments._precision import DOUBLE
from bgsc._problem import posed, weights_by_entry
from bgsc.verification._certificates._certificate import Certificate
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._ground_truth import Truth
from bgsc.verification._generate._levels import dual_norm

ROUNDING_UNITS = 64  # of DOUBLE, by which a sum may be out, relative to its terms
DUAL_GAP_IN_ROOT_TOLS = 10  # The rescaled residual of an answer that is within tol proves only a few √tol.


def judge_claims(truth: Truth, problem: Problem, answer: Answer, certificate: Certificate, tol: float) -> None:
    if answer.objective is None and answer.gap is None and answer.dual is None:
        return
    objectives = _objective.objectives(problem, answer.coef, answer.intercept)
    # A solver may expand ‖X − DC‖², and its largest term is then ‖X‖².
    rounding = ROUNDING_UNITS * DOUBLE * (objectives + bool(problem.lam) * _objective.squared_norms(problem, problem.X))
    if answer.objective is not None:
        _judge_objective(problem, answer, answer.objective, certificate.objective, tol, rounding.sum())
    if answer.gap is not None:
        _judge_gap(truth, problem, answer, answer.gap, certificate, _parts(rounding, objectives).max())
    if answer.dual is not None:
        _judge_feasibility(problem, answer, answer.dual, tol)
    if answer.dual is not None and problem.loss == "squares":
        _judge_dual_value(posed(problem), answer, answer.dual, objectives, tol, rounding)


def _judge_objective(problem: Problem, answer: Answer, said: float, true: float, tol: float, rounding: float) -> None:
    if not abs(said - true) <= tol * abs(true) + rounding:
        ratio = f", which is {said / true:.7g} times" if true else ", and not"
        message = f"The answer is right, but it reports an objective of {said:.10g}{ratio} the true {true:.10g}."
        raise Fault("objective", message, problem, answer, error=abs(said / true - 1) if true else np.inf)


def _judge_gap(
    truth: Truth, problem: Problem, answer: Answer, said: float, certificate: Certificate, rounding: float
) -> None:
    """A reported gap is false if the answer fails `certify` with that gap as the tolerance."""
    limit = said + max(rounding, ROUNDING_UNITS * DOUBLE)
    if limit < 0:
        message = f"The answer is right, but it reports a gap of {said:.3g}, and no gap is negative."
        raise Fault("gap", message, problem, answer, error=-said)
    if limit >= certificate.gap:
        return
    suboptimality = truth.suboptimality(problem, answer, certificate)
    if suboptimality > limit > 0 and truth.certify(problem, answer, limit).verdict == "fail":
        message = (
            f"The answer is within tol, but it reports a relative gap of {said:.3g}, "
            f"and a feasible point is better by {suboptimality:.3g}."
        )
        raise Fault("gap", message, problem, answer, error=suboptimality)


def _judge_feasibility(problem: Problem, answer: Answer, Theta: np.ndarray, tol: float) -> None:
    """Check the dual constraints. A block with a ridge has none.

    Under the reconstructed penalty, they have a closed form only at p = 2 with no ℓ1 term.
    """
    if problem.reconstructed and (problem.p != 2 or problem.l1.any()):
        return
    constrained = problem.replace(weights=np.where(problem.ridge > 0, np.inf, problem.weights))
    ratio = dual_norm(constrained, Theta, problem.nonnegative) / (problem.lam or 1)
    if ratio > 1 + tol:
        message = f"The answer is right, but its dual point is not feasible: it is {ratio:.7g} times too large."
        raise Fault("dual", message, problem, answer, error=ratio - 1)


def _judge_dual_value(
    problem: Problem, answer: Answer, Theta: np.ndarray, objectives: np.ndarray, tol: float, rounding: np.ndarray
) -> None:
    """The duality gap at Θ must be at most the reported gap, or 10√tol if none is reported.

    The ridge's term is left out of the dual value, so with a ridge this check is lenient.
    """
    W = weights_by_entry(problem)
    squared_norms = _objective.by_group(problem, np.abs(Theta) ** 2 / np.where(W > 0, W, np.inf))
    values = _objective.by_group(problem, (problem.X.reshape(W.shape).conj() * Theta).real)
    values -= squared_norms / 2 if problem.lam else (problem.max_residual or 0) * np.sqrt(squared_norms)
    gap = DUAL_GAP_IN_ROOT_TOLS * np.sqrt(tol) if answer.gap is None else answer.gap
    is_low = objectives - values > (gap + tol) * objectives + rounding
    is_high = (values - objectives > 2 * tol * objectives + rounding) & (not problem.ridge.any())
    if (is_low | is_high).any():
        g = (is_low | is_high).argmax()
        proved = "that it is optimal" if answer.gap is None else f"the reported gap of {gap:.3g}"
        what = f"does not prove {proved}" if is_low[g] else "is not feasible"
        message = (
            f"The answer is right, but its dual point {what}: "
            f"in group {g} its value is {values[g]:.10g}, and the objective is {objectives[g]:.10g}."
        )
        raise Fault("dual", message, problem, answer, error=_parts(np.abs(objectives - values), objectives)[g])


def _parts(amounts: np.ndarray, objectives: np.ndarray) -> np.ndarray:
    return amounts / np.where(objectives > 0, objectives, np.inf)
