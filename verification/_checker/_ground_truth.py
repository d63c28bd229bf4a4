"""What an answer is held against: the plain problem, or the user's variant of it."""

import numpy as np

from bgsc import ConvergenceError, Problem, reference
from bgsc.reference._variant import Variant, VariantError
from bgsc.verification._certificates._certificate import Certificate
from bgsc.verification._certificates._certify import WITNESS_MARGIN, certify
from bgsc.verification._certificates._conic._judge import VariantJudge
from bgsc.verification._checker._answer import Answer, for_a_judge
from bgsc.verification._checker._objective import objective
from bgsc.verification._checker._search import Unsuitable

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

    def better_objective(self, problem: Problem, better: np.ndarray) -> float:
        return objective(problem, better)


class VariantTruth:
    """Nothing is known of a variant when its problems are generated, so each is asked whether it is a fair one."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self._judges: dict[Problem, VariantJudge] = {}  # only that of the current problem

    def require_solvable(self, problem: Problem) -> None:
        status = self._judge(problem).status()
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

    def better_objective(self, problem: Problem, better: np.ndarray) -> float:
        return self._judge(problem).upper

    def _judge(self, problem: Problem) -> VariantJudge:
        if problem not in self._judges:
            try:
                self._judges = {problem: VariantJudge(problem, self.variant)}
            except VariantError as error:
                raise Unsuitable("the variant cannot be stated", f"On {problem}: {error}") from error
        return self._judges[problem]


def ground_truth(variant: Variant | None) -> PlainTruth | VariantTruth:
    return PlainTruth() if variant is None else VariantTruth(variant)
