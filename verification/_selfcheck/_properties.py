"""What must hold between our own solvers. Each property returns its error on a problem, or raises `Violation`."""

from collections.abc import Callable

import numpy as np

from bgsc import Problem, Solution, _fields, fast, reference
from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE
from bgsc._problem import take
from bgsc.verification._certificates._arithmetic._norms import ratio
from bgsc.verification._certificates._certificate import NEARBY_SIGNAL, Certificate
from bgsc.verification._certificates._certify import certify
from bgsc.verification._certificates._dual import Dual
from bgsc.verification._certificates._optimum import bounds_from
from bgsc.verification._certificates._truncation import TruncatedProblem, objective
from bgsc.verification._checker._results import Violation, within
from bgsc.verification._generate._symmetries import Changed
from bgsc.verification._theory._coherence import coherence

AGREEMENT = 1e-6  # relative, and a hundred times the solvers' default gap
COHERENCE_AGREEMENT = 1e-10  # between cosines, which differ only by the rounding of two SVDs
SLACK = 0.5  # a block whose dual score is under this part of its limit has to be exactly zero


def proved(problem: Problem, answer: np.ndarray | Solution, who: str) -> Certificate:
    """The certificate of an answer that has to pass."""
    certificate = certify(problem, answer, tol=AGREEMENT)
    if not certificate:
        raise Violation(f"The verdict on {who} is '{certificate.verdict}'. {certificate.reason}", certificate.gap)
    return certificate


def has_no_relative_gap(certificate: Certificate) -> bool:
    """Whether the optimum is zero, or may be, in some group. What a solver reports of it is then only rounding."""
    return NEARBY_SIGNAL in certificate.caveats or certificate.objective == 0


def is_for_fast(problem: Problem) -> bool:
    """What the fast solver promises to take. It is not asked, so that a refusal of any of this is a failure."""
    known = [*_fields.PLAIN, "intercept", "fit_weights", "offset"] + ["complex"] * (problem.p == 2)
    known += ["loss"] * (problem.p == 2 or problem.loss != "multinomial")
    return problem.p in (1, 2) and not (problem.reconstructed and _fields.further(problem, known))


def routes_agree(problem: Problem) -> float:
    """The fast, reference and lifted objectives agree, and each answer is certified."""
    routes: dict[str, Solution] = {
        "reference": reference.solve(problem),
        "lifted": reference.solve(problem, lifted=True),
    }
    if is_for_fast(problem):
        routes["fast"] = fast.solve(problem)
    values = []
    may_be_zero = False
    for name, solution in routes.items():
        certificate = proved(problem, solution, f"the {name} answer")
        values += [solution.objective, certificate.objective]
        may_be_zero |= has_no_relative_gap(certificate)
    if may_be_zero:  # Such a group's objective is rounding, which need not agree. The others' must.
        return _without_zero_optima(routes_agree, problem)
    return within(np.ptp(values) / (max(values) or 1), AGREEMENT, "The objectives differ")


def _without_zero_optima(holds: Callable[[Problem], float], problem: Problem) -> float:
    """The worst error among the groups, each taken alone. A lone group has only its certificate."""
    if not problem.groups.any():
        return 0.0
    return max(holds(take(problem, signals=signals)) for signals in members(problem.groups))


def _moves_with_rounding(problem: Problem, solution: Solution) -> bool:
    """Whether some group's optimum may be zero, or depends on the last places of X. The solution has to pass."""
    if has_no_relative_gap(proved(problem, solution, "the fast answer")):
        return True
    optimum = bounds_from(problem, solution.coef, solution.dual)
    return bool((optimum.gain_by_rounding() > AGREEMENT * optimum.upper).any())


def optimality_conditions(problem: Problem) -> float:
    """The fast answer and its own dual point Θ satisfy the optimality conditions, block by block.

    Θ is feasible, and ⟨D_bC_b, Θ⟩ = λw_b‖C_b‖ for every block, so a block with slack is exactly zero. Θ is the
    residual in the penalised form, and parallel to it in the bounded form.
    """
    solution = fast.solve(problem)
    if _moves_with_rounding(problem, solution):
        return _without_zero_optima(optimality_conditions, problem)
    truncated = TruncatedProblem(problem)
    lam = problem.lam or 1
    C = solution.coef.reshape(problem.D.shape[1], -1)
    Theta = solution.dual.reshape(truncated.X.shape)
    scores = Dual(truncated, None).scores(Theta, limit=lam)[1] / lam
    if truncated.penalty.truncated_blocks:
        # Rounding in D_b rotates its span by DOUBLE times its condition number, so the scores are no better defined.
        # They are upper bounds, which also hold the rounding of a sum over the rows.
        angles = [
            DOUBLE * (np.linalg.cond(block.D @ block.T) + len(block.D)) for block in truncated.penalty.truncated_blocks
        ]
        scores -= np.outer(angles, truncated.groups.estimate(Theta)) / (lam * truncated.penalty.weights)
    excess = within(scores.max(initial=1) - 1, AGREEMENT, "A dual constraint is exceeded")
    defects = ratio(np.abs(_slackness_defects(truncated, C, Theta)), objective(problem, C))
    defect = within(defects.max(), AGREEMENT, "Complementary slackness fails")
    if ((scores < SLACK) & (truncated.penalty.block_norms(C).upper > 0)).any():
        raise Violation("A block with slack in its dual constraint is not exactly zero.")
    return max(excess, defect)


def _slackness_defects(truncated: TruncatedProblem, C: np.ndarray, Theta: np.ndarray) -> np.ndarray:
    """The terms that add up to the duality gap, one row for each and one column per group."""

    def inner(M: np.ndarray) -> np.ndarray:
        return truncated.groups.reduce(np.add, M * Theta)

    problem = truncated.problem
    R = truncated.residual(C).centre
    penalties = (problem.lam or 1) * truncated.penalty.weights * truncated.penalty.block_norms(C).estimate()
    defects = [penalty - inner(truncated.penalty.block_fit(b, C).centre) for b, penalty in enumerate(penalties)]
    defects.append(inner(truncated.A[:, truncated.is_unpenalised] @ C[truncated.is_unpenalised]))
    if problem.lam:
        defects.append(truncated.groups.estimate(R - Theta) ** 2 / 2)
    else:
        defects.append((problem.max_residual or 0) * truncated.groups.estimate(Theta) - inner(R))
    return np.array(defects)


def respects(symmetry: Callable[[Problem], Changed]) -> Callable[[Problem], float]:
    """The fast answer to the changed problem, mapped back, solves the original."""

    def holds(problem: Problem) -> float:
        changed, back = symmetry(problem)
        answer = back(fast.solve(changed).coef)
        if certificate := certify(problem, answer, tol=AGREEMENT):
            return certificate.gap
        if _moves_with_rounding(problem, fast.solve(problem)):
            # The change rounds X, which is enough to move such an optimum. Only its own problem can judge it.
            proved(changed, fast.solve(changed), "the answer to the changed problem")
            return _without_zero_optima(holds, problem)
        return proved(problem, answer, "the answer to the changed problem").gap

    return holds


def lift_keeps_coherences(problem: Problem) -> float:
    """The subspace coherences of the explicit D′ are those of D."""
    lift = reference.lift(problem.replace(groups="all", weights=None))
    difference = coherence(lift.D, lift.blocks).pairwise - coherence(problem.D, problem.blocks).pairwise
    return within(np.abs(difference).max(), COHERENCE_AGREEMENT, "The coherences of D′ and D differ")
