"""Explain wrong answers that solve no other problem, by finding what the solver does get right."""

from collections.abc import Callable
from contextlib import suppress
from unittest import SkipTest

import numpy as np

from bgsc import Problem, _objective, fast
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._known_answers import in_supported_shape
from bgsc.verification._checker._results import Undecided
from bgsc.verification._checker._under_test import SolverUnderTest
from bgsc.verification._generate._rounded import at_unit_size

FORMULA_TOL = 1e-4  # relative: an iterative solver comes this near to the formula that it iterates
THRESHOLD = 0.8
THRESHOLDED = (3, 4, 0.3, 0.4), (3, 4, -2, 1.5)  # with a block under the threshold, and with none
EASY = 1.5, 0.1  # the condition number of a generic problem, and its λ over λ_max
HARD = (30, 0.005), (100, 0.002), (100, 0.0005)  # A rule that stops early may be lucky on one of them.
MAX_TWIN_ATOMS = 200  # A larger problem is not solved again with as many more rows.
LEAST_IMPROVEMENT = 10

# The factor on a block of this norm, at this λ, where max(1 − λ/‖x_b‖, 0) is right.
THRESHOLDS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "(1 − λ/‖x_b‖)·x_b even where that factor is negative: a max(·, 0) is missing": lambda norm, lam: 1 - lam / norm,
    "x_b itself where ‖x_b‖ > λ: its threshold is hard, and not soft": lambda norm, lam: norm > lam,
    "max(1 − λ/‖x_b‖², 0)·x_b: a square root is missing": lambda norm, lam: np.maximum(1 - lam / norm**2, 0),
    "max(‖x_b‖ − λ, 0)·x_b: it does not divide by the norm": lambda norm, lam: np.maximum(norm - lam, 0),
    "the projection of x_b on the ball of radius λ, and not x_b less that": lambda norm, lam: np.minimum(lam / norm, 1),
}


def wrong_threshold(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    """With D = I the answer is the proximal operator, which can be read off."""
    if "no-penalised" in supports or solver.truth.variant is not None:
        return ""
    size = 1 if "only-lasso" in supports else 2
    problems = [Problem(np.eye(4), X, blocks=size, lam=THRESHOLD) for X in THRESHOLDED]
    norms = np.hstack([_objective.block_norms(each, each.X[:, None])[each.blocks, 0] for each in problems])
    with suppress(Fault, SkipTest):
        answers = np.hstack([solver.answer(in_supported_shape(each, supports)).coef.ravel() for each in problems])
        for text, factors in THRESHOLDS.items():
            if np.allclose(answers, factors(norms, THRESHOLD) * np.ravel(THRESHOLDED), FORMULA_TOL, FORMULA_TOL):
                return f"For D = I it returns {text}."
    return ""


def absolute_constant(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    if faults[0].problem.params:  # They are not rescaled, so the twin would be another problem.
        return ""
    twins = [next(at_unit_size(fault.problem, "only-identity" in supports), None) for fault in faults]
    if None in twins or not _fails_again(solver, faults[0]):
        return ""
    if all(_error(solver.along(fault.path), twin) == 0 for fault, twin in zip(faults, twins, strict=True) if twin):
        return "It is right on the same problems once they are scaled to unit size, so some constant in it is absolute."
    return ""


def conditioning(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    """A solver that stops early is right where it converges quickly. One at a wrong fixed point is not."""
    if supports & {"only-identity", "no-penalised"}:
        return ""
    if _error(solver, easy_problem(supports)) > 0:
        return ""
    small = [fault for fault in faults if len(fault.problem.blocks) <= MAX_TWIN_ATOMS and fault.problem.lam]
    if not small or not any(0 < _error(solver, _generic(*hard, supports)) < np.inf for hard in HARD):
        return ""
    if all(_error(solver.along(each.path), _damped(each.problem)) < each.error / LEAST_IMPROVEMENT for each in small):
        return "It is right on a well-conditioned problem, and wrong on an ill-conditioned one, so it may stop early."
    return ""


def easy_problem(supports: frozenset[str]) -> Problem:
    problem = _generic(*EASY, supports)
    if "only-identity" not in supports:
        return problem
    return problem.replace(D=np.eye(len(problem.blocks)), X=problem.D.T @ problem.X)


def _generic(condition: float, part: float, supports: frozenset[str]) -> Problem:
    """Neither D nor its atoms are of unit norm, at which many mistakes do no harm."""
    rng = np.random.default_rng(0)
    U, _, Vt = np.linalg.svd(rng.normal(size=(24, 12)), full_matrices=False)
    D = U * np.geomspace(1.7, 1.7 / condition, 12) @ Vt
    X = U @ rng.normal(size=12)
    problem = Problem(D, X, blocks=1 if "only-lasso" in supports else 3, lam=1)
    return in_supported_shape(problem.replace(lam=part * fast.lam_max(problem)), supports)


def _damped(problem: Problem) -> Problem:
    """With ‖D‖·I stacked under D, and zeros under X, the condition number is at most √2."""
    m = len(problem.blocks)
    weights = problem.fit_weights.max() * np.ones((m, *problem.fit_weights.shape[1:]))
    return problem.replace(
        D=np.vstack([problem.D, np.linalg.norm(problem.D, 2) * np.eye(m)]),
        X=np.concatenate([problem.X, np.zeros((m, *problem.X.shape[1:]))]),
        fit_weights=np.concatenate([problem.fit_weights, weights]),
    )


def _fails_again(solver: SolverUnderTest, fault: Fault) -> bool:
    return _error(solver.along(fault.path), fault.problem) > 0


def _error(solver: SolverUnderTest, problem: Problem) -> float:
    """Zero if it passes, and infinite if there is no answer to measure."""
    try:
        solver.judge(problem)
    except Fault as fault:
        return 0.0 if fault.kind in ("objective", "gap", "dual") else fault.error
    except (Undecided, SkipTest):
        return np.inf
    return 0.0
