"""An answer to a variant is one to its CVXPY program, in which only the coefficients and the intercept are given."""

from dataclasses import replace

import numpy as np

from bgsc import Problem
from bgsc.reference._variant import Variant, state, state_as_given
from bgsc.reference._written._errors import ModelError
from bgsc.verification._certificates._certificate import BLOCK_TRUNCATED, Certificate
from bgsc.verification._certificates._conic._judge import ConicJudge, kept_judge
from bgsc.verification._certificates._optimum import Optimum

PROJECTED = "DC = X was imposed only within the numerical range of D, and in rounded coordinates."
USUAL_TOL = 1e-6  # at which the allowance for the fit has X's last places as well, as it does without a variant
NO_SIZE = 1e-100  # stands for 0, as when X is: any excess is then far too much


class VariantJudge:
    def __init__(self, problem: Problem, variant: Variant) -> None:
        self.problem = problem
        self.variant = variant
        self.stated = state(problem, variant)
        self.judge = kept_judge(problem, self.stated.written, self._new_judge)

    def certify(self, C: np.ndarray, tol: float, intercept: np.ndarray | None = None) -> Certificate:
        """An intercept that is not given is one of the variant's own variables, so the best one for C counts."""
        stated = self.stated
        certificate = self.judge.certify(*stated.numbers(C, intercept), tol)
        z = certificate.better
        if self._uses_excluded(C):
            witness = self.judge.optimum.primal
            z = None if witness is None else witness.x.centre[self.judge.program.z]
            certificate = replace(
                certificate, verdict="fail", reason="The answer uses an excluded block.", gap=np.inf, caveats=()
            )
        elif not certificate.reason.startswith("A constraint"):  # That is measured with the user's own D.
            changes = [BLOCK_TRUNCATED] * stated.is_truncated + [PROJECTED] * stated.is_projected
            certificate = replace(certificate, caveats=(*changes, *certificate.caveats))
        better = None if z is None else stated.answer(z)[0].reshape(-1, *self.problem.X.shape[1:])
        return replace(certificate, better=better)

    def _new_judge(self) -> ConicJudge:
        stated = as_given = self.stated
        if stated.is_truncated or stated.is_projected:
            as_given = state_as_given(stated, self.variant)
        first, second = stated.written, as_given.written
        if (first.size, len(first.constraints)) != (second.size, len(second.constraints)):
            raise ModelError("The variant gave programs of two shapes for one problem. Take every size from problem.")
        sizes = dict(zip(map(id, as_given.fits), self._sizes_of_fits(), strict=False))
        norms = {index: sizes[id(each)] for index, each in enumerate(as_given.program.constraints) if id(each) in sizes}
        return ConicJudge(first, second, norms)

    @np.errstate(all="ignore")
    def _sizes_of_fits(self) -> list[float]:
        """‖R₀‖, the residual of the unpenalised atoms and the intercept. A large mean in X then widens no allowance."""
        if self.problem.lam:
            return []
        remainder = Optimum(self.problem).remainder
        sizes = remainder.norm.upper + remainder.last_places.upper / USUAL_TOL
        return np.fmax(sizes if self.problem.max_residual else [np.linalg.norm(sizes)], NO_SIZE).tolist()

    def _uses_excluded(self, C: np.ndarray) -> bool:
        """Unless the variant has left out that constraint."""
        program, is_excluded = self.judge.program, np.isinf(self.problem.weights)[self.problem.blocks]
        return bool(C[is_excluded].any() and not program.free[program.z[self.stated.coef[is_excluded]]].any())
