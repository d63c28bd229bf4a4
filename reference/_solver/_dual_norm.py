"""The dual norm of each block's penalty. The reconstructed one, min{‖Z‖_q : UᵀZ = UᵀΘ}, has no closed form at q ≠ 2."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference._penalty import Penalty, entrywise_norms, p_norm
from bgsc.reference._solver._backends import FALLBACKS, Backend, attempt


def dual_norms(penalty: Penalty, G: np.ndarray, limit: float) -> np.ndarray:
    """That of each block of G = Aᵀθ, for weights of 1 and orthonormal blocks. Below `limit` it may be a bound."""
    q = np.inf if penalty.p == 1 else 1 + 1 / (penalty.p - 1)
    parts = penalty.parts(G)
    norms = np.array([p_norm(part, q) for part in parts])
    over = np.flatnonzero(norms > limit)
    if penalty.D is not None and q != 2 and over.size:
        bases = [penalty.D[:, penalty.atoms[b]] for b in over]
        representers = least_representers(bases, [parts[b] for b in over], q, np.full(over.size, limit))
        norms[over] = [p_norm(Z, q) for Z in representers]
    return norms


def least_representers(
    bases: list[np.ndarray], Thetas: list[np.ndarray], q: float, limits: np.ndarray
) -> list[np.ndarray]:
    """For each orthonormal U and its Θ, a Z with UᵀZ = UᵀΘ whose q-norm is nearly the least, or within its limit.

    At worst it is UUᵀΘ. The later back ends are slow on many blocks, so they get only those still over their limits.
    """
    coordinates = [U.T @ Theta for U, Theta in zip(bases, Thetas, strict=True)]
    best = [U @ part for U, part in zip(bases, coordinates, strict=True)]
    blocks = list(range(len(bases)))
    for backend in FALLBACKS:
        proposals, is_optimal = _proposals([bases[b] for b in blocks], [coordinates[b] for b in blocks], q, backend)
        for b, Z in zip(blocks, proposals, strict=False):
            best[b] = min(best[b], Z, key=lambda M: p_norm(M, q))
        blocks = [b for b in blocks if p_norm(best[b], q) > limits[b]]
        if is_optimal or not blocks:
            break
    return best


def _proposals(
    bases: list[np.ndarray], coordinates: list[np.ndarray], q: float, backend: Backend
) -> tuple[list[np.ndarray], bool]:
    """One back end's Z for each block, or none if it fails, and whether it met its tolerance."""
    units = [p_norm(part, 2) or 1.0 for part in coordinates]
    Z = cp.Variable((len(bases) * len(bases[0]), coordinates[0].shape[1]))
    target = np.vstack([part / unit for part, unit in zip(coordinates, units, strict=True)])
    represents = sparse.block_diag([sparse.coo_array(U.T) for U in bases], "csr") @ Z == target
    program = cp.Problem(cp.Minimize(cp.sum(entrywise_norms(Z, len(bases), q, backend.approx))), [represents])
    if not attempt(program, backend):
        return [], False
    proposals = [part * unit for part, unit in zip(np.split(np.asarray(Z.value), len(bases)), units, strict=True)]
    for found, U, part in zip(proposals, bases, coordinates, strict=True):
        found += U @ (part - U.T @ found)  # The solver meets its constraint only nearly.
    return proposals, program.status == cp.OPTIMAL
