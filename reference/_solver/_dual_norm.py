"""The dual norm of each block's penalty. The reconstructed one, min{‖Z‖_q : UᵀZ = UᵀΘ}, has no closed form at q ≠ 2."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference._penalty import Penalty, entrywise_norms, p_norm
from bgsc.reference._solver._backends import FALLBACKS, attempt


def dual_norms(penalty: Penalty, G: np.ndarray, limit: float) -> np.ndarray:
    """That of each block of G = Aᵀθ, for weights of 1 and orthonormal blocks. Below `limit` it may be a bound."""
    q = np.inf if penalty.p == 1 else 1 + 1 / (penalty.p - 1)
    parts = penalty.parts(G)
    norms = np.array([p_norm(part, q) for part in parts])
    over = np.flatnonzero(norms > limit)
    if penalty.D is not None and q != 2 and over.size:
        bases = [penalty.D[:, penalty.atoms[b]] for b in over]
        representers = least_representers(bases, [parts[b] for b in over], q)
        norms[over] = [p_norm(Z, q) for Z in representers]
    return norms


def least_representers(bases: list[np.ndarray], Thetas: list[np.ndarray], q: float) -> list[np.ndarray]:
    """For each orthonormal U and its Θ, a Z of nearly least q-norm with UᵀZ = UᵀΘ. At worst it is UUᵀΘ."""
    coordinates = [U.T @ Theta for U, Theta in zip(bases, Thetas, strict=True)]
    units = [p_norm(part, 2) or 1.0 for part in coordinates]
    best = [U @ part for U, part in zip(bases, coordinates, strict=True)]
    Z = cp.Variable((len(bases) * len(Thetas[0]), Thetas[0].shape[1]))
    target = np.vstack([part / unit for part, unit in zip(coordinates, units, strict=True)])
    represents = sparse.block_diag([sparse.coo_array(U.T) for U in bases], "csr") @ Z == target
    for backend in FALLBACKS:
        program = cp.Problem(cp.Minimize(cp.sum(entrywise_norms(Z, len(bases), q, backend.approx))), [represents])
        if not attempt(program, backend):
            continue
        for b, found in enumerate(np.split(np.asarray(Z.value), len(bases))):
            found = found * units[b]
            found += bases[b] @ (coordinates[b] - bases[b].T @ found)  # The solver meets its constraint only nearly.
            best[b] = min(best[b], found, key=lambda M: p_norm(M, q))
        if program.status == cp.OPTIMAL:
            break
    return best
