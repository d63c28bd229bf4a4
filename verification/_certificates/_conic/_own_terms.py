"""Hold a constraint against the answer's own terms too.

Sizes are measured at the solver's optimum. Where that is not unique, or a variable costs almost nothing, they can be
far larger than anything in the answer, and would excuse a plain violation.
"""

import cvxpy as cp
import numpy as np

from bgsc.reference._written import _values
from bgsc.reference._written._program import Written
from bgsc.verification._certificates._certificate import Verdict

MUCH_SMALLER = 0.1
NOT_ZERO = 0.01  # of its magnitude. If the optimum has no such entry in a variable, the answer's may be only noise.


def objection(
    written: Written, z: np.ndarray, optimum: np.ndarray, magnitudes: np.ndarray, among: list[int], tol: float
) -> tuple[Verdict, str] | None:
    """To a pass for z, from the constraints `among`. It is a fail if one is affine and its constant sets a scale."""
    largest = _by_variable(written, np.abs(z))
    if (largest >= MUCH_SMALLER * magnitudes).all():
        return None
    capped = np.minimum(magnitudes, largest)
    is_scaled = _by_variable(written, np.abs(optimum) > NOT_ZERO * magnitudes)
    sure_sizes = _values.term_sizes(written, z, np.where(is_scaled, capped, magnitudes))
    least_sizes = _values.term_sizes(written, z, capped)
    doubt: tuple[Verdict, str] | None = None
    for index in among:
        constraint = written.constraints[index]
        excess, has_constant = _excess(written, constraint, z), _excess(written, constraint, 0 * z, signed=True) != 0
        sure, least = (tol * _size(constraint, sizes[index]) for sizes in (sure_sizes, least_sizes))
        reason = f"In the {written.noun}, {written.name(index)} is exceeded by {np.max(excess):.3g}"
        if ((excess > sure) & has_constant).any() and all(side.is_affine() for side in constraint.args):
            return "fail", f"{reason}."
        if (excess > np.where(has_constant, least, sure)).any():
            doubt = (
                "undecided",
                f"{reason}. That is large for this answer, but not for other points of equal objective.",
            )
    return doubt


def _by_variable(written: Written, values: np.ndarray) -> np.ndarray:
    """For each number, the largest in its variable."""
    sizes = np.array([variable.size for variable in written.variables])
    return np.maximum.reduceat(values, np.cumsum(sizes) - sizes).repeat(sizes)


def _excess(written: Written, constraint: cp.Constraint, z: np.ndarray, signed: bool = False) -> np.ndarray:
    """Of each entry, or of a whole cone. If `signed` it is that of a met inequality too. NaN counts as 0."""
    written.move_to(z)
    if isinstance(constraint, _values.ENTRYWISE):
        excess = np.abs(_values.evaluated(constraint.expr)) if signed else _values.entrywise_excess(constraint)
    else:  # For the other cones CVXPY would call a solver.
        excess = np.max(constraint.violation()) if isinstance(constraint, cp.SOC | cp.PSD) else np.zeros(())
    return np.nan_to_num(excess)


def _size(constraint: cp.Constraint, sizes: list[np.ndarray]) -> np.ndarray | float:
    return sizes[0] if isinstance(constraint, _values.ENTRYWISE) else max(size.max() for size in sizes)
