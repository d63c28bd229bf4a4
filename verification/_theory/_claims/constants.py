"""§1.1, after Eq. 6: the constants of D′, each measured on the explicit matrix, and the guarantee that they give."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import hadamard

from bgsc import Problem, reference
from bgsc.verification._theory._claim import Claim, Counterexample, Statement, small_problems
from bgsc.verification._theory._coherence import coherence
from bgsc.verification._theory._guarantee import guarantee
from bgsc.verification._theory._isometry import isometry, restricted_isometry
from bgsc.verification._theory._transition import plant

Measure = Callable[[Any, np.ndarray], Any]
CONSTANT_LIMIT = 1e-10  # relative: no solver has a part in a constant, so its two values differ only by rounding


def unit_atoms(rng: np.random.Generator) -> Iterator[Problem]:
    return (problem.replace(D=problem.D / np.linalg.norm(problem.D, axis=0)) for problem in small_problems(rng))


def compared(name: str, measure: Measure, factor: str = "", power: Any = 0) -> Callable[[Problem], dict[str, Any]]:
    """A measure of D′, and the same measure of D times s to a power."""

    def sides(problem: Problem) -> dict[str, Any]:
        lift = reference.lift(problem)
        s = float(problem.X.shape[1])
        direct = np.multiply(measure(problem.D, problem.blocks), s ** np.array(power))
        return {f"{name} of D′": measure(lift.D, lift.blocks), f"{name} of D{factor}": direct}

    return sides


def kept(title: str, name: str, measure: Measure, definition: str = "") -> Claim:
    text = f"D′ has the same constants as D, and among them {title}.{definition}"
    statement = Statement(text, compared(name, measure))
    return Claim("§1.1", f"D′ keeps {title}", "holds", statement, cases=unit_atoms, limit=CONSTANT_LIMIT)


def refuted(claim: Claim, instead: Statement, by_hand: Counterexample) -> Claim:
    return replace(claim, documented="refuted", instead=instead, by_hand=by_hand)


def subspace_coherences(D: Any, blocks: np.ndarray) -> list[float]:
    measured = coherence(D, blocks)
    return [measured.mutual, measured.cumulative(2), *measured.pairwise.ravel()]


def isometry_bounds(p: float) -> Measure:
    """a² and b² for both penalties. They are compared only where they are known exactly, as for all small blocks."""

    def measure(D: Any, blocks: np.ndarray) -> list[float]:
        both = (isometry(D, blocks, p=p, reconstructed=reconstructed) for reconstructed in (False, True))
        return [bound.upper**2 if bound.exact else np.nan for one in both for bound in (one.a, one.b)]

    return measure


def enumerable(rng: np.random.Generator) -> Iterator[Problem]:
    """Cases whose lifted isometry bounds are exact at p = 1 and ∞."""
    return (problem for problem in unit_atoms(rng) if problem.X.size <= 6)


def guaranteed(rng: np.random.Generator) -> Iterator[Problem]:
    """Groups with as many planted blocks as the constants of D′ allow, up to two, for each penalty and p."""
    D = np.hstack([np.eye(32), hadamard(32)[:, :4] / np.sqrt(32)])
    for blocks, reconstructed, p in (
        (2, False, 2),
        (2, True, 2),
        (1, False, 1),
        (1, False, np.inf),
        (2, False, np.inf),
    ):
        problem = Problem(D, np.zeros((32, 2)), blocks=blocks, groups="all", p=p, reconstructed=reconstructed)
        lift = reference.lift(problem)
        k = guarantee(lift.D, lift.blocks, p=p, reconstructed=reconstructed).k
        yield plant(problem, min(k, 2), 2, 1, rng)[0]


def solutions(problem: Problem) -> dict[str, Any]:
    convex = reference.solve(problem, tol=1e-9)
    sparsest = reference.sparsest(problem)
    order = np.argsort(-np.abs(sparsest.coef), axis=None)
    return {"the ℓ1 solution": convex.coef.ravel()[order], "the ℓ0 solution": sparsest.coef.ravel()[order]}


def block_coherence(D: Any, blocks: np.ndarray) -> float | None:
    return coherence(D, blocks).block


def changed_bounds(p: str, truth: str, factor: str, power: tuple[int, ...], working: str, lifted: tuple) -> Claim:
    """`lifted` has a² and b² of D′ for one atom of one entry, and two signals."""
    measure = isometry_bounds(np.inf if p == "∞" else float(p))
    definition = f" For blocks of independent atoms, a and b are the least and the largest of ‖D_[i]c‖₂/‖c‖_{p}."
    claim = replace(kept(f"the isometry bounds at p = {p}", BOUNDS, measure, definition), cases=enumerable)
    by_hand = Counterexample(
        Problem([[1]], [[1, 1]], blocks=1, groups="all"),
        f"Take D = [1], so that a = b = 1, and s = 2. Then D′ = [1 0; 0 1], in one block. {working}",
        sides=(lifted * 2, (1, 1) * 2),
    )
    return refuted(claim, Statement(truth, compared(BOUNDS, measure, factor, power * 2)), by_hand)


BOUNDS = "a² and b² under each penalty"
CLAIMS = (
    kept("the subspace coherences", "μ_S, ζ_2 and all μ_ij", subspace_coherences),
    kept("Eldar's sub-coherence", "ν", lambda D, blocks: coherence(D, blocks).sub),
    refuted(
        kept(
            "Eldar's block coherence",
            "μ_B",
            block_coherence,
            " That is μ_B, the largest spectral norm of D_[i]ᵀD_[j] for two blocks, over the number of atoms in one.",
        ),
        Statement(
            "A block of D′ has s times as many atoms, so μ_B of D′ is that of D divided by s.",
            compared("μ_B", block_coherence, " over s", -1),
        ),
        Counterexample(
            Problem([[1, 0.6], [0, 0.8]], np.eye(2), blocks=1, groups="all"),
            "Take the atoms (1, 0) and (0.6, 0.8), each a block, so that μ_B = 0.6. With s = 2, a block of D′ has two "
            "atoms, and D′_[1]ᵀD′_[2] = [0.6 0; 0 0.6]. So μ_B of D′ is 0.6/2 = 0.3.",
            sides=(0.3, 0.6),
        ),
    ),
    kept(
        "the restricted isometry constants",
        "δ_1, δ_2",
        lambda D, blocks: [restricted_isometry(D, blocks, k).upper for k in (1, 2)],
    ),
    kept("the isometry bounds at p = 2", BOUNDS, isometry_bounds(2)),
    changed_bounds(
        "1",
        "At p = 1, a² is divided by s, and b² is kept.",
        ", with a² over s",
        (-1, 0),
        "c = (1, 1) has ‖D′c‖₂ = √2 and ‖c‖_1 = 2, so a² of D′ is only 0.5.",
        (0.5, 1),
    ),
    changed_bounds(
        "∞",
        "At p = ∞, a² is kept, and b² is multiplied by s.",
        ", with b² times s",
        (0, 1),
        "c = (1, 1) has ‖D′c‖₂ = √2 and ‖c‖_∞ = 1, so b² of D′ is 2.",
        (1, 2),
    ),
    Claim(
        "§1.1",
        "recovery carries over to groups",
        "holds",
        Statement(
            "Under appropriate conditions the ℓ1 and ℓ0 programs of a group have the same solution. "
            "Here the condition is (b/a)·ζ_k + ζ_(k−1) < 1, with the constants of D′.",
            solutions,
        ),
        cases=guaranteed,
    ),
)
