"""§1.3, Eq. 11 and 12: the atom update of ICS-DL.

In each case D holds the other atoms of the block, X is the residual without the atom, and λ stands for γ. The atom's
coefficients are all 1, and so is β.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg import orth

from bgsc import Problem, fast, reference
from bgsc.verification._theory._claim import MINIMISER_LIMIT, Claim, Counterexample, Statement, small_problems

Update = Callable[[np.ndarray, float, np.ndarray, float | None], np.ndarray]


def atoms(rng: np.random.Generator) -> Iterator[Problem]:
    """γ is less than ‖ν‖, so the atom is not zero, as the derivation assumes."""
    return (problem.replace(X=rng.integers(1, 4, problem.X.shape), lam=0.5) for problem in small_problems(rng))


def with_zero_atoms(rng: np.random.Generator) -> Iterator[Problem]:
    for problem in atoms(rng):
        yield from (problem.replace(lam=factor * np.linalg.norm(problem.X.sum(axis=1))) for factor in (0.9, 1.1))


def terms(problem: Problem) -> tuple[np.ndarray, float, np.ndarray, float]:
    """ν, t, the other atoms, and γ."""
    return problem.X.sum(axis=1), problem.X.shape[1], problem.D, problem.lam or 0


def optimal(nu: np.ndarray, t: float, others: np.ndarray, gamma: float | None) -> np.ndarray:
    return reference.atom_update(nu, t, others, beta=1, gamma=gamma)


def closed_form(nu: np.ndarray, t: float, others: np.ndarray, gamma: float | None) -> np.ndarray:
    return fast.atom_update(nu, t, others, beta=1, gamma=gamma)


def within_the_span(nu: np.ndarray, t: float, others: np.ndarray, gamma: float | None) -> np.ndarray:
    U = orth(others)
    return U @ closed_form(U.T @ nu, t, U.T @ others, gamma)


def normalised(nu: np.ndarray, t: float, others: np.ndarray, gamma: float | None) -> np.ndarray:
    d = np.linalg.solve(t * np.eye(len(nu)) + others @ others.T, nu)
    return d / np.linalg.norm(d)


def is_optimal(update: Update, *, on_sphere: bool) -> Callable[[Problem], dict[str, Any]]:
    def sides(problem: Problem) -> dict[str, Any]:
        nu, t, others, gamma = terms(problem)

        def objective(rule: Update) -> float:
            d = rule(nu, t, others, None if on_sphere else gamma)
            quadratic = (t * d @ d + np.sum((d @ others) ** 2)) / 2 - nu @ d
            return quadratic if on_sphere else quadratic + gamma * np.linalg.norm(d)

        return {"its objective": objective(update), "the optimum": objective(optimal)}

    return sides


def gradient(problem: Problem) -> dict[str, Any]:
    nu, t, others, gamma = terms(problem)
    d = optimal(nu, t, others, gamma)
    return {"td + γd/‖d‖ + βΦd": t * d + gamma * d / np.linalg.norm(d) + others @ (d @ others), "ν": nu}


def vanishes(problem: Problem) -> dict[str, Any]:
    nu, t, others, gamma = terms(problem)
    is_zero = np.linalg.norm(optimal(nu, t, others, gamma)) < MINIMISER_LIMIT
    return {"whether d_r = 0": is_zero, "whether ‖ν‖ ≤ γ": np.linalg.norm(nu) <= gamma}


CLAIMS = (
    Claim(
        "Eq. 11",
        "the atom's gradient vanishes",
        "holds",
        Statement("Where the optimal atom is not zero, td + γd/‖d‖ + βΦd = ν.", gradient),
        cases=atoms,
        limit=MINIMISER_LIMIT,
    ),
    Claim(
        "Eq. 12",
        "the atom update",
        "holds with a correction",
        Statement(
            "The atom d that minimises ½t‖d‖² + ½β·dᵀΦd − νᵀd + γ‖d‖, where Φ sums d_j d_jᵀ over the other atoms of "
            "its block, is κUy, with y = ((κt + γ)I + κβΣ)⁻¹Uᵀν and ‖y‖ = 1. Σ holds only the eigenvalues of Φ that "
            "are not zero, and U their eigenvectors.",
            is_optimal(within_the_span, on_sphere=False),
        ),
        amended=Statement(
            "U has to hold the null space of Φ too, or the part of ν outside the other atoms' span is lost. One more "
            "vector is enough.",
            is_optimal(closed_form, on_sphere=False),
        ),
        by_hand=Counterexample(
            Problem([[1], [0]], [[0], [3]], blocks=1, lam=1),
            "Take the other atom (1, 0), ν = (0, 3) and t = β = γ = 1. U is the one column (1, 0), so Uᵀν = 0, and the "
            "update leaves d = 0, with the objective 0. But d = (0, 2) has 2 + 0 − 6 + 2 = −2.",
            sides=(0, -2),
        ),
        cases=atoms,
    ),
    Claim(
        "§1.3",
        "the zero atom",
        "holds",
        Statement("With no root κ > 0, which is when ‖ν‖ ≤ γ, the atom is zero. (We read its d_k as d_r.)", vanishes),
        cases=with_zero_atoms,
    ),
    Claim(
        "§1.3",
        "the update of a unit atom",
        "refuted",
        Statement(
            "If atoms have unit norm, the update is d = (tI + βΦ)⁻¹ν. We normalise that, and take it to be the unit "
            "vector that minimises ½t‖d‖² + ½β·dᵀΦd − νᵀd, with Φ as in Eq. 12. "
            "The paper also offers it as a cheap step before normalising, which we do not dispute.",
            is_optimal(normalised, on_sphere=True),
        ),
        instead=Statement(
            "The minimiser on the sphere is (σI + βΦ)⁻¹ν, for the σ that gives it unit norm with σI + βΦ positive "
            "semidefinite.",
            is_optimal(closed_form, on_sphere=True),
        ),
        by_hand=Counterexample(
            Problem([[1], [0]], [[7.2], [4.8]], blocks=1, lam=1),
            "Take the other atom (1, 0), ν = (7.2, 4.8) and t = β = 1. The update is (3.6, 4.8), or (0.6, 0.8) at unit "
            "norm, with the objective 0.5 + 0.18 − 8.16 = −7.48. But (0.8, 0.6) has 0.5 + 0.32 − 8.64 = −7.82.",
            sides=(-7.48, -7.82),
        ),
        cases=atoms,
    ),
)
