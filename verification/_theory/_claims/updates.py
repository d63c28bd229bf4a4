"""§1.2, Eq. 7 to 10: the block update of R-BGSC. Each case is one block, with the others already subtracted from X."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import brentq

from bgsc import Problem, fast, reference
from bgsc.verification._certificates._truncation import objective
from bgsc.verification._theory._claim import MINIMISER_LIMIT, Claim, Counterexample, Statement, small_problems

GAP = 1e-10  # relative: the reference's minimisers are then well within MINIMISER_LIMIT


def penalised(rng: np.random.Generator) -> Iterator[Problem]:
    """λ is small enough for the solution not to be zero, as the derivation assumes."""
    problems = (problem for problem in small_problems(rng) if problem.X.any())
    return (problem.replace(reconstructed=True, lam=0.5) for problem in problems)


def one_block(rng: np.random.Generator) -> Iterator[Problem]:
    for problem in penalised(rng):
        noise = rng.uniform(-0.2, 0.2, problem.X.shape).round(1)
        yield problem.replace(blocks=problem.D.shape[1], X=problem.X + noise)


def with_zero_updates(rng: np.random.Generator) -> Iterator[Problem]:
    for problem in one_block(rng):
        yield from (problem, problem.replace(lam=2 * np.linalg.norm(problem.X)))


def thin_svd(D: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, S and Vᵀ at the rank of D, which is plain for the small whole numbers here."""
    U, S, Vt = np.linalg.svd(D, full_matrices=False)
    rank = np.linalg.matrix_rank(D)
    return U[:, :rank], S[:rank], Vt[:rank]


def minimiser(problem: Problem) -> np.ndarray:
    return reference.solve(problem, tol=GAP).coef


def penalties(problem: Problem) -> dict[str, Any]:
    C = minimiser(problem)
    residual = np.linalg.norm(problem.X - problem.D @ C)
    least = reference.solve(problem.replace(lam=None, max_residual=residual)).objective
    return {"its penalty": objective(problem.replace(lam=None), C), "the least for its residual": least}


def gradient(problem: Problem) -> dict[str, Any]:
    D = problem.D
    fit = D @ minimiser(problem)
    return {"DᵀDC + λDᵀDC/‖DC‖": D.T @ fit + problem.lam * D.T @ fit / np.linalg.norm(fit), "DᵀX": D.T @ problem.X}


def factored_gradient(problem: Problem) -> dict[str, Any]:
    _, S, Vt = thin_svd(problem.D)
    C = minimiser(problem)
    Z = S[:, None] * Vt @ C
    left = Vt.T * S**2 @ Vt @ C + Vt.T * S @ Z * problem.lam / np.linalg.norm(Z)
    return {"VS²VᵀC + λVS·SVᵀC/‖SVᵀC‖": left, "N": problem.D.T @ problem.X}


def unit_length(problem: Problem) -> dict[str, Any]:
    _, S, Vt = thin_svd(problem.D)
    kappa = np.linalg.norm(problem.D @ minimiser(problem))
    Y = Vt @ problem.D.T @ problem.X / ((kappa + (problem.lam or 0)) * S[:, None])
    return {"‖Y‖ at the optimal κ": np.linalg.norm(Y), "the required length": 1}


def closed_form(problem: Problem) -> dict[str, Any]:
    update = objective(problem, fast.rbgsc_update(problem.D, problem.X, problem.lam or 0))
    return {"the closed form's objective": update, "the optimum": reference.solve(problem).objective}


def roots(problem: Problem) -> dict[str, Any]:
    U, S, Vt = thin_svd(problem.D)
    lam = problem.lam or 0
    N = Vt @ problem.D.T @ problem.X
    root = brentq(lambda kappa: np.linalg.norm(N / ((kappa + lam) * S[:, None])) - 1, 0, np.linalg.norm(problem.X))
    return {"the root κ": root, "‖UᵀX‖ − λ": np.linalg.norm(U.T @ problem.X) - lam}


