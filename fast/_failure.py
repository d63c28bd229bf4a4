"""Explain why a solve missed its tolerance. Rounding is blamed only if it is large enough to be the cause."""

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc._operator import size_of_terms
from bgsc._problem import Problem
from bgsc._solution import Solution
from bgsc.fast._assemble import Assembly
from bgsc.fast._gap._gap import RESIDUAL_HEADROOM


def explain_miss(assembly: Assembly, tol: float, max_iter: int | None) -> str:
    """The message of a `ConvergenceError`."""
    problem, solution, group = assembly.model.problem, assembly.solution(), int(assembly.gaps().argmax())
    if assembly.is_lost_to_rounding[group]:
        return (
            f"The optimum of group {group} was found, but once its coefficients are rounded to double precision they "
            f"have a relative gap of {solution.gap:.2g}, not tol={tol:g}. Raise tol, subtract any large offset from X, "
            "or drop atoms that are nearly dependent."
        )
    miss = f"Group {group} reached a relative gap of {solution.gap:.2g}, not tol={tol:g}."
    if max_iter:
        return f"{miss} Raise max_iter or tol."
    if solution.gap <= RESIDUAL_HEADROOM * DOUBLE:
        return f"{miss} Rounding errors are of that size in double precision: raise tol."
    growth = _cancellation(problem, solution, group)
    if solution.gap <= RESIDUAL_HEADROOM * DOUBLE * growth:
        return (
            f"{miss} Rounding errors can explain that: the terms that are summed in DC are {growth:.2g} times the "
            "size of X, and mostly cancel. Raise tol, or give a larger lam or max_residual."
        )
    return f"{miss} Every method stopped short of that. Raise tol, or try reference.solve."


def _cancellation(problem: Problem, solution: Solution, group: int) -> float:
    """‖|D||C|‖/‖X‖ for one group, by which the rounding errors of its fit are magnified."""
    X, C = (array.reshape(len(array), -1)[:, problem.groups == group] for array in (problem.X, solution.coef))
    return float(np.linalg.norm(size_of_terms(problem._D, C)) / (np.linalg.norm(np.nan_to_num(X)) or 1))
