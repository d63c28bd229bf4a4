"""The closed-form block updates, on their own. The solver's sweeps use the same root finder."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from bgsc._errors import IllPosedWarning
from bgsc._inputs import number
from bgsc._problem import Problem
from bgsc.fast._factor import reciprocal
from bgsc.fast._rank import cut_blocks
from bgsc.fast._rows import twofold_rows, whole_range
from bgsc.fast._sweeps import secular_root
from bgsc.fast._twofold import rounded, twofold


def bgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """The C that minimises ½‖X − DC‖² + λ‖C‖_F, for one block D (n × k) and the residual X (n × s) without it.

    With D = USVᵀ, e = S² and N = VᵀDᵀX, it is zero if ‖N‖ ≤ λ. Otherwise κ = ‖C‖ solves
    Σ_i ‖N_i‖² / (κe_i + λ)² = 1, and row i of VᵀC is κN_i / (κe_i + λ).
    """
    problem, X, lam = _block_problem(D, X, lam)
    atoms = twofold(problem.D)
    rows = twofold_rows(atoms, whole_range(atoms * reciprocal(np.linalg.norm(problem.D, axis=0))))
    S = np.linalg.norm(rows.A, axis=1)
    V = rows.A.T * reciprocal(S)
    N = S[:, None] * rows.split(X.T[None])[0][0].T
    squares, e = (N**2).sum(axis=1), S**2
    kappa = secular_root.py_func(squares, e, len(e), lam, 0.0) if squares.sum() > lam * lam else 0.0
    return (V @ (N * (kappa / (kappa * e + lam))[:, None])).reshape(-1, *problem.X.shape[1:])


def rbgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """The least-norm C that minimises ½‖X − DC‖² + λ‖DC‖_F, for one block D and the residual X without it.

    With D = USVᵀ at its numerical rank, C = (1 − λ/‖UᵀX‖)₊ V S⁻¹ UᵀX (Eq. 8 to 10).
    """
    problem, X, lam = _block_problem(D, X, lam)
    cut = cut_blocks(problem.D[None], problem._precision)
    if cut.unclear:
        warnings.warn(IllPosedWarning(), stacklevel=2)
    coordinates = rounded(cut.basis.mT @ X)[0]
    shrink = 1 - lam / max(lam, float(np.linalg.norm(coordinates)))
    return (shrink * cut.least_norm[0] @ coordinates).reshape(-1, *problem.X.shape[1:])


def _block_problem(D: ArrayLike, X: ArrayLike, lam: float) -> tuple[Problem, np.ndarray, float]:
    """The validated problem, its X with two axes, and λ."""
    problem = Problem(D, X, blocks=1, groups="all", lam=number("lam", lam))
    return problem, problem.X.reshape(len(problem.D), -1), float(lam)