def soft_thresholds(problem: Problem) -> dict[str, Any]:
    problem = problem.replace(p=1)
    inverse = np.linalg.pinv(problem.D)
    starts = (problem.X, problem.D @ inverse @ problem.X)
    updates = [inverse @ (np.sign(Z) * np.maximum(np.abs(Z) - problem.lam, 0)) for Z in starts]
    best = min(objective(problem, C).item() for C in updates)
    return {"the better of the two objectives": best, "the optimum": reference.solve(problem).objective}


def iterated(problem: Problem) -> dict[str, Any]:
    problem = problem.replace(p=1)
    return {"fast.solve's objective": fast.solve(problem).objective, "the optimum": reference.solve(problem).objective}


CLAIMS = (
    Claim(
        "Eq. 7",
        "P′_ℓ1,p as a penalised problem",
        "holds",
        Statement("The minimiser of Eq. 7 solves P′_ℓ1,p, with the constraint relaxed to its own residual.", penalties),
        cases=penalised,
        limit=MINIMISER_LIMIT,
    ),
    Claim(
        "§1.2",
        "p = 1 is straightforward",
        "refuted",
        Statement(
            "To minimise ½‖X − D_rC_r‖² + λ‖D_rC_r‖_p over one block r is straightforward at p = 1. We take that to "
            "mean: move each entry of X, or of its projection, towards 0 by λ, and project onto the block. The paper "
            "gives no formula, and may have meant another.",
            soft_thresholds,
        ),
        instead=Statement("At p = 1 the update is a generalised lasso, which an iterative method solves.", iterated),
        by_hand=Counterexample(
            Problem([[1], [3]], [[1], [3]], blocks=1, lam=2, reconstructed=True),
            "Take the one atom (1, 3), the same for X, and λ = 2. For c ≥ 0 the objective is 5(1 − c)² + 8c. Moving X "
            "towards 0 gives (0, 1), whose projection has c = 0.3 and the objective 4.85. But c = 0.2 has 4.8.",
            sides=(4.85, 4.8),
        ),
        cases=one_block,
    ),
    Claim(
        "Eq. 8",
        "the gradient vanishes",
        "holds",
        Statement("Where D_rC_r is not zero at the optimum, the gradient in C_r is zero.", gradient),
        cases=one_block,
        limit=MINIMISER_LIMIT,
    ),
    Claim(
        "Eq. 9",
        "the same, through the SVD",
        "holds",
        Statement("With D_r = USVᵀ, that is VS²VᵀC + λVS·SVᵀC/‖SVᵀC‖ = N.", factored_gradient),
        cases=one_block,
        limit=MINIMISER_LIMIT,
    ),
    Claim(
        "Eq. 10",
        "the update",
        "holds with a correction",
        Statement(
            "With D_r = USVᵀ and N = D_rᵀX, the C_r that minimises ½‖X − D_rC_r‖² + λ‖D_rC_r‖ comes from "
            "Y = (κS + λS)⁻¹VᵀN, where κ = ‖D_rC_r‖ is chosen so that ‖Y‖ = 1.",
            unit_length,
        ),
        amended=Statement(
            "It needs the case that the derivation sets aside: if ‖UᵀX‖ ≤ λ, no κ > 0 exists and the block is zero. "
            "With S cut to its rank, both cases are C_r = max(0, 1 − λ/‖UᵀX‖)·VS⁻¹UᵀX.",
            closed_form,
        ),
        by_hand=Counterexample(
            Problem([[1]], [[1]], blocks=1, lam=2, reconstructed=True),
            "Take D_r = 1, X = 1 and λ = 2, so that S = N = 1. Then Y = 1/(κ + 2) is at most 0.5, and no κ ≥ 0 makes "
            "it 1. The least of ½(1 − c)² + 2|c| is at c = 0.",
            sides=(0.5, 1),
        ),
        cases=with_zero_updates,
        limit=MINIMISER_LIMIT,
    ),
    Claim(
        "§1.2",
        "solving for κ",
        "holds",
        Statement("κ can be found as for BGSC, as a root. (No search is needed: the root is ‖UᵀX‖ − λ.)", roots),
        cases=one_block,
    ),
)
