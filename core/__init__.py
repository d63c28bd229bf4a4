"""Block- and group-sparse coding (the group lasso and its relatives).

State a `Problem`, solve it with `bgsc.fast` or `bgsc.reference`, and check any answer with `bgsc.verification`.
`bgsc.learning` has scikit-learn estimators.
"""

from bgsc._errors import ConvergenceError, CostWarning, IllPosedWarning, InfeasibleError, InputError
from bgsc._problem import Problem
from bgsc._solution import Solution

__all__ = ["ConvergenceError", "CostWarning", "IllPosedWarning", "InfeasibleError", "InputError", "Problem", "Solution"]
