"""One group's problem as a cone program, for the lower bounds that have no formula. CVXPY has no part in it.

Each cost is rounded down, and so is √W, so the program's optimum is at most the problem's.
"""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from bgsc.reference._conic._cone_program import ConeProgram
from bgsc.reference._conic._cones import Cones
from bgsc.verification._certificates._arithmetic._norms import down
from bgsc.verification._certificates._terms._fit import Fit
from bgsc.verification._certificates._terms._penalty import Penalty

Rows: TypeAlias = sparse.csr_array  # affine functions of x, one to a row, with the constant in column 0


class Builder:
    """Collects variables with their costs, and rows that have to lie in cones."""

    def __init__(self, most: int) -> None:
        self._identity = sparse.eye_array(1 + most, format="csr")
        self.costs = np.zeros(0)
        self.curvatures = np.zeros(0)
        self.zero: list[Rows] = []
        self.nonnegative: list[Rows] = []
        self._second_order: list[Rows] = []
        self._sizes: list[int] = []
        self._power: list[Rows] = []
        self._exponents: list[tuple[float, float]] = []

    def variables(self, count: int, costs: np.ndarray | float = 0, curvatures: np.ndarray | float = 0) -> Rows:
        """Each adds cost·x + ½·curvature·x² to the objective."""
        first = 1 + len(self.costs)
        self.costs = np.append(self.costs, np.broadcast_to(costs, count))
        self.curvatures = np.append(self.curvatures, np.broadcast_to(curvatures, count))
        return self._identity[first : first + count]

    def constants(self, values: np.ndarray) -> Rows:
        return sparse.csr_array(values[:, None]) @ self._identity[:1]

    def second_order(self, bounds: Rows, entries: Rows, labels: np.ndarray) -> None:
        """Each bound is at least the norm of the entries that have its label."""
        cones = np.append(np.arange(bounds.shape[0]), labels)
        self._second_order.append(sparse.vstack([bounds, entries], "csr")[np.argsort(cones, kind="stable")])
        self._sizes += np.bincount(cones).tolist()

    def power(self, u: Rows, v: Rows, w: Rows, alpha: float) -> None:
        """u^α·v^(1−α) ≥ |w|, row by row."""
        count = u.shape[0]
        self._power.append(sparse.vstack([u, v, w], "csr")[np.arange(3 * count).reshape(3, count).ravel("F")])
        self._exponents += [(alpha, 1 - alpha)] * count

    def program(self, coef: np.ndarray) -> ConeProgram:
        n = len(self.costs)
        rows = sparse.vstack([*self.zero, *self.nonnegative, *self._second_order, *self._power], "csr")
        rows.eliminate_zeros()
        zero, nonnegative = (sum(part.shape[0] for part in kind) for kind in (self.zero, self.nonnegative))
        is_rotated = np.zeros(len(self._sizes), dtype=bool)
        cones = Cones(zero, nonnegative, tuple(self._sizes), is_rotated, (), 0, tuple(self._exponents))
        P = sparse.csr_array(sparse.diags_array(self.curvatures))
        P.eliminate_zeros()
        b = rows[:, [0]].toarray().ravel()
        return ConeProgram(P, self.costs, 0, -rows[:, 1 : 1 + n], b, cones, np.ones(n, bool), np.zeros(n), coef, 0)


def cone_program(fit: Fit, penalty: Penalty, A: sparse.csr_array) -> ConeProgram:
    """Over the dictionary A, which is `fit.A` or its cut. Its first equations say what the observed residuals are."""
    problem = fit.problem
    lam = problem.lam or 1
    s = fit.X.shape[1]
    coef = np.arange(A.shape[1] * s).reshape(-1, s)
    reconstructed_entries = fit.X.size * len(penalty.w) * problem.reconstructed
    builder = Builder(most=4 * coef.size + fit.X.size + len(penalty.w) + 2 * reconstructed_entries)

    ridge = fit.by_column(problem.ridge[problem.blocks], 0)
    C = builder.variables(coef.size, curvatures=down(lam * ridge).repeat(s))
    builder.nonnegative.append(C[coef[fit.is_nonnegative & ~fit.is_excluded].ravel()])
    _add_fit(builder, fit, sparse.kron(A, sparse.eye_array(s), "csr") @ C)

    by_part = coef.reshape(fit.parts, -1, s)[:, penalty.atoms]
    has_l1 = penalty.tau[:, 0] > 0
    _moduli(builder, C[by_part[:, has_l1].ravel()], fit.parts, down(lam * penalty.tau[has_l1, 0]).repeat(s))
    for b in np.flatnonzero(penalty.w).tolist():
        columns = penalty.columns_of(b)
        block = C[coef[columns].ravel()]
        if problem.reconstructed:
            block = sparse.kron(A[:, columns], sparse.eye_array(s), "csr") @ block
        _add_norm(builder, block, fit.parts, problem.p, down(lam * penalty.w[b]))
    return builder.program(coef).fixing(coef[fit.is_excluded], 0)


def _add_fit(builder: Builder, fit: Fit, AC: Rows) -> None:
    problem = fit.problem
    observed = np.flatnonzero(fit.W)
    W = fit.W.ravel()[observed]
    residual = builder.constants(fit.X.ravel()[observed]) - AC[observed]
    if not (problem.lam or problem.max_residual):
        # A row that no atom reaches may hold the rounding of X. Leaving it out can only lower the optimum.
        builder.zero.append(sparse.diags_array(np.sign(np.diff(AC[observed].indptr)), dtype=float) @ residual)
        return
    R = builder.variables(len(W), curvatures=W if problem.lam else 0)
    builder.zero.append(residual - R)
    if problem.max_residual:
        weighted = sparse.diags_array(down(np.sqrt(W))) @ R
        builder.second_order(builder.constants(np.array([problem.max_residual])), weighted, np.zeros(len(W), int))


def _moduli(builder: Builder, entries: Rows, parts: int, costs: np.ndarray | float) -> Rows:
    """Variables that bound the moduli of entries whose real parts come first."""
    count = entries.shape[0] // parts
    bounds = builder.variables(count, costs)
    builder.second_order(bounds, entries, np.tile(np.arange(count), parts))
    return bounds


def _add_norm(builder: Builder, entries: Rows, parts: int, p: float, cost: np.ndarray) -> None:
    """Add cost·‖entries‖_p to the objective."""
    if p == 2:
        builder.second_order(builder.variables(1, cost), entries, np.zeros(entries.shape[0], int))
        return
    moduli = _moduli(builder, entries, parts, cost if p == 1 else 0)
    if p == 1:
        return
    count = moduli.shape[0]
    norm = builder.variables(1, cost)
    for_each = norm[np.zeros(count, int)]
    if p == np.inf:
        builder.nonnegative.append(for_each - moduli)
    else:  # Σ|u|^p ≤ t^p, as shares of t that each bound |u|^p/t^(p−1)
        shares = builder.variables(count)
        builder.power(shares, for_each, moduli, 1 / p)
        builder.nonnegative.append(norm - sparse.csr_array(np.ones((1, count))) @ shares)
