"""The penalty Ω, as a CVXPY expression and as a number."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc._arguments._partition import members, members_by_size
from bgsc._problem import Problem
from bgsc.reference import _lift
from bgsc.reference._complex import as_real, moduli, product

MAX_DENOMINATOR = 2**20  # of the fraction that replaces p, when `approx` is set


@dataclass(frozen=True, eq=False)
class Penalty:
    """Ω(C) for one group: Σ_b w_b ‖C_b‖_p (Eq. 3), or Σ_b w_b ‖D_b C_b‖_p (Eq. 7) if `D` is given.

    The further terms add Σ_j τ_j‖c_j‖₁ + ½ Σ_j ρ_j‖c_j‖², where c_j is row j of C. `l1` holds τ and `ridge` holds ρ,
    with one entry per atom. `blocks` has each atom's block, and `weights` has each block's w.

    A block of weight 0 or ∞ adds no norm. With `approx`, CVXPY replaces p by a nearby fraction, which avoids power
    cones.
    """

    blocks: np.ndarray
    weights: np.ndarray
    p: float
    l1: np.ndarray
    ridge: np.ndarray
    D: Any = None
    approx: bool = False

    @classmethod
    def of(cls, problem: Problem, D: Any) -> "Penalty":
        """The problem's penalty, over the dictionary D."""
        ridge = problem.ridge[problem.blocks]
        return cls(problem.blocks, problem.weights, problem.p, problem.l1, ridge, D if problem.reconstructed else None)

    def take(self, atoms: np.ndarray) -> "Penalty":
        """The penalty as a function of these rows of C, with the other rows at zero."""
        labels, blocks = np.unique(self.blocks[atoms], return_inverse=True)
        D = None if self.D is None else self.D[:, atoms]
        return Penalty(blocks, self.weights[labels], self.p, self.l1[atoms], self.ridge[atoms], D)

    def lifted(self, s: int) -> "Penalty":
        """The penalty as a function of c′, for a group of s signals (Eq. 4 and 6)."""
        D = None if self.D is None else _lift.lifted_dictionary(self.D, s)
        blocks = _lift.lifted_blocks(self.blocks, s)
        return replace(self, blocks=blocks, D=D, l1=np.repeat(self.l1, s), ridge=np.repeat(self.ridge, s))

    def expression(self, C: cp.Expression) -> cp.Expression:
        """Ω(C). Blocks of one size share an expression, which compiles far faster than a sum over blocks."""
        Omega: Any = cp.Constant(0.0)
        for labels, atoms in members_by_size(self.blocks):
            penalised = self.penalised[labels]
            if penalised.any():
                norms = entrywise_norms(self._stack(C, atoms[penalised]), penalised.sum(), self.p, self.approx)
                Omega += self.weights[labels[penalised]] @ norms
        if (rows := np.flatnonzero(self.l1)).size:
            Omega += self.l1[rows] @ entrywise_norms(C[rows], len(rows), 1, self.approx)
        if (rows := np.flatnonzero(self.ridge)).size:
            Omega += cp.sum_squares(as_real(sparse.diags_array(np.sqrt(self.ridge[rows])) @ C[rows])) / 2
        return Omega

    def _stack(self, C: cp.Expression, atoms: np.ndarray) -> cp.Expression:
        """C_b or D_b C_b for several blocks of one size, stacked vertically. `atoms` has a row for each block."""
        rows = atoms.ravel()
        stack = C if np.array_equal(rows, np.arange(C.shape[0])) else C[rows]  # CVXPY is slow to compile indexing.
        if self.D is None:
            return stack
        return product(sparse.block_diag([sparse.coo_array(self.D[:, block]) for block in atoms], "csr"), stack)

    def value(self, C: np.ndarray) -> float:
        """Ω(C), in NumPy."""
        norms = self.block_norms(C, self.p)
        if self.D is not None:
            for b in np.flatnonzero(norms):
                norms[b] = p_norm(self.D[:, self.atoms[b]] @ C[self.atoms[b]], self.p)
        l1 = self.l1 @ p_norm(C, 1, axis=1)
        ridge = p_norm(np.sqrt(self.ridge)[:, None] * C, 2) ** 2 / 2
        return float(np.where(self.penalised, self.weights, 0) @ norms + l1 + ridge)

    def block_norms(self, M: np.ndarray, p: float) -> np.ndarray:
        """‖M_b‖_p for each block, where M has a row for each atom."""
        norms = np.zeros(len(self.weights))
        for labels, atoms in members_by_size(self.blocks) if len(M) else []:
            norms[labels] = p_norm(M[atoms].reshape(len(labels), -1), p, axis=1)
        return norms

    @cached_property
    def atoms(self) -> list[np.ndarray]:
        """The indices of each block's atoms."""
        return members(self.blocks)

    @cached_property
    def penalised(self) -> np.ndarray:
        """Whether each block's norm is part of Ω, which it is if 0 < w < ∞."""
        return (self.weights > 0) & np.isfinite(self.weights)


def entrywise_norms(stack: Any, count: int, p: Any, approx: bool) -> Any:
    """The p-norms of `count` matrices that are stacked vertically. They are entrywise norms, not operator norms."""
    rows = cp.reshape(stack, (count, stack.size // count), order="C")
    if rows.is_complex():
        rows = as_real(rows) if p == 2 else moduli(rows)
    if p in (1, 2, np.inf):
        return cp.norm(rows, p, axis=1)
    return cp.hstack([cp.pnorm(rows[i], p, max_denom=MAX_DENOMINATOR, approx=approx) for i in range(count)])


def p_norm(M: Any, p: float, axis: int | None = None) -> Any:
    """The entrywise ‖M‖_p in NumPy, or the norm of each column (axis 0) or row (axis 1).

    The entries are divided by the largest first, so that raising them to the power p cannot overflow.
    """
    largest = np.abs(M).max(axis=axis, initial=0, keepdims=True)
    unit = np.abs(M) / np.where(largest > 0, largest, 1)
    return largest.squeeze(axis) * (unit**p).sum(axis=axis) ** (1 / p)
