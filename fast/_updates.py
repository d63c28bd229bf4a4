"""The closed-form block updates, on their own. The solver's sweeps use the same root finder."""

import numpy as np
from numpy.typing import ArrayLike

from bgsc._inputs import number
from bgsc._problem import Problem
from bgsc.fast._factor import reciprocal, right_svd
from bgsc.fast._sweeps import secular_root


def bgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """The C that minimises ½‖X − DC‖² + λ‖C‖_F, for one block D (n × k) and the residual X (n × s) without it.

    With D = USVᵀ, e = S² and N = VᵀDᵀX, it is zero if ‖N‖ ≤ λ. Otherwise κ = ‖C‖ solves
    Σ_i ‖N_i‖² / (κe_i + λ)² = 1, and row i of VᵀC is κN_i / (κe_i + λ).
    """
    S, V, N, lam, shape = _rotated(D, X, lam)
    squares, e = (N**2).sum(axis=1), S**2
    kappa = secular_root.py_func(squares, e, len(e), lam, 0.0) if squares.sum() > lam * lam else 0.0
    return (V @ (N * (kappa / (kappa * e + lam))[:, None])).reshape(shape)


def rbgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """The least-norm C that minimises ½‖X − DC‖² + λ‖DC‖_F, for one block D and the residual X without it.

    With D = USVᵀ at its numerical rank, C = (1 − λ/‖UᵀX‖)₊ V S⁻¹ UᵀX (Eq. 8 to 10).
    """
    S, V, N, lam, shape = _rotated(D, X, lam)
    inverse = reciprocal(S)[:, None]
    shrink = 1 - lam / max(lam, float(np.linalg.norm(inverse * N)))
    return (shrink * V @ (inverse**2 * N)).reshape(shape)


def _rotated(D: ArrayLike, X: ArrayLike, lam: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, tuple]:
    """Validated S, V, N = VᵀDᵀX and λ, and the shape of C."""
    problem = Problem(D, X, blocks=1, groups="all", lam=number("lam", lam))
    (S,), (V,) = right_svd(problem.D[None], problem._precision)
    N = (problem.D @ V).T @ problem.X.reshape(len(problem.D), -1)
    return S, V, N, float(lam), (len(V), *problem.X.shape[1:])
