"""The verdict on an answer to a variant, from bounds on the optimum and on the answer's objective."""

from functools import cached_property
from typing import Any

import numpy as np

from bgsc import Problem
from bgsc._problem import weights_by_entry
from bgsc.reference._conic._clarabel import Status
from bgsc.reference._conic._cone_program import ConeProgram, compiled, from_parts, to_parts
from bgsc.reference._variant import Stated, Variant, state, state_as_given
from bgsc.verification._certificates._certificate import BLOCK_CUT, DEPENDENT, Certificate, Verdict
from bgsc.verification._certificates._conic._answer import Answer
from bgsc.verification._certificates._conic._bounds import ConicBounds
from bgsc.verification._certificates._conic._excess import excess_program

PROJECTED = "DC = X was asked only within the numerical range of D, in coordinates that are rounded."
REPAIRED = "The objective could not be bounded at the answer itself, so it was judged at a feasible point next to it."
LEAST_COEF_SIZE = 0.01  # of a coefficient's unit, which stands for its size where the optimum is near zero
EXACT_FIT = 1e-13  # of ‖√W∘X‖: a smaller residual may be only the rounding of the coefficients


class VariantJudge:
    """Judges any number of answers to one problem, and keeps its bounds on the optimum between them."""

    def __init__(self, problem: Problem, variant: Variant) -> None:
        self.problem = problem
        self.stated = state(problem, variant)
        is_changed = self.stated.is_cut or self.stated.is_projected
        self.as_given = state_as_given(problem, variant) if is_changed else self.stated
        self.program = _compiled(self.stated, self.stated.program.constraints)
        with np.errstate(all="ignore"):
            self.optimum = ConicBounds(self.program)

    @property
    def upper(self) -> float:
        return self.optimum.upper

    def status(self) -> Status:
        """What the solver finds of the variant. That it is infeasible or unbounded is not proved."""
        optimum = self.optimum
        with np.errstate(all="ignore"):
            while optimum.can_tighten and (optimum.primal is None or optimum.solver.last is None):
                optimum.tighten()
        return optimum.solver.status

    def certify(self, C: np.ndarray, tol: float, intercept: np.ndarray | None = None) -> Certificate:
        """An intercept that is not given is one of the variant's own variables, so the best one for C counts."""
        self.status()
        dtype = complex if self.problem._is_complex else float
        C = to_parts(C.astype(dtype))
        mu = None if intercept is None else to_parts(np.reshape(intercept, (-1, 1)).astype(dtype))
        with np.errstate(all="ignore"):
            value_program = self._value_program if mu is None else self._value_program_at_intercept
            answer = Answer(self.optimum, value_program, self._excess_program, C, mu, self._coef_size, tol)
            verdict, reason = self._decide(answer)
            return self._certificate(answer, verdict, reason)

    @cached_property
    def _value_program(self) -> ConeProgram:
        """With the coefficients fixed, its optimum is their objective: the least over the variant's own variables."""
        stated = self.as_given
        own = [each for each in stated.program.constraints if not stated.is_fit(each)]
        if _ids(stated.pieces.intercept) & _ids(stated.program.objective, *own):
            return self._without_constraints_on(stated.pieces.coef)
        return self._value_program_at_intercept  # It changes only the excess over the constraints on the fit.

    @cached_property
    def _value_program_at_intercept(self) -> ConeProgram:
        return self._without_constraints_on(self.as_given.pieces.coef, self.as_given.pieces.intercept)

    def _without_constraints_on(self, *fixed: Any) -> ConeProgram:
        """Constraints on these alone are for the excess to judge."""
        stated = self.as_given
        kept = [each for each in stated.program.constraints if _ids(each) - _ids(*fixed)]
        is_same = stated is self.stated and len(kept) == len(stated.program.constraints)
        return self.program if is_same and self.program.free.all() else _compiled(stated, kept)

    @cached_property
    def _excess_program(self) -> ConeProgram | None:
        return excess_program(self.as_given, self._coef_size) if self.as_given.program.constraints else None

    @cached_property
    def _coef_size(self) -> float:
        """The root mean square of the optimum's coefficients."""
        solver = self.optimum.solver
        unit = np.median(solver.units.columns[self.program.coef])
        optimum = np.zeros(1) if solver.last is None else solver.last.x[self.program.coef]
        return float(max(np.sqrt(np.mean(optimum**2)), LEAST_COEF_SIZE * unit))

    def _decide(self, answer: Answer) -> tuple[Verdict, str]:
        if self._uses_excluded(answer.C):
            return "fail", "It uses an excluded block."
        answer.tighten_until_decided()
        if answer.breaks_constraint():
            return "fail", f"A constraint is exceeded by {answer.gap():.3g} of the size of its terms."
        if answer.is_beaten() and not self._fits_to_rounding(answer.C, answer.mu):
            return "fail", f"The objective is {answer.lower():.10g}, and a feasible point has {self.upper:.10g}."
        if answer.gap() <= answer.tol:
            return "pass", f"A conic dual point proves it to be within {answer.gap():.1e} of the optimum."
        if self.optimum.solver.status != "solvable":
            return "undecided", f"The variant seems to be {self.optimum.solver.status} on this problem."
        if self.optimum.primal is None:
            return "undecided", "No point was proved feasible. Loosen the constraints, so that they leave an interior."
        return "undecided", (
            f"The objective is between {answer.lower():.10g} and {answer.upper():.10g}, with or without repair, and "
            f"the optimum is only known to lie between {self.optimum.lower:.10g} and {self.upper:.10g}."
        )

    def _uses_excluded(self, C: np.ndarray) -> bool:
        is_excluded = np.isinf(self.problem.weights)[self.problem.blocks]
        return bool(C[is_excluded].any() and not self.program.free[self.program.coef[is_excluded]].any())

    def _fits_to_rounding(self, C: np.ndarray, mu: np.ndarray | None) -> bool:
        """Where free atoms or the intercept fit X, the optimum may be zero, and no floats are within tol of that."""
        problem = self.problem
        has_cost = (problem.weights + problem.ridge)[problem.blocks] + problem.l1 > 0
        if self.optimum.lower > 0 or self.upper < 0 or C[has_cost].any():
            return False
        W = weights_by_entry(problem)
        X = problem.X.reshape(W.shape)
        R = X - problem.D @ from_parts(C, problem._is_complex)
        if problem.intercept:
            R = R - (np.average(R, axis=0, weights=W) if mu is None else from_parts(mu, problem._is_complex).T)
        return bool(np.linalg.norm(np.sqrt(W) * R) < EXACT_FIT * np.linalg.norm(np.sqrt(W) * X))

    def _certificate(self, answer: Answer, verdict: Verdict, reason: str) -> Certificate:
        optimum = self.optimum
        applies = {
            BLOCK_CUT: self.stated.is_cut,
            PROJECTED: self.stated.is_projected,
            DEPENDENT: answer.is_cut(),
            REPAIRED: not answer.has_value(),
        }
        is_as_given = self._uses_excluded(answer.C) or (answer.breaks_constraint() and not answer.is_cut())
        better = None
        if verdict == "fail" and optimum.primal is not None:
            better = from_parts(optimum.primal.x.centre[self.program.coef], self.problem._is_complex)
            better = better.reshape(-1, *self.problem.X.shape[1:])
        return Certificate(
            verdict=verdict,
            reason=reason,
            objective=answer.objective(),
            gap=np.inf if self._uses_excluded(answer.C) else answer.gap(),
            dual=np.zeros(len(self.program.b)) if optimum.dual is None else optimum.dual.in_cone.centre,
            better=better,
            evidence="conic",
            caveats=() if is_as_given else tuple(caveat for caveat, is_needed in applies.items() if is_needed),
        )


def _ids(*expressions: Any) -> set[int]:
    return {variable.id for each in expressions for variable in each.variables()}


def _compiled(stated: Stated, constraints: list) -> ConeProgram:
    return compiled(stated.program.objective.expr, constraints, stated.pieces.coef, stated.pieces.intercept)
