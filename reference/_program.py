"""The paper's programs, as CVXPY expressions."""

import warnings
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc import _inputs
from bgsc._errors import IllPosedWarning
from bgsc._partition import members, members_by_size
from bgsc._problem import Problem
from bgsc.reference._lift import lift_arrays
from bgsc.reference._limits import require_small
from bgsc.reference._presolve import PresolvedDictionary, PresolvedGroup


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulation:
    """The pieces of a program. It is solved by `cp.Problem(cp.Minimize(objective), constraints).solve()`.

    Attributes:
        coef: C, atoms × signals, or one entry per atom when X is 1-D.
        residual: X − DC, shaped as X.
        penalty: Ω(C), summed over groups, without λ.
        objective: ½‖residual‖² + λ·penalty in the penalised form, and the penalty in the others.
        constraints: The fit of the exact and bounded forms, and zeros for excluded blocks.
    """

    coef: cp.Expression
    residual: cp.Expression
    penalty: cp.Expression
    objective: cp.Expression
    constraints: list[cp.Constraint]


def formulate(problem: Problem, *, lifted: bool = False) -> Formulation:
    """P_ℓ1,p (Eq. 3) or P′_ℓ1,p (Eq. 7), in the problem's own units. If `lifted`, they are Eq. 4 and 6, over D′."""
    require_small(problem)
    terms = _lifted_terms if _inputs.flag("lifted", lifted) else _matrix_terms
    dictionary = PresolvedDictionary(problem)
    if dictionary.unclear:
        warnings.warn(IllPosedWarning(), stacklevel=2)
    C, R, Omega = terms(problem, dictionary.cut())

    objective, constraints = Omega, []
    if problem.lam is not None:
        objective = cp.sum_squares(R) / 2 + problem.lam * Omega
    elif problem.max_residual:
        misfit = _misfit(dictionary, R)
        constraints += [cp.norm(misfit[:, group], "fro") <= problem.max_residual for group in members(problem.groups)]
    else:
        constraints += [-_misfit(dictionary, R) == 0]  # DC = X, so that Θ is minus its dual value
    if (excluded := np.flatnonzero(np.isinf(problem.weights)[problem.blocks])).size:
        constraints += [C[excluded] == 0]

    if problem.X.ndim == 1:
        C, R = C[:, 0], R[:, 0]
    return Formulation(coef=C, residual=R, penalty=Omega, objective=objective, constraints=constraints)


def penalty(C: Any, blocks: np.ndarray, weights: np.ndarray, p: float, D: Any = None, approx: bool = False) -> Any:
    """Ω(C) for one group: Σ_b w_b ‖C_b‖_p, or Σ_b w_b ‖D_b C_b‖_p if D is given."""
    Omega = cp.Constant(0.0)
    for labels, atoms in members_by_size(blocks):  # Blocks of one size share an expression, which compiles faster.
        counted = (weights[labels] > 0) & (weights[labels] < np.inf)
        if counted.any():
            rows = atoms[counted].ravel()
            parts = C if np.array_equal(rows, np.arange(C.shape[0])) else C[rows]  # An index is slow to compile.
            if D is not None:
                parts = sparse.block_diag([sparse.coo_array(D[:, block]) for block in atoms[counted]], "csr") @ parts
            Omega += weights[labels[counted]] @ entrywise_norms(parts, counted.sum(), p, approx)
    return Omega


def entrywise_norms(stack: Any, count: int, p: Any, approx: bool = False) -> Any:
    """The p-norms of `count` matrices, stacked one on another. Each is flattened first: these are not operator norms.

    With `approx`, CVXPY replaces p by a nearby fraction, and needs no power cones.
    """
    rows = cp.reshape(stack, (count, stack.size // count), order="C")
    if p in (1, 2, np.inf):
        return cp.norm(rows, p, axis=1)
    return cp.hstack([cp.pnorm(rows[i], p, max_denom=2**20, approx=approx) for i in range(count)])


def _matrix_terms(problem: Problem, D: np.ndarray) -> tuple[Any, Any, Any]:
    """C, X − DC and Ω(C)."""
    X = problem.X.reshape(len(problem.D), -1)
    C = cp.Variable((D.shape[1], X.shape[1]), name="C")
    Omega = sum(
        penalty(C[:, group], problem.blocks, problem.weights, problem.p, D if problem.reconstructed else None)
        for group in members(problem.groups)
    )
    return C, X - D @ C, Omega


def _lifted_terms(problem: Problem, D: np.ndarray) -> tuple[Any, Any, Any]:
    """The same from each group's c′, x′ − D′c′ and Ω(c′), laid out as matrices again."""
    X = problem.X.reshape(len(problem.D), -1)
    C, R, Omega = [], [], 0
    for group in members(problem.groups):
        lift = lift_arrays(D, X[:, group], problem.blocks)
        c = cp.Variable(len(lift.blocks))
        Omega += penalty(c, lift.blocks, problem.weights, problem.p, lift.D if problem.reconstructed else None)
        C.append(cp.reshape(c, (D.shape[1], len(group)), order="C"))
        R.append(cp.reshape(lift.x - lift.D @ c, (len(D), len(group)), order="F"))
    order = np.argsort(np.argsort(problem.groups, kind="stable"))
    return cp.hstack(C)[:, order], cp.hstack(R)[:, order], Omega


def _misfit(dictionary: PresolvedDictionary, R: Any) -> Any:
    """What a constraint bounds: R, with DC projected onto the numerical range of D. So is X, if it must and may be."""
    if dictionary.spans_everything:
        return R
    problem = dictionary.problem
    X = problem.X.reshape(R.shape)
    outside = np.zeros(R.shape)
    for signals in members(problem.groups):
        group = PresolvedGroup(dictionary, X[:, signals])
        if group.reduced.max_residual or not group.feasible(tol=0):
            outside[:, signals] = group.outside
    basis = np.hstack([dictionary.free.basis.high, dictionary.rows])
    return basis @ (basis.T @ R) + outside
