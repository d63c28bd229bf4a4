"""The problems that the reference takes."""

from bgsc._errors import InputError
from bgsc._fields import PLAIN, require_known
from bgsc._problem import Problem, require_problem

SQUARES_FIELDS = (*PLAIN, "l1", "ridge", "nonnegative", "intercept", "fit_weights", "complex")
KNOWN_FIELDS = (*SQUARES_FIELDS, "offset", "logistic", "multinomial", "poisson")
MAX_ENTRIES = 2 * 10**7  # rows × atoms × signals: the non-zeros of D′, and of the matrix that CVXPY builds


def require_supported(problem: Problem) -> None:
    require_problem(problem)
    require_known(problem, KNOWN_FIELDS, "The reference", "Use fast.solve.")
    if (entries := len(problem.blocks) * problem.X.size) > MAX_ENTRIES:
        raise InputError(
            f"The problem is too large for the reference and the lift: rows × atoms × signals is {entries:,}, and "
            f"the limit is {MAX_ENTRIES:,}. Take fewer signals at a time, or use fast.solve."
        )
