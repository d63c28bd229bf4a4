"""The secular equation  Σ_i squares_i / (κe_i + λ)² = 1,  for κ ≥ 0. This is the one root-finder of the fast solver.

It gives the norm of a block's update, the ridge that meets a bound on the residual, and an atom on the sphere.
"""

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper, kernel
from bgsc.fast._kernels._vectors import LANES, load, sum_of

MAX_NEWTON_STEPS = 100
LAST_STEP = 1e-8  # relative to κ. Convergence is quadratic, so after a step this small only rounding is left.
LEAST_LAM = np.finfo(float).tiny  # It has a finite inverse, so that the zeros which pad a vector add nothing.
SOLVED = 1e-15  # how near to 1 rounding lets the sum come


@helper
def secular_root(squares: Pointer, e: Pointer, k: int, lam: float, kappa: float, last_step: float = LAST_STEP) -> float:
    """The root for k terms, given that Σ squares > λ², from a first guess κ.

    The sum to the power −½ is concave in κ, and linear when all e_i are equal, so Newton's method on it converges
    from any guess.
    """
    lam = lam if lam > LEAST_LAM else LEAST_LAM
    for _ in range(MAX_NEWTON_STEPS):
        values = slopes = load(e, 0, 0)
        for i in range(0, k, LANES):
            own_e = load(e, i, k)
            inverse = 1.0 / (kappa * own_e + lam)
            terms = load(squares, i, k) * inverse * inverse
            values = values + terms
            slopes = slopes + terms * inverse * own_e
        value = sum_of(values)
        step = value * (np.sqrt(value) - 1) / sum_of(slopes)
        kappa = kappa + step if kappa + step > 0 else 0.0
        if not abs(step) > last_step * kappa or abs(value - 1) < SOLVED:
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
