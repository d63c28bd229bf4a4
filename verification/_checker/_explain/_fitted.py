"""Mistakes whose size is read from the answers, by the optimality conditions that those meet."""

import numpy as np

from bgsc import Problem, _objective
from bgsc._problem import weights_by_entry
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._explain._mistakes import Mistake, solving
from bgsc.verification._checker._ground_truth import Truth
from bgsc.verification._generate._levels import lam_scale


def lam_factor(problem: Problem, C: np.ndarray, penalty: float | None = None) -> float | None:
    """The multiple of λ that C solves for. At an optimum Re⟨DC, Θ⟩ is the `penalty` λΩ(C), with the ridge twice."""
    lam = problem.lam or 0
    penalty = lam * _objective.penalties(problem, C).sum() if penalty is None else penalty
    if not 0 < penalty < np.inf:
        return None
    Theta = weights_by_entry(problem) * _objective.residual(problem, C)
    factor = np.vdot(problem.D @ C, Theta).real / (penalty + lam * _objective.ridge_terms(problem, C).sum())
    return float(factor) if 0 < factor < np.inf else None


def fitted_mistakes(truth: Truth, answers: list[tuple[Problem, np.ndarray]], tol: float) -> dict[str, Mistake]:
    """From the first answer that shows a λ. The formula for that holds also if a variant adds norms."""
    for problem, C in answers:
        penalty = None
        if problem.lam and truth.variant is not None:
            misfit = _objective.squared_norms(problem, _objective.residual(problem, C)).sum() / 2
            penalty = truth.certify(problem, Answer(C), tol).objective - misfit
        if problem.lam and (factor := lam_factor(problem, C, penalty)):
            return _other_lams(problem, factor) | _added_ridge(problem, C)
    return {}


def _other_lams(problem: Problem, factor: float) -> dict[str, Mistake]:
    lam = factor * (problem.lam or 0)
    part = lam / lam_scale(problem)
    return {
        f"λ raised to at least {part:.3g}·λ_max": solving(lam=lambda q: q.lam and max(q.lam, part * lam_scale(q))),
        f"λ raised to at least {lam:.3g}": solving(lam=lambda q: q.lam and max(q.lam, lam)),
    }


def _added_ridge(problem: Problem, C: np.ndarray) -> dict[str, Mistake]:
    """With a further ½ρ‖C‖², Re⟨DC, Θ⟩ has ρ‖C‖² more."""
    lam = problem.lam or 0
    surplus = ((lam_factor(problem, C) or 1) - 1) * lam * _objective.penalties(problem, C).sum()
    rho = surplus / np.vdot(C, C).real
    if not 0 < rho < np.inf:
        return {}
    return {f"{rho:.3g}·½‖C‖² added, as when DᵀD is damped": solving(ridge=lambda q: q.ridge + rho / (q.lam or 1))}
