"""What an answer is held against: the plain problem, or the user's variant of it."""

import numpy as np

from bgsc import ConvergenceError, Problem, _objective, reference
from bgsc.reference._variant import Variant
from bgsc.reference._written._errors import ModelError
from bgsc.verification._certificates._certificate import Certificate
from bgsc.verification._certificates._certify import WITNESS_MARGIN, certify
from bgsc.verification._certificates._conic._variant import VariantJudge
from bgsc.verification._certificates._optimum import tightest_solution
from bgsc.verification._checker._call._answer import Answer, for_a_judge
from bgsc.verification._checker._results import Unsuitable

NO_ANSWER_PASSES = "not even the reference's answer passes, as when the optimum is zero or not attained"
ITERATIVE_ERROR = 1e-12  # relative to the answer: no iterative solver can be asked to come closer


class PlainTruth:
    variant = None

    def require_solvable(self, problem: Problem) -> None:
        """Plain problems are generated so."""

    def require_passable(self, problem: Problem, certificate: Certificate, tol: float) -> None:
        """Plain problems are generated so."""

    def certify(self, problem: Problem, answer: Answer, tol: float) -> Certificate:
        return certify(problem, for_a_judge(problem, answer), dual=answer.dual, tol=tol)

    def error(self, problem: Problem, answer: Answer, certificate: Certificate) -> float:
        """Of an answer that has not passed: by what part the worst group is beaten, or breaks its constraint."""
        if certificate.better is None:
            return np.inf
        violation = _objective.violations(problem, answer.coef, answer.intercept).max()
        error = max(_beaten_by(problem, answer, certificate.better), violation)
        return error if error > 0 else np.inf

    def suboptimality(self, problem: Problem, answer: Answer, certificate: Certificate) -> float:
        """Of one that has passed. It is an estimate."""
        best = tightest_solution(problem)
        return 0.0 if best is None else _beaten_by(problem, answer, best.coef)


class VariantTruth:
    """Nothing is known of a variant when its problems are generated, so each is asked whether it is a fair one."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self._judges: dict[Problem, VariantJudge] = {}  # only that of the current problem

    def require_solvable(self, problem: Problem) -> None:
        status = self._judge(problem).judge.status
        if status != "solvable":
            raise Unsuitable(f"the variant is {status}")

    def require_passable(self, problem: Problem, certificate: Certificate, tol: float) -> None:
        """A solver is blamed only where an iterative one could pass: no relative tol is met near an optimum of 0."""

        def passes(C: np.ndarray) -> bool:
            return bool(self.certify(problem, Answer((1 + ITERATIVE_ERROR) * C), tol))

        if certificate.better is not None and passes(certificate.better):
            return
        try:
            best = reference.solve(problem, variant=self.variant, tol=tol / WITNESS_MARGIN).coef
        except ConvergenceError as error:
            best = error.solution.coef
        if not passes(best):
            raise Unsuitable(NO_ANSWER_PASSES)

    def certify(self, problem: Problem, answer: Answer, tol: float) -> Certificate:
        """The dual of a variant has no one shape, so a solver's is of no use."""
        return self._judge(problem).certify(answer.coef.reshape(len(problem.blocks), -1), tol, answer.intercept)

    def error(self, problem: Problem, answer: Answer, certificate: Certificate) -> float:
        suboptimality = self.suboptimality(problem, answer, certificate)
        return suboptimality if suboptimality > 0 else certificate.gap

    def suboptimality(self, problem: Problem, answer: Answer, certificate: Certificate) -> float:
        """A variant's objective may be negative."""
        objective, best = certificate.objective, self._judge(problem).judge.optimum.upper
        return (objective - best) / max(abs(objective), abs(best)) if best < objective < np.inf else 0.0

    def _judge(self, problem: Problem) -> VariantJudge:
        if problem not in self._judges:
            try:
                self._judges = {problem: VariantJudge(problem, self.variant)}
            except ModelError as error:
                raise Unsuitable("the variant cannot be stated", f"On {problem}: {error}") from error
        return self._judges[problem]


Truth = PlainTruth | VariantTruth


def ground_truth(variant: Variant | None) -> Truth:
    return PlainTruth() if variant is None else VariantTruth(variant)


@np.errstate(all="ignore")  # A solver that diverges may overflow it.
def _beaten_by(problem: Problem, answer: Answer, better: np.ndarray) -> float:
    objectives = _objective.objectives(problem, answer.coef, answer.intercept)
    best = _objective.objectives(problem, better.reshape(answer.coef.shape))
    if not np.isfinite(objectives).all():
        return np.inf
    return float(((objectives - best) / np.where(objectives > 0, objectives, np.inf)).max())
