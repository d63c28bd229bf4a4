"""The dual norm of the reconstructed penalty, min{‖Z‖_q : UᵀZ = UᵀΘ}, which has no closed form at q ≠ 2."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference._backends import LADDER, attempt
from bgsc.reference._program import entrywise_norms


def least_representers(bases: list[np.ndarray], Thetas: list[np.ndarray], q: float) -> list[np.ndarray]:
    """For each orthonormal U and its Θ, a Z of nearly least q-norm with UᵀZ = UᵀΘ. At worst it is UUᵀΘ."""
    seen = [U.T @ Theta for U, Theta in zip(bases, Thetas, strict=True)]
    sizes = [np.linalg.norm(part) or 1.0 for part in seen]
    best = [U @ part for U, part in zip(bases, seen, strict=True)]
    Z = cp.Variable((len(bases) * len(Thetas[0]), Thetas[0].shape[1]))
    target = np.vstack([part / size for part, size in zip(seen, sizes, strict=True)])
    agree = sparse.block_diag([sparse.coo_array(U.T) for U in bases], "csr") @ Z == target
    for backend in LADDER:
        program = cp.Problem(cp.Minimize(cp.sum(entrywise_norms(Z, len(bases), q, backend.approx))), [agree])
        if attempt(program, backend):
            for b, (U, found) in enumerate(zip(bases, np.split(np.asarray(Z.value), len(bases)), strict=True)):
                found = found * sizes[b] + U @ (seen[b] - U.T @ found * sizes[b])
                best[b] = min(best[b], found, key=lambda M: entrywise_norm(M, q))
            if program.status == cp.OPTIMAL:
                break
    return best


def entrywise_norm(M: np.ndarray, p: float) -> float:
    """‖M‖_p, scaled so that no power overflows."""
    largest = np.abs(M).max(initial=0)
    return float(largest and largest * np.linalg.norm(M.ravel() / largest, p))
