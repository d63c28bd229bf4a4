"""The closed-form atom updates of ICS-DL (Eq. 11 and 12)."""

import numpy as np
from numpy.typing import ArrayLike

from bgsc._atom import atom_problem
from bgsc.fast._factor import reciprocal
from bgsc.fast._sweeps import secular_root


def atom_update(nu: ArrayLike, t: float, others: ArrayLike, *, beta: float, gamma: float | None = None) -> np.ndarray:
    """The atom d that minimises ½dᵀ(tI + βΦ)d − νᵀd + γ‖d‖, or with no `gamma` the same on the sphere ‖d‖ = 1.

    With c the atom's row of C, t = ‖c‖² and ν = (the residual without the atom)·c. The k − 1 columns of `others`
    are the other atoms of its block, and Φ = others·othersᵀ. Only a k × k matrix is factored.
    """
    nu, t, others, beta, gamma = atom_problem(nu, t, others, beta, gamma)
    # An orthonormal basis that holds ν too: the supplement's eigenvectors of Φ alone would lose part of it.
    Q, R = np.linalg.qr(np.column_stack([others, nu]))
    e, U = np.linalg.eigh(beta * R[:, :-1] @ R[:, :-1].T)
    v = U.T @ R[:, -1]
    if gamma is None:
        return Q @ (U @ _on_sphere(e - e[0], v))
    e = t + np.maximum(e, 0)
    kappa = secular_root.py_func(v**2, e, len(e), gamma, 0.0) if np.linalg.norm(v) > gamma else 0.0
    return Q @ (U @ (kappa * v / (kappa * e + gamma)))


def _on_sphere(e: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Minimise ½Σe_i y_i² − vᵀy on the sphere, where e ≥ e_0 = 0: y = v/(e + σ), for the σ ≥ 0 that makes it unit."""
    sigma = max((np.abs(v) - e).max(), 0)  # no more than the root
    for _ in range(100):  # Newton's method on 1/‖y‖, which is concave in σ
        inverse = reciprocal(e + sigma)
        y = v * inverse
        if (square := y @ y) <= 1 + 1e-14:
            break
        sigma += square * (np.sqrt(square) - 1) / (y**2 @ inverse)
    if square < 1 - 1e-12:  # Even σ = 0 falls short, and the direction that costs nothing makes up the length.
        y[0] = np.copysign(np.sqrt(1 - square + y[0] ** 2), v[0])
    return y / np.linalg.norm(y)
