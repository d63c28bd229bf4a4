"""By how much coefficients exceed a variant's constraints, as the optimum of one more cone program."""

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from bgsc.reference._conic._cone_program import ConeProgram, compiled
from bgsc.reference._variant import Stated

NO_SIZE = 1e-100  # stands for 0, as when X is: any excess is then far too much
SAMPLES = 3  # of random coefficients, at which the size of a constraint's terms is measured


def excess_program(stated: Stated, coef_size: float) -> ConeProgram:
    """Minimise the largest ‖slack‖/size over the constraints, each relaxed by a slack of its own."""
    excess = cp.Variable(nonneg=True)
    constraints = []
    for constraint, size in zip(stated.program.constraints, term_sizes(stated, coef_size), strict=True):
        relaxed, slacks = _relaxed(constraint)
        constraints += [relaxed, cp.SOC(size * excess, cp.hstack([cp.vec(slack, order="F") for slack in slacks]))]
    return compiled(excess, constraints, stated.pieces.coef, stated.pieces.intercept)


def _relaxed(constraint: cp.Constraint) -> tuple[cp.Constraint, list[cp.Expression]]:
    if isinstance(constraint, Equality | Inequality):
        slack, parts = _slack(constraint.expr)
        return type(constraint)(constraint.expr, slack), parts
    slacks = [_slack(argument) for argument in constraint.args]
    arguments = [argument + slack for argument, (slack, _) in zip(constraint.args, slacks, strict=True)]
    return constraint.copy(arguments), [part for _, parts in slacks for part in parts]


def _slack(like: cp.Expression) -> tuple[cp.Expression, list[cp.Expression]]:
    """A variable of its shape and type, and the real variables that make it up."""
    real, imaginary = cp.Variable(like.shape), cp.Variable(like.shape)
    return (real + 1j * imaginary, [real, imaginary]) if like.is_complex() else (real, [real])


def term_sizes(stated: Stated, coef_size: float) -> np.ndarray:
    """For each constraint, the largest norm of either side: at zero, and with random variables of the optimum's size.

    The answer has no part in it, so that it cannot buy slack with large entries. For the problem's own constraint on
    the fit only zero counts, which gives ‖√W∘X‖ as without a variant.
    """
    constraints = stated.program.constraints
    rng = np.random.default_rng(0)
    norms = np.zeros((1 + SAMPLES, len(constraints)))
    for sample in range(1 + SAMPLES):
        for variable in stated.program.variables():
            variable.value = variable.project(bool(sample) * coef_size * rng.normal(size=variable.shape))
        norms[sample] = [max(map(_norm, constraint.args)) for constraint in constraints]
    is_fit = [stated.is_fit(constraint) for constraint in constraints]
    return np.fmax(np.where(is_fit, norms[0], norms.max(axis=0)), NO_SIZE)


def _norm(side: cp.Expression) -> float:
    """Of its finite entries."""
    value = np.asarray(cp.vec(side, order="F").value)
    return float(np.linalg.norm(value[np.isfinite(value)]))
