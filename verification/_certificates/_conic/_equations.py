"""Prove that a sparse linear system has an exact solution near a given point, and enclose one.

Most equations of a cone program have an unknown to themselves, and are solved for it by substitution. The rest, the
core, are solved by an approximate right inverse, whose error is bounded.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from bgsc.verification._certificates._arithmetic._balls import (
    INFLATION,
    UNIT_ROUNDOFF,
    Ball,
    distance_from_identity,
    matmul,
    solve_near_identity,
)
from bgsc.verification._certificates._conic._sums import absolute_product, residual

LEAST_PIVOT = 1e-3  # of the largest term in its equation: a smaller one would turn rounding errors into long steps
ROUNDING = 64 * UNIT_ROUNDOFF  # of an equation's terms: within this it may follow from the others, with a caveat
MAX_CORE_ENTRIES = 5 * 10**7  # it is dense
REFINEMENTS = 2


class Pivots(NamedTuple):
    """Equations that each have an unknown of their own, with its coefficient."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Enclosure(NamedTuple):
    """`ball` holds an exact solution. If `omits_equations`, some of the equations hold only to within rounding."""

    ball: Ball
    omits_equations: bool


def enclose(M: sparse.csr_array, rhs: np.ndarray, v: np.ndarray, units: np.ndarray) -> Enclosure | None:
    """A solution of Mv = rhs near v. `units` are the sizes of the unknowns, and those of size 0 keep their values."""
    stages, core_rows = _pivots(M, units)
    if len(core_rows) * len(v) > MAX_CORE_ENTRIES:
        return None
    core = Core(M[core_rows].toarray(), units)
    backwards = [(pivots, M[pivots.rows]) for pivots in reversed(stages)]

    for _ in range(REFINEMENTS if len(core_rows) else 1):
        error = residual(rhs, M, Ball.exact(v))
        step = core.solve(error[core_rows]).centre
        for pivots, equations in backwards:
            step[pivots.columns] = (error.centre[pivots.rows] - equations @ step) / pivots.values
        v = v + step

    error = residual(rhs, M, Ball.exact(v))
    radius = core.solve(error[core_rows]).largest()
    for pivots, equations in backwards:
        terms = error[pivots.rows].largest() + absolute_product(equations, radius)
        radius[pivots.columns] = np.nextafter(terms / np.abs(pivots.values) * INFLATION, np.where(terms, np.inf, 0))

    dependent = core_rows[core.dependent]
    left_over = error[dependent].largest()
    moved = M[dependent].toarray() * (units > 0)
    if not (left_over.any() or moved[:, radius != 0].any()):
        return Enclosure(Ball(v, radius), omits_equations=False)
    terms = np.abs(rhs[dependent]) + abs(M[dependent]) @ np.abs(v)
    holds = (left_over <= ROUNDING * terms * moved.any(axis=1)).all()
    return Enclosure(Ball(v, radius), omits_equations=True) if holds and core.has_true_rank() else None


def _pivots(M: sparse.csr_array, units: np.ndarray) -> tuple[list[Pivots], np.ndarray]:
    """Stages of pivots, and the rows that are left. No pivot occurs in a later stage or in those rows."""
    entries = M.tocoo()
    sizes = np.abs(entries.data) * units[entries.col]
    largest = np.zeros(M.shape[0])
    np.maximum.at(largest, entries.row, sizes)
    is_large = sizes > LEAST_PIVOT * largest[entries.row]

    stages: list[Pivots] = []
    is_left = np.ones(M.shape[0], dtype=bool)
    while True:
        is_live = is_left[entries.row]
        occurrences = np.bincount(entries.col[is_live], minlength=M.shape[1])
        candidates = np.flatnonzero(is_live & is_large & (occurrences[entries.col] == 1))
        if not candidates.size:
            return stages, np.flatnonzero(is_left)
        candidates = candidates[np.argsort(-sizes[candidates], kind="stable")]
        rows, best = np.unique(entries.row[candidates], return_index=True)
        stages.append(Pivots(rows, entries.col[candidates[best]], entries.data[candidates[best]]))
        is_left[rows] = False


class Core:
    """Dense equations, with a right inverse of those that are independent."""

    def __init__(self, M: np.ndarray, units: np.ndarray) -> None:
        self.M = M * (units > 0)
        self.row_scales = _inverse_norms(M * units, axis=1)
        Q, R, order = _pivoted_qr((M * units).T * self.row_scales)
        rank = len(R)
        self.independent = order[:rank]
        self.dependent = order[rank:]
        self.inverse = units[:, None] * linalg.solve_triangular(R, Q.T, check_finite=False).T
        product = matmul(M[self.independent], self.inverse) * self.row_scales[self.independent, None]
        self.distance = distance_from_identity(product)

    def has_true_rank(self) -> bool:
        """Whether as many equations are dependent with columns of unit norm, and not only in the solver's units."""
        balanced = self.M * self.row_scales[:, None]
        balanced *= _inverse_norms(balanced, axis=0)
        _, R, _ = _pivoted_qr(balanced.T * _inverse_norms(balanced, axis=1))
        return len(R) <= len(self.independent)

    def solve(self, rhs: Ball) -> Ball:
        """With S the row scales and G the inverse, SMG is near I, and G(SMG)⁻¹S·rhs is an exact solution."""
        scaled = (rhs * self.row_scales)[self.independent, None]
        return matmul(self.inverse, solve_near_identity(self.distance, scaled))[:, 0]


def _pivoted_qr(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Q and R for the unit columns that are independent, which come first in the order."""
    Q, R, order = linalg.qr(columns, mode="economic", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.minimum.accumulate(np.abs(R.diagonal())) > ROUNDING)
    return Q[:, :rank], R[:rank, :rank], order


def _inverse_norms(M: np.ndarray, axis: int) -> np.ndarray:
    norms = np.linalg.norm(M, axis=axis)
    return 1 / np.where(norms > 0, norms, 1)
