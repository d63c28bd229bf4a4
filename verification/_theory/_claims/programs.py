"""§1.1, Eq. 1 to 6: the programs, and their vectorised forms."""

from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc import Problem, reference
from bgsc._arguments._partition import members
from bgsc.verification._theory._claim import Claim, Counterexample, Statement

DUAL_EXPONENTS = {1: np.inf, 2: 2, np.inf: 1}  # each p that is tried, and the q with 1/p + 1/q = 1


def solve_formulation(problem: Problem, *, lifted: bool = False) -> Any:
    """The pieces of `reference.formulate`, with the values that plain CVXPY gives them."""
    pieces = reference.formulate(problem, lifted=lifted)
    program = cp.Problem(cp.Minimize(pieces.objective), pieces.constraints)
    program.solve(solver=cp.CLARABEL)
    return pieces


def residuals(problem: Problem) -> dict[str, Any]:
    lift = reference.lift(problem)
    m = problem.D.shape[1]
    s = problem.X.shape[1]
    C = np.arange(m * s).reshape(m, s)
    return {"x′ − D′c′": lift.x - lift.D @ lift.flatten(C), "X − DC": (problem.X - problem.D @ C).ravel("F")}


def block_sizes(problem: Problem) -> dict[str, Any]:
    lifted = np.bincount(reference.lift(problem).blocks)
    sizes = np.bincount(problem.blocks)
    return {"sizes in D′": lifted, "k·s": sizes * problem.X.shape[1]}


def fewest_blocks(problem: Problem) -> dict[str, Any]:
    optima = []
    for p in DUAL_EXPONENTS:
        C = reference.sparsest(problem.replace(p=p)).coef
        norms = [np.linalg.norm(C[atoms].ravel(), p) for atoms in members(problem.blocks)]
        optima.append(np.count_nonzero(norms))
    return {"the optimum at p = 1, 2, ∞": optima, "the fewest blocks that span X": [fewest_spanning(problem)] * 3}


def fewest_spanning(problem: Problem) -> int:
    """By ranks alone, which are plain for the small whole numbers here."""
    n_blocks = len(problem.weights)
    for k in range(n_blocks):
        for subset in combinations(range(n_blocks), k):
            A = problem.D * np.isin(problem.blocks, subset)
            if np.linalg.matrix_rank(np.hstack([A, problem.X])) == np.linalg.matrix_rank(A):
                return k
    return n_blocks


def counts(problem: Problem) -> dict[str, Any]:
    return {"the count over D′": reference.sparsest(problem, lifted=True).k, "over D": reference.sparsest(problem).k}


def duality(problem: Problem) -> dict[str, Any]:
    """Any Θ with ‖D_bᵀΘ‖_q ≤ 1 for every block bounds the minimum from below, by ⟨Θ, X⟩."""
    objectives = []
    bounds = []
    for p, q in DUAL_EXPONENTS.items():
        pieces = solve_formulation(problem.replace(p=p))
        Theta = -pieces.constraints[0].dual_value
        scores = [np.linalg.norm((problem.D[:, atoms].T @ Theta).ravel(), q) for atoms in members(problem.blocks)]
        objectives.append(pieces.objective.value)
        bounds.append(np.vdot(Theta, problem.X) / np.max(scores, initial=1))
    return {"the objective at p = 1, 2, ∞": objectives, "a dual bound": bounds}


def optima(problem: Problem) -> dict[str, Any]:
    def at_each_p(lifted: bool) -> list[float]:
        return [solve_formulation(problem.replace(p=p), lifted=lifted).objective.value for p in DUAL_EXPONENTS]

    return {"the optimum over D′ at p = 1, 2, ∞": at_each_p(lifted=True), "over D": at_each_p(lifted=False)}


def shapes(problem: Problem) -> dict[str, Any]:
    lift = reference.lift(problem)
    return {"the columns of D′": lift.D.shape[1], "the entries of c′_[1]": np.count_nonzero(lift.blocks == 0)}


def reconstructed_counts(problem: Problem) -> dict[str, Any]:
    problem = problem.replace(reconstructed=True)
    lift = reference.lift(problem)
    c = lift.flatten(reference.sparsest(problem, lifted=True).coef)
    used = sum((lift.D @ (c * (lift.blocks == b))).any() for b in range(len(problem.weights)))
    return {"the count over D′": used, "over D": reference.sparsest(problem).k}


UNDEFINED_PRODUCT = Counterexample(
    Problem(np.eye(2), [[3], [4]], blocks=1),
    "Take D = [1 0; 0 1], in two blocks of one atom, and the one signal (3, 4). Then D′ = D and c′ = (3, 4), whose "
    "first block is c′_[1] = (3). D′ has 2 columns and c′_[1] has 1 entry, so they cannot be multiplied. What block 1 "
    "contributes is D′_[1]c′_[1] = (3, 0).",
    sides=(2, 1),
)
CLAIMS = (
    Claim(
        "§1.1",
        "the lift",
        "holds",
        Statement("With D′ = [I ⊗ d_1, …, I ⊗ d_m], the equation x′ = D′c′ says the same as X = DC.", residuals),
    ),
    Claim(
        "§1.1",
        "the sizes of the blocks",
        "holds",
        Statement("A block of k atoms in D is a block of k·s atoms in D′.", block_sizes),
    ),
    Claim(
        "Eq. 1",
        "P_ℓ0,p",
        "holds",
        Statement("P_ℓ0,p counts the fewest blocks from which X can be built, whatever p is.", fewest_blocks),
    ),
    Claim("Eq. 2", "P_ℓ0,p lifted", "holds", Statement("P_ℓ0,p has the same optimum over D′ and x′.", counts)),
    Claim(
        "Eq. 3",
        "P_ℓ1,p",
        "holds",
        Statement("P_ℓ1,p has a minimum, and as it is convex, a dual point proves that minimum.", duality),
    ),
    Claim("Eq. 4", "P_ℓ1,p lifted", "holds", Statement("P_ℓ1,p has the same optimum over D′ and x′.", optima)),
    Claim(
        "Eq. 5",
        "P′_ℓ0,p lifted",
        "holds with a correction",
        Statement("For the stacked group, P′_ℓ0,p counts the blocks i whose product D′c′_[i] is not zero.", shapes),
        amended=Statement(
            "It is a misprint for D′_[i]c′_[i], with only the atoms of block i. Then the optimum is that of P′_ℓ0,p.",
            reconstructed_counts,
        ),
        by_hand=UNDEFINED_PRODUCT,
    ),
    Claim(
        "Eq. 6",
        "P′_ℓ1,p lifted",
        "holds with a correction",
        Statement("For the stacked group, P′_ℓ1,p adds up the norms of the products D′c′_[i].", shapes),
        amended=Statement(
            "It is the same misprint for D′_[i]c′_[i]. Read so, the optimum is that of P′_ℓ1,p.",
            lambda problem: optima(problem.replace(reconstructed=True)),
        ),
        by_hand=UNDEFINED_PRODUCT,
    ),
)
