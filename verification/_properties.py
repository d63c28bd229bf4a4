"""What must hold between our own solvers. Each property returns its error on a problem, or raises `Broken`."""

from collections.abc import Callable

import numpy as np

from bgsc import Problem, Solution, fast, reference
from bgsc._precision import DOUBLE
from bgsc.reference._representers import least_representers
from bgsc.verification._arithmetic import Arithmetic, ratio
from bgsc.verification._certify import certify
from bgsc.verification._coherence import coherence
from bgsc.verification._search import Broken, within
from bgsc.verification._symmetries import Changed

AGREEMENT = 1e-6  # a hundred times the solvers' default gap
COHERENCE_AGREEMENT = 1e-10
SLACK = 0.5  # a block whose dual score is under this part of its limit has to be exactly zero


def proved(problem: Problem, coef: np.ndarray, dual: np.ndarray | None, who: str) -> float:
    """The certified gap of an answer that has to pass."""
    certificate = certify(problem, coef, dual=dual, tol=AGREEMENT)
    if not certificate:
        raise Broken(f"The verdict on {who} is '{certificate.verdict}'. {certificate.reason}", certificate.gap)
    return certificate.gap


def routes_agree(problem: Problem) -> float:
    """The fast, reference and lifted objectives agree, and each answer is certified."""
    routes: dict[str, Solution] = {
        "reference": reference.solve(problem),
        "lifted": reference.solve(problem, lifted=True),
    }
    if problem.p in (1, 2):
        routes["fast"] = fast.solve(problem)
    arithmetic, values, floor = Arithmetic(problem), [], 0.0
    for name, solution in routes.items():
        proved(problem, solution.coef, solution.dual, f"the {name} answer")
        C = solution.coef.reshape(problem.D.shape[1], -1)
        values += [solution.objective, arithmetic.objective(C).sum()]
        floor = max(floor, arithmetic.floor(C).sum())
    return within(max(np.ptp(values) - floor, 0) / (max(values) or 1), AGREEMENT, "The objectives differ")


def optimality_conditions(problem: Problem) -> float:
    """The fast answer and its own dual point Θ satisfy the optimality conditions, block by block.

    Θ is feasible, and ⟨D_bC_b, Θ⟩ = λw_b‖C_b‖ for every block, so a block with slack is exactly zero. Θ is the
    residual in the penalised form, and parallel to it in the bounded form.
    """
    solution, arithmetic, lam = fast.solve(problem), Arithmetic(problem), problem.lam or 1
    C, Theta = solution.coef.reshape(problem.D.shape[1], -1), solution.dual.reshape(arithmetic.X.shape)
    R, value, floor = arithmetic.X - arithmetic.D @ C, arithmetic.objective(C), arithmetic.floor(C)
    scores = arithmetic.scores(Theta, least_representers) / lam
    if problem.reconstructed:  # Rounding in D_b turns its span by this much, so the scores are no better defined.
        turns = [DOUBLE * b.S[0] / b.S[-1] / (b.weight * lam) for b in arithmetic.penalised]
        scores -= np.outer(turns, arithmetic.norm(Theta))
    errors = [within(scores.max(initial=1) - 1, AGREEMENT, "A dual constraint is exceeded")]
    defects = [
        lam * arithmetic.block_penalty(b, C) - arithmetic.inner(b.D @ C[b.atoms], Theta) for b in arithmetic.penalised
    ]
    defects.append(arithmetic.inner(arithmetic.D[:, arithmetic.free] @ C[arithmetic.free], Theta))
    if problem.lam:
        defects.append(arithmetic.norm(R - Theta) ** 2 / 2)
    else:
        defects.append((problem.max_residual or 0) * arithmetic.norm(Theta) - arithmetic.inner(R, Theta))
    errors.append(
        within(
            ratio(np.abs(defects) - floor, value * (value > floor)).max(), AGREEMENT, "Complementary slackness fails"
        )
    )
    for block, score in zip(arithmetic.penalised, scores, strict=True):
        if ((score < SLACK) & (arithmetic.norm(C[block.atoms]) > 0)).any():
            raise Broken("A block with slack in its dual constraint is not exactly zero.")
    return max(errors)


def respects(symmetry: Callable[[Problem], Changed]) -> Callable[[Problem], float]:
    """The fast answer to the changed problem, mapped back, solves the original."""

    def holds(problem: Problem) -> float:
        changed, back = symmetry(problem)
        return proved(problem, back(fast.solve(changed).coef), None, "the answer to the changed problem")

    return holds


def lift_keeps_coherences(problem: Problem) -> float:
    """The subspace coherences of the explicit D′ are those of D."""
    lift = reference.lift(problem.replace(groups="all", weights=None))
    difference = coherence(lift.D, lift.blocks).pairwise - coherence(problem.D, problem.blocks).pairwise
    return within(np.abs(difference).max(), COHERENCE_AGREEMENT, "The coherences of D′ and D differ")
