"""Spans of atoms, with bases that lie in them exactly and are proved to be nearly orthonormal."""

import copy
from functools import cached_property

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import (
    UNIT_ROUNDOFF,
    Ball,
    Operand,
    distance_from_identity,
    matmul,
    product,
    residual,
    solve_near_identity,
)
from bgsc.verification._certificates._arithmetic._rank import RankRule, unit_svd
from bgsc.verification._proofs._rational import rational

ORTHONORMAL = 1e-12  # a basis that is further from it, as of ill-conditioned atoms, is orthonormalised once more
MAX_EXACT_RANK_WORK = 10**7  # rows × columns × the fewer of the two: under a second


def has_exact_rank(M: np.ndarray, rank: int) -> bool:
    """Whether M is proved to have this rank. If it is too large for exact arithmetic, it is not."""
    return M.size * min(M.shape) <= MAX_EXACT_RANK_WORK and rational(M).rank() == rank


class Subspace:
    """The span of A·T, given a ball around that product.

    Attributes:
        basis: A ball around a basis Q of the span.
        distance: A bound on ‖QᵀQ − I‖.
        coefficients: Those at which A gives Q, approximately.
    """

    def __init__(self, spanning: Ball, T: np.ndarray) -> None:
        self.basis = spanning
        self.coefficients = T
        self.rank = T.shape[1]
        self.distance = distance_from_identity(spanning.T @ spanning)
        if self.distance > ORTHONORMAL:
            R = np.linalg.qr(spanning.centre).R
            correction = np.linalg.pinv(R, rtol=0) * np.sign(R.diagonal())  # triangular, so the order is kept
            self.basis = spanning @ correction
            self.coefficients = T @ correction
            self.distance = distance_from_identity(self.basis.T @ self.basis)

    @property
    def stretch(self) -> float:
        """The projection of any M is at most this many times as long as QᵀM."""
        return (1 + 8 * UNIT_ROUNDOFF) / np.sqrt(1 - self.distance) if self.distance < 1 else np.inf

    def among(self, atoms: np.ndarray, count: int) -> "Subspace":
        """The same, with coefficients for `count` atoms, of which its own are these."""
        span = copy.copy(self)
        span.coefficients = np.zeros((count, self.rank))
        span.coefficients[atoms] = self.coefficients
        return span

    def project(self, M: Operand) -> Ball:
        """Q(QᵀQ)⁻¹QᵀM, the orthogonal projection."""
        return self.basis @ solve_near_identity(self.distance, self.basis.T @ M)

    def project_roughly(self, M: np.ndarray) -> np.ndarray:
        return self.basis.centre @ (self.basis.centre.T @ M)

    def least_squares(self, M: np.ndarray) -> np.ndarray:
        """The coefficients that come nearest to M, approximately."""
        return self.coefficients @ (self.basis.centre.T @ M)


class TruncatedBlock:
    """Atoms truncated to their numerical rank: the unpenalised atoms, or those of one reconstructed block.

    Let V be the kept singular vectors of the normalised atoms, T = V/norms and W = Vᵀ·norms. The truncated block is
    exactly D_b·T(WT)⁻¹W. It has the span of D_b·T, and gives the same fit as D_b for coefficients in the range of T.
    """

    def __init__(self, D: np.ndarray, atoms: np.ndarray, rule: RankRule, roots: Ball | None = None) -> None:
        """D holds these `atoms` of the dictionary. With `roots`, the span is that of its rows times those."""
        self.atoms = atoms
        self.D = D
        svd = unit_svd(D, rule)
        self.T = svd.V / svd.norms[:, None]
        self.W = svd.V.T * svd.norms
        self._spanning = product(self.D, self.T)
        basis = self._spanning * (1 / svd.S)
        self.span = Subspace(basis if roots is None else basis * roots, self.T / svd.S)
        self.is_clear = svd.is_clear
        self._is_full = svd.is_full

    @cached_property
    def is_changed(self) -> bool:
        """Whether the truncated block may differ from D_b. It does not if D_b has this rank exactly."""
        return not (self._is_full or has_exact_rank(self.D, self.span.rank))

    @cached_property
    def removed(self) -> Ball:
        """D_b minus the truncated block. Multiples of W cancel in it, so the nearest is subtracted first."""
        small = residual(self.D, self._spanning.centre, self.W)
        inverse_times_W = solve_near_identity(distance_from_identity(matmul(self.W, self.T)), Ball.exact(self.W))
        return small - small @ self.T @ inverse_times_W
