"""Judge the values that a CVXPY program holds."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from bgsc import InputError
from bgsc._arguments import _inputs
from bgsc.reference._written._program import Written
from bgsc.reference._written._unknown import Unknown, value_of
from bgsc.verification._certificates._certificate import Certificate
from bgsc.verification._certificates._conic._judge import ConicJudge, kept_judge


def certify_program(program: cp.Problem, *, tol: float = 1e-6) -> Certificate:
    """Decide whether the current values of a convex CVXPY problem's variables are optimal, to a relative `tol`.

    Call it after `program.solve()` with any solver, or after setting each `.value` yourself.

    - Pass: a dual point is within `tol` of the objective, and no constraint is exceeded by more than `tol` times the
      size of its terms.
    - Fail: a feasible point is better by more than `tol`, or a constraint is exceeded by more than that.
    - Undecided: neither was proved.

    Args:
        program: A `cvxpy.Problem`, which may minimise or maximise. Its parameters are taken at their current values. It
            is not modified.
        tol: The largest relative gap, and the largest relative excess over a constraint, that pass.

    Returns:
        A `Certificate`, which is true only on a pass. On a fail, its `better` maps each variable to its value at a
        feasible point.

    Raises:
        InputError: The program is not convex, or a variable or a parameter has no value.
    """
    if not isinstance(program, cp.Problem):
        raise InputError(f"program must be a cvxpy.Problem, not {type(program).__name__}.")
    tol = _inputs.tolerance(tol)
    written = Written(program, "program", first=program.variables())
    variables = [variable for variable in program.variables() if variable.id not in written.inner]
    if not written.places(variables).size:
        raise InputError("The program has no variables, so there is no answer to judge.")
    numbers = np.concatenate([_numbers(written.unknowns[variable.id], tol) for variable in variables])
    judge = kept_judge(program, written, lambda: ConicJudge(written))
    certificate = judge.certify(written.places(variables), numbers, tol)
    if certificate.better is None:
        return certificate
    values = written.values(certificate.better)
    return replace(certificate, better={variable: values[variable.id] for variable in variables})


def _numbers(unknown: Unknown, tol: float) -> np.ndarray:
    name, value = unknown.variable.name(), value_of(unknown.variable)
    if value is None:
        raise InputError(f"The variable {name} has no value. Solve the program first, and check that it is feasible.")
    if not np.isfinite(value).all():
        raise InputError(f"The variable {name} holds NaN or infinity.")
    numbers = unknown.to_numbers(value)
    if np.abs(unknown.to_value(numbers) - value).max(initial=0) > tol * np.abs(value).max(initial=0):
        raise InputError(f"The value of {name} lacks the symmetry or the zeros that its attributes ask for.")
    return numbers
