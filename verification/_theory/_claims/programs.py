"""§1.1, Eq. 1 to 6: the programs, and their vectorised forms."""

from itertools import combinations
from typing import Any

import numpy as np

from bgsc import Problem, reference
from bgsc.verification._certificates._optimum import bounds_from
from bgsc.verification._theory._claim import Claim, Statement

PS = (1, 2, np.inf)


def residuals(problem: Problem) -> dict[str, Any]:
    lift, (_, m), s = reference.lift(problem), problem.D.shape, problem.X.shape[1]
    C = np.arange(m * s).reshape(m, s)
    return {"x′ − D′c′": lift.x - lift.D @ lift.flatten(C), "X − DC": (problem.X - problem.D @ C).ravel("F")}


def block_sizes(problem: Problem) -> dict[str, Any]:
    lifted, sizes = np.bincount(reference.lift(problem).blocks), np.bincount(problem.blocks)
    return {"sizes in D′": lifted, "k·s": sizes * problem.X.shape[1]}


def fewest_blocks(problem: Problem) -> dict[str, Any]:
    C, labels = reference.sparsest(problem).coef, range(len(problem.weights))
    counts = [sum(np.linalg.norm(C[problem.blocks == b].ravel(), p) > 0 for b in labels) for p in PS]
    spans = ((k, problem.D[:, np.isin(problem.blocks, some)]) for k in labels for some in combinations(labels, k + 1))
    rank = np.linalg.matrix_rank
    fewest = next(k + 1 for k, A in spans if rank(np.hstack([A, problem.X])) == rank(A)) if problem.X.any() else 0
    return {"the optimum at p = 1, 2, ∞": counts, "the fewest blocks that span X": [fewest] * 3}


def counts(problem: Problem) -> dict[str, Any]:
    return {"the count over D′": reference.sparsest(problem, lifted=True).k, "over D": reference.sparsest(problem).k}


def duality(problem: Problem) -> dict[str, Any]:
    solved = [(one, reference.solve(one)) for one in (problem.replace(p=p) for p in PS)]
    bounds = [bounds_from(one, solution.coef, solution.dual) for one, solution in solved]
    return {
        "the objective at p = 1, 2, ∞": [optimum.upper for optimum in bounds],
        "a dual bound": [optimum.lower for optimum in bounds],
    }


def optima(problem: Problem) -> dict[str, Any]:
    return {
        name: [reference.solve(problem.replace(p=p), lifted=lifted).objective for p in PS]
        for name, lifted in (("the optimum over D′ at p = 1, 2, ∞", True), ("over D", False))
    }


def shapes(problem: Problem) -> dict[str, Any]:
    lift = reference.lift(problem)
    return {"the columns of D′": lift.D.shape[1], "the entries of c′_[1]": np.count_nonzero(lift.blocks == 0)}


def reconstructed_counts(problem: Problem) -> dict[str, Any]:
    lift, problem = reference.lift(problem), problem.replace(reconstructed=True)
    c = lift.flatten(reference.sparsest(problem, lifted=True).coef)
    used = sum((lift.D @ (c * (lift.blocks == b))).any() for b in range(len(problem.weights)))
    return {"the count over D′": used, "over D": reference.sparsest(problem).k}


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
        Statement("P′_ℓ0,p becomes a count of the non-zero products D′c′_[i], which must then be defined.", shapes),
        amended=Statement("Read D′_[i]c′_[i] for D′c′_[i]. The optimum is then that of P′_ℓ0,p.", reconstructed_counts),
    ),
    Claim(
        "Eq. 6",
        "P′_ℓ1,p lifted",
        "holds with a correction",
        Statement("P′_ℓ1,p becomes a sum of the norms of the products D′c′_[i], which must then be defined.", shapes),
        amended=Statement(
            "Read D′_[i]c′_[i] for D′c′_[i]. The optimum is then that of P′_ℓ1,p.",
            lambda problem: optima(problem.replace(reconstructed=True)),
        ),
    ),
)
