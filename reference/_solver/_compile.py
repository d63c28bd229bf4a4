"""Have CVXPY compile a program, in memory that is linear in its size, unless it cannot fit."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from scipy import sparse

from bgsc._system._memory import require_memory

MAX_SMALL_VARIABLES = 2000  # CVXPY's default compiler is faster, but its memory can grow as the square of their number.
LEAST_BYTES_PER_ENTRY = 150  # of the program's matrix, over all the copies that CVXPY and a solver make


def problem_data(program: cp.Problem, solver: str, **options: Any) -> tuple[Any, Any, Any]:
    """The solver's data, the chain of reductions that made it, and what inverts them."""
    entries = _product_entries(program)
    require_memory(LEAST_BYTES_PER_ENTRY * entries, f"The reference's program, whose matrix has {entries:,} entries,")
    is_small = sum(variable.size for variable in program.variables()) < MAX_SMALL_VARIABLES
    return program.get_problem_data(solver, canon_backend=None if is_small else "COO", **options)


def _product_entries(program: cp.Problem) -> int:
    """The non-zeros that its largest product, such as DC, puts in the matrix: those of D, once for each signal."""
    largest = 0
    nodes: list[Any] = [program.objective, *program.constraints]
    seen: set[int] = set()  # The groups share expressions.
    while nodes:
        node = nodes.pop()
        nodes += [argument for argument in node.args if id(argument) not in seen]
        seen.update(map(id, node.args))
        if type(node) is MulExpression and isinstance(node.args[0], cp.Constant) and not node.is_constant():
            M: Any = node.args[0].value
            nonzeros = M.count_nonzero() if sparse.issparse(M) else np.count_nonzero(M)
            largest = max(largest, int(nonzeros) * node.args[1].size // M.shape[-1])
    return largest
