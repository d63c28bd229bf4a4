"""Block- and group-sparse coding: the vocabulary that the solvers and the judges share."""

from bgsc._errors import ConvergenceError, CostWarning, IllPosedWarning, InfeasibleError, InputError
from bgsc._problem import Problem
from bgsc._solution import Solution

__all__ = ["ConvergenceError", "CostWarning", "IllPosedWarning", "InfeasibleError", "InputError", "Problem", "Solution"]
