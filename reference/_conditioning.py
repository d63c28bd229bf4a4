"""Coordinates in which a conic solver's tolerances mean the same at every scale of the data.

With C = TY on the penalised blocks, the weights are absorbed and reconstructed blocks are orthonormal. Unpenalised
blocks are fitted by least squares afterwards. The rest of the fit is taken in the singular basis of what remains.
"""

import numpy as np
from scipy import sparse

from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc.reference._blocks import Block, factored, joint_span, thin_svd, truncated
from bgsc.reference._representers import entrywise_norm, least_representers


class Conditioned:
    """The dictionary of the problem in Y: DT = `rows`·diag(`S`)·`Vt`, up to a part in the unpenalised span."""

    def __init__(self, problem: Problem) -> None:
        blocks, self.p = factored(problem), problem.p
        self.D = D = truncated(problem.D, blocks)
        self.labels = [label for label, b in enumerate(blocks) if 0 < b.weight < np.inf and b.S.size]
        maps = [_change_of_variables(blocks[label], problem) for label in self.labels]
        self.blocks = np.repeat(np.arange(len(maps)), [T.shape[1] for T in maps])
        self.atoms = np.concatenate([np.zeros(0, int), *(blocks[label].atoms for label in self.labels)])
        self.T = sparse.block_diag([np.zeros((0, 0)), *map(sparse.coo_array, maps)], "csr")
        self.bases = [blocks[label].U for label in self.labels] if problem.reconstructed else None

        self.free = np.flatnonzero(problem.weights[problem.blocks] == 0)
        self.free_span = joint_span(D, [b for b in blocks if b.weight == 0], problem._precision)
        # Where the fit is a constraint, the blocks' joint rank is part of the problem too.
        span = joint_span(D, [b for b in blocks if b.weight < np.inf], DOUBLE if problem.lam else problem._precision)
        span = span @ np.linalg.svd(span.T @ self.free_span)[0][:, self.free_span.shape[1] :]
        DT = np.hstack([D[:, :0], *(_atoms(blocks[label], problem) for label in self.labels)])
        U, self.S, V = thin_svd(span.T @ DT, precision=0)
        self.rows, self.Vt = span @ U, V.T

    def coefficients(self, Y: np.ndarray, X: np.ndarray) -> np.ndarray:
        C = np.zeros((self.D.shape[1], X.shape[1]))
        C[self.atoms] = self.T @ Y
        fit = np.linalg.pinv(self.free_span.T @ self.D[:, self.free], rtol=0)
        C[self.free] = fit @ (self.free_span.T @ (X - self.D @ C))
        return C

    def penalties(self, Y: np.ndarray) -> np.ndarray:
        """Each block's term of Ω."""
        parts = self._split(Y)
        if self.bases:
            parts = [U @ part for U, part in zip(self.bases, parts, strict=True)]
        return np.array([entrywise_norm(part, self.p) for part in parts])

    def dual_norms(self, theta: np.ndarray, limit: float) -> np.ndarray:
        """N_b(Θ)/w_b for Θ = rows·θ. Below `limit`, it may be an upper bound."""
        q = np.inf if self.p == 1 else 1 + 1 / (self.p - 1)
        parts = self._split(self.Vt.T * self.S @ theta)
        if self.bases:
            parts = [U @ part for U, part in zip(self.bases, parts, strict=True)]
            over = [b for b, part in enumerate(parts) if q != 2 and entrywise_norm(part, q) > limit]
            if over:
                tight = least_representers([self.bases[b] for b in over], [parts[b] for b in over], q)
                parts = [dict(zip(over, tight, strict=True)).get(b, part) for b, part in enumerate(parts)]
        return np.array([entrywise_norm(part, q) for part in parts])

    def _split(self, Y: np.ndarray) -> list[np.ndarray]:
        return [Y[rows] for rows in members(self.blocks)] if self.labels else []


def _atoms(block: Block, problem: Problem) -> np.ndarray:
    """D_b T_b, from the factors: multiplying it out would amplify rounding by the block's condition number."""
    if problem.reconstructed:
        return block.U / block.weight
    return block.U * block.S @ (block.V.T @ _change_of_variables(block, problem))


def _change_of_variables(block: Block, problem: Problem) -> np.ndarray:
    if problem.reconstructed:
        return block.V / block.S / block.weight
    # Only the 2-norm survives a rotation. Any other can be lowered along the block's null space.
    return (block.V if problem.p == 2 else np.eye(len(block.atoms))) / block.weight
