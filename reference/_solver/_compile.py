"""Have CVXPY compile a program, in memory that is linear in its size."""

from typing import Any

import cvxpy as cp

MAX_SMALL_VARIABLES = 2000  # CVXPY's default compiler is faster, but its memory can grow as the square of their number.


def problem_data(program: cp.Problem, solver: str, **options: Any) -> tuple[Any, Any, Any]:
    """The solver's data, the chain of reductions that made it, and what inverts them."""
    is_small = sum(variable.size for variable in program.variables()) < MAX_SMALL_VARIABLES
    return program.get_problem_data(solver, canon_backend=None if is_small else "COO", **options)
