"""The secular equation  Σ_i squares_i / (κe_i + λ)² = 1,  for κ ≥ 0. This is the one root-finder of the fast solver.

It gives the norm of a block's update, the ridge that meets a bound on the residual, and an atom on the sphere.
"""

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper, kernel

MAX_NEWTON_STEPS = 100
LAST_STEP = 1e-8  # relative to κ. Convergence is quadratic, so after a step this small only rounding is left.
SOLVED = 1e-15  # how near to 1 rounding lets the sum come


@helper
def secular_root(squares: Pointer, e: Pointer, k: int, lam: float, kappa: float) -> float:
    """The root for k terms, given that Σ squares > λ², from a first guess κ.

    The sum to the power −½ is concave in κ, and linear when all e_i are equal, so Newton's method on it converges
    from any guess.
    """
    for _ in range(MAX_NEWTON_STEPS):
        value = slope = 0.0
        for i in range(k):
            inverse = 1 / (kappa * e[i] + lam)
            term = squares[i] * inverse * inverse
            value += term
            slope += term * inverse * e[i]
        step = value * (np.sqrt(value) - 1) / slope
        kappa = kappa + step if kappa + step > 0 else 0.0
        if not abs(step) > LAST_STEP * kappa or abs(value - 1) < SOLVED:
            break
    return kappa


def secular_roots(squares: np.ndarray, e: np.ndarray, lam: np.ndarray | float) -> np.ndarray:
    """The root for each row of `squares`, each with its own λ > 0. It is zero where Σ squares ≤ λ²."""
    excess = np.sqrt(squares.sum(axis=1)) - lam
    kappa = np.maximum(excess, 0) / (e.max(initial=0) or np.inf)  # a lower bound, so that a tiny λ cannot overflow
    _refine_roots(np.ascontiguousarray(squares), np.ascontiguousarray(e), np.full(len(kappa), lam, float), kappa)
    return kappa


@kernel
def _refine_roots(squares: np.ndarray, e: np.ndarray, lam: np.ndarray, kappa: np.ndarray) -> None:
    for row in range(len(kappa)):
        if kappa[row] > 0:
            kappa[row] = secular_root(at(squares, row * len(e)), at(e, 0), len(e), lam[row], kappa[row])
